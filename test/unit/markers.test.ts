import type { Client } from '@temporalio/client';
import { findManager, isMarked } from '../../src/activities/markers';

const manager = { workflowId: 'owner', firstRunId: 'first' };

/** A marker whose parent run was reset, and the status of the run that replaced it. */
function afterReset(type: string, successor: string) {
  const terminate = jest.fn(async () => undefined);
  const parentExecution = { workflowId: 'owner', runId: 'first' };
  const marker = { workflowId: 'marker', type, status: { name: 'RUNNING' }, memo: { manager }, parentExecution };
  const run = (name: string) => ({ status: { name }, raw: { workflowExecutionInfo: { firstRunId: 'first' } } });
  const getHandle = (workflowId: string, runId?: string) => ({
    describe: async () => (workflowId === 'marker' ? marker : run(runId === 'first' ? 'TERMINATED' : successor)),
    terminate,
  });
  return { client: { workflow: { getHandle } } as unknown as Client, terminate };
}

test('a hold stays marked while the reset run goes on', async () => {
  const { client, terminate } = afterReset('holdMarker', 'RUNNING');
  expect([await findManager(client, 'marker'), await isMarked(client, 'marker')]).toEqual([manager, true]);
  expect(terminate).not.toHaveBeenCalled();
});

test.each([
  ['holdMarker', 'FAILED'],
  ['hostManagerMarker', 'CANCELLED'],
  ['controlPlaneMarker', 'RUNNING'],
])('a %s that a reset has left is ended by whoever asks, if the reset run is %s', async (type, successor) => {
  const { client, terminate } = afterReset(type, successor);
  expect(await findManager(client, 'marker')).toBeNull();
  expect(terminate).toHaveBeenCalledTimes(1);
  expect(await isMarked(client, 'marker')).toBe(false);
});
