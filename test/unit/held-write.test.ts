import { Context } from '@temporalio/activity';
import { noopMetricMeter } from '@temporalio/common';
import { callingProvider } from '../../src/activities/failed-calls';
import type { Heartbeat } from '../../src/activities/heartbeat';
import { toObservation } from '../../src/activities/to-observation';
import { write } from '../../src/activities/write';
import { conditionWhileRunning } from '../../src/cli/ls-text';
import { CALL_ERROR_SIGNAL } from '../../src/model/stored/activities';
import { step } from '../../src/providers/next';
import type { Clouds } from '../../src/providers/registry';

const perform = jest.fn();
const signal = jest.fn();
const live = {
  state: 'ACTIVE',
  stamp: '1',
  facts: { exists: true },
  next: step('reboot', 'Reboot', ['stop'], perform),
};
const marker = { workflowId: 'rackhand-freeze', status: { name: 'RUNNING' }, startTime: new Date() };

function writeWhere(describe: () => Promise<unknown>, notes = {}) {
  const client = {
    withAbortSignal: (_: AbortSignal, call: () => unknown) => call(),
    withDeadline: (_: number, call: () => unknown) => call(),
    workflow: { getHandle: () => ({ describe, signal }) },
  };
  const context = {
    client,
    info: { attempt: 2, heartbeatDetails: { failedCalls: 1 } },
    cancellationSignal: new AbortController().signal,
    heartbeat() {},
    metricMeter: noopMetricMeter,
  };
  jest.spyOn(Context, 'current').mockReturnValue(context as never);
  const goal = { kind: 'serverPower', serverId: 'a', power: 'reboot' } as const;
  const request = { cloud: 'c', goal, trail: [], step: 'reboot', knownFailures: [] };
  const clouds = { get: () => ({ scope: 'endpoint' }), all: () => [], policies: [] } as unknown as Clouds;
  return write(clouds, request, { context, notes } as unknown as Heartbeat, live);
}

test('a disruption is not sent while Temporal cannot say whether there is a freeze', async () => {
  await expect(writeWhere(() => Promise.reject(new Error('unavailable')))).rejects.toThrow('whether there is a freeze');
  expect(perform).not.toHaveBeenCalled();
});

test('a run that cannot learn whether there is a freeze needs a person', async () => {
  const failed = writeWhere(() => Promise.reject(new Error('unavailable')));
  await expect(callingProvider('c', () => failed)).rejects.toMatchObject({ type: 'CallFailed' });
  expect(signal).toHaveBeenCalledWith(CALL_ERROR_SIGNAL, expect.any(String));
  const status = { phase: 'before-hooks', lastCallError: signal.mock.calls[0][1] };
  expect(conditionWhileRunning({ event: 'status', status } as never)).toMatchObject({
    attention: true,
    cause: 'Calls are failing: Could not read whether there is a freeze: unavailable',
  });
});

test('a try that got no answer is not repeated in a freeze, and its hooks stay until it can no longer land', async () => {
  const unanswered = (mayLandUntil: number) =>
    writeWhere(() => Promise.resolve(marker), { sentAfter: toObservation(live), lastWrite: { mayLandUntil } });
  await expect(unanswered(Infinity)).rejects.toThrow('may yet land');
  expect(await unanswered(0)).toMatchObject({ kind: 'held-back' });
  expect(perform).not.toHaveBeenCalled();
});
