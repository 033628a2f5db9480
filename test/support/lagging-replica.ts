import type { WorkflowHandle } from '@temporalio/client';
import type { FaultMatch } from '../../src/sandbox';
import { REPLICA_LAG_MS } from '../../src/model/goals';
import type { Rig } from './rig';

/** Cancels a run under its write. Every read of the rig then misses that write for as long as a replica may lag. */
export async function cancelAheadOfReplica(rig: Rig, write: FaultMatch, start: () => Promise<WorkflowHandle>) {
  const reply = rig.sandbox.faults.hold(write, 'after');
  const handle = await start();
  await reply.arrived;
  await handle.cancel();
  const caughtUpAt = Date.now() + REPLICA_LAG_MS;
  rig.sandbox.faults.inject({ method: 'GET', where: () => Date.now() < caughtUpAt, times: -1 }, { kind: 'stale' });
  reply.release();
  return handle;
}
