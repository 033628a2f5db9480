import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import type { Phase } from '../../contract/messages';
import { allocationOf } from '../../model/goals-of';
import type { Next, Reading } from '../../model/reading';
import { converge } from '../steps/converge';
import { hostIdFrom } from '../steps/find-host';
import type { Run } from '../steps/run';
import { within } from '../steps/scopes';
import type { Order } from './order';

const LAST_LOOK_MS = 15 * SECOND;

/** Takes a host from the pool, or finds the one that an earlier run with this tenancy took. */
export async function allocate(run: Run, order: Order): Promise<{ hostId: string; isNew: boolean }> {
  const goal = allocationOf(order.input, order.tenancy);
  const from = await run.look(goal);
  order.tookHost = !from.facts.exists;
  try {
    const { reading, wrote } = await converge(run, goal, { phase: 'allocating', from });
    return { hostId: noteHeld(run, order, reading), isNew: wrote };
  } catch (error) {
    if (isCancellation(error) && run.progress.status.phase === 'allocating') {
      run.leftBehind.set('host', `a host may be allocated under tenancy ${order.tenancy}`);
      if (!run.cancelled) await CancellationScope.nonCancellable(() => nameLateHost(run, order));
    }
    throw error;
  }
}

function noteHeld(run: Run, order: Order, held: Reading): string {
  const hostId = hostIdFrom(run, held);
  run.leftBehind.set('host', `host ${hostId} stays allocated under tenancy ${order.tenancy}`);
  return hostId;
}

/** The deadline passed before the allocation was read back. A host that the failure does not name is forgotten. */
async function nameLateHost(run: Run, order: Order): Promise<void> {
  const { activity, lastCallError } = run.progress.status;
  const look = (): Promise<Reading> => run.look(allocationOf(order.input, order.tenancy));
  const held = await within(LAST_LOOK_MS, 'Limit for naming the allocated host', look).catch(() => undefined);
  if (typeof held === 'object' && held.facts.exists) noteHeld(run, order, held);
  run.progress.set({ activity, lastCallError });
}

/** An allocation whose reply was lost can land late. This releases all but one host, and never takes any. */
export async function releaseExtras(run: Run, order: Order, phase: Phase = 'provisioning'): Promise<Reading> {
  const judge = ({ facts }: Reading): Next | undefined => (facts.exists ? undefined : { kind: 'reached' });
  return (await converge(run, allocationOf(order.input, order.tenancy), { phase, judge })).reading;
}
