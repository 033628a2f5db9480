import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import type { Phase } from '../../contract/messages';
import { allocationOf } from '../../model/goals-of';
import type { Next, Observation } from '../../model/stored/observation';
import { reconcile } from '../engine/reconcile';
import { hostIdFrom } from './find-host';
import type { Context } from '../engine/context';
import { within } from '../engine/scopes';
import type { Order } from './order';

const LAST_LOOK_MS = 15 * SECOND;

/** Takes a host from the pool, or finds the one that an earlier run with this tenancy took. */
export async function allocate(context: Context, order: Order): Promise<{ hostId: string; isNew: boolean }> {
  const goal = allocationOf(order.input, order.tenancy);
  const from = await context.observe(goal);
  order.tookHost = !from.facts.exists;
  try {
    const { reading, wrote } = await reconcile(context, goal, { phase: 'allocating', from });
    return { hostId: noteHeld(context, order, reading), isNew: wrote };
  } catch (error) {
    if (isCancellation(error) && context.progress.status.phase === 'allocating') {
      context.report.leftBehind.set('host', `a host may be allocated under tenancy ${order.tenancy}`);
      if (!context.cancelled) await CancellationScope.nonCancellable(() => nameLateHost(context, order));
    }
    throw error;
  }
}

function noteHeld(context: Context, order: Order, held: Observation): string {
  const hostId = hostIdFrom(context, held);
  context.report.leftBehind.set('host', `host ${hostId} stays allocated under tenancy ${order.tenancy}`);
  return hostId;
}

/** The deadline passed before the allocation was read back. A host that the failure does not name is forgotten. */
async function nameLateHost(context: Context, order: Order): Promise<void> {
  const { activity, lastCallError } = context.progress.status;
  const look = (): Promise<Observation> => context.observe(allocationOf(order.input, order.tenancy));
  const held = await within(LAST_LOOK_MS, 'Limit for naming the allocated host', look).catch(() => undefined);
  if (typeof held === 'object' && held.facts.exists) noteHeld(context, order, held);
  context.progress.set({ activity, lastCallError });
}

/** An allocation whose reply was lost can land late. This releases all but one host, and never takes any. */
export async function releaseExtras(
  context: Context,
  order: Order,
  phase: Phase = 'provisioning',
): Promise<Observation> {
  const judge = ({ facts }: Observation): Next | undefined => (facts.exists ? undefined : { kind: 'reached' });
  return (await reconcile(context, allocationOf(order.input, order.tenancy), { phase, judge })).reading;
}
