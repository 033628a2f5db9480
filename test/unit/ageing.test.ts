import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { ageing } from '../../src/activities/ageing';
import { callingProvider } from '../../src/activities/failed-calls';
import type { Heartbeat } from '../../src/activities/heartbeat';
import { watching } from '../../src/activities/watching';
import { CallFailure } from '../../src/providers/errors';

const logger = new DefaultLogger('ERROR');
const client = {
  withAbortSignal: (_: unknown, call: () => unknown) => call(),
  workflow: { getHandle: () => ({ signal() {} }) },
};

/** One try of an activity that was scheduled `waitedMs` ago, and the heartbeats that it sent. */
async function tryOnce(work: (heartbeat: Heartbeat) => unknown, waitedMs: number, age?: object, notes?: unknown) {
  const info = { scheduledTimestampMs: 0, currentAttemptScheduledTimestampMs: waitedMs, heartbeatDetails: notes };
  const env = new MockActivityEnvironment({ ...info, heartbeatTimeoutMs: 90_000 }, { client: client as never, logger });
  const beats: unknown[] = [];
  env.on('heartbeat', (details) => beats.push(details));
  const activity = ageing(() => callingProvider('any', async (heartbeat) => work(heartbeat)));
  const result = (await env
    .run(activity as (...args: unknown[]) => Promise<unknown>, {}, age)
    .catch((error) => error)) as { aged?: object; type?: string };
  return { result, beats };
}

test('an activity hands its notes and its age over once it is no longer young', async () => {
  expect((await tryOnce(() => 'done', 1000, { youngForMs: 45_000 })).result).toBe('done');

  const { result } = await tryOnce(() => 'done', 50_000, { youngForMs: 45_000 }, { failedCalls: 3 });
  const successor = await tryOnce(({ notes, elapsedMs }) => [notes.failedCalls, elapsedMs >= 50_000], 0, result.aged);
  expect(successor.result).toEqual([3, true]);
});

test('the activity of a released run never ages', async () => {
  expect((await tryOnce(() => 'done', 1e9)).result).toBe('done');
});

test('calls that go on failing stop sending heartbeats', async () => {
  const counts: number[] = [];
  let notes: unknown;
  for (let call = 0; call < 9; call++) {
    const { result, beats } = await tryOnce(() => Promise.reject(new CallFailure('503')), 0, undefined, notes);
    expect(result.type).toBe('CallFailed');
    notes = beats.at(-1) ?? notes;
    counts.push(beats.length);
  }
  expect(counts).toEqual([1, 1, 1, 1, 1, 1, 0, 0, 0]);
});

describe('a watch whose call to Temporal never answers', () => {
  const watch = ageing(() => watching(() => new Promise(() => {}))) as (...args: unknown[]) => Promise<unknown>;
  const environment = () => new MockActivityEnvironment({}, { client: client as never, logger });

  test('still ages', async () => {
    expect(await environment().run(watch, {}, { youngForMs: 20 })).toHaveProperty('aged');
  });

  test('still ends when it is cancelled', async () => {
    const env = environment();
    const watched = env.run(watch, {});
    env.cancel();
    await expect(watched).rejects.toThrow('Cancelled');
  });
});
