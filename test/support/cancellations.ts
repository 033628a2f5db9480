import type { WorkflowHandle } from '@temporalio/client';
import type { Fault, FaultMatch } from '../../src/sandbox';
import { type Rig, statusOf } from './rig';

type Start = () => Promise<WorkflowHandle>;

/** What the manual promises to outlast. Not the product's constant, so that shortening that one fails a test. */
const REPLICA_LAG_MS = 500;

export function lagReplica(rig: Rig) {
  const caughtUpAt = Date.now() + REPLICA_LAG_MS;
  rig.sandbox.faults.inject({ method: 'GET', where: () => Date.now() < caughtUpAt, times: -1 }, { kind: 'stale' });
}

/** Cancels a run under its write. Every read of the rig then misses that write for as long as a replica may lag. */
export async function cancelAheadOfReplica(rig: Rig, write: FaultMatch, start: Start) {
  const reply = rig.sandbox.faults.hold(write, 'after');
  const handle = await start();
  await reply.arrived;
  await handle.cancel();
  lagReplica(rig);
  reply.release();
  return handle;
}

/** Cancels a run whose MAAS machine is deployed, while it looks for extra machines. Later looks meet `fault`. */
export async function cancelOnceDeployed(
  rig: Rig,
  pool: { agentName: unknown; status: string }[],
  start: Start,
  fault?: Fault,
) {
  const isDeployedFor = (name: unknown) => pool.some((m) => m.agentName === name && m.status === 'Deployed');
  const looks: FaultMatch = { where: ({ query }) => query.id === undefined && isDeployedFor(query.agent_name) };
  const firstLook = rig.sandbox.faults.hold(looks);
  if (fault) rig.sandbox.faults.inject({ ...looks, times: -1 }, fault);
  const handle = await start();
  await firstLook.arrived;
  await handle.cancel();
  await statusOf(handle, ({ phase }) => phase !== 'provisioning');
  firstLook.release();
  return handle;
}
