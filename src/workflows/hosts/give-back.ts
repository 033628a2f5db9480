import { isCancellation } from '@temporalio/workflow';
import type { HostReleased } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import { withLock } from '../engine/lock/with-lock';
import { cleanUp } from '../engine/undo';
import { reconcile } from '../engine/reconcile';
import { AttemptsUsedUp, refusalFrom } from '../engine/failures';
import { hostIdFrom } from './find-host';
import type { Context } from '../engine/context';
import { EXEMPT } from '../engine/gate';
import { tearDown } from './tenancy';
import { type Order, releaseExtras } from './pool';

/**
 * Gives back the host that the run took, if it is cancelled or the provider refuses to begin.
 * A timeout keeps the host for a retry, and one that failed must not spoil the next deployment from the pool.
 */
export function giveBackIfUnused(context: Context, order: Order, undo: () => Promise<void>): void {
  context.undo.push(async (failure) => {
    if (!failure || !order.tookHost) return;
    const isUnused = isCancellation(failure.error) ? context.cancelled : wasRefusedToBegin(context, failure.error);
    if (isUnused) await cleanUp(context, 'giving the host back', undo);
  });
}

function wasRefusedToBegin({ progress: { lastObservation } }: Context, error: unknown): boolean {
  if (error instanceof AttemptsUsedUp || refusalFrom(error).type === 'Superseded') return false;
  return (
    lastObservation?.next.kind === 'step' && lastObservation.facts.tenancy !== undefined && !lastObservation.failure
  );
}

/** The caller holds the host's lock. */
export async function giveBack(context: Context, order: Order, hostId: string): Promise<void> {
  order.tookHost = false;
  const goal: HostReleased = { kind: 'hostReleased', hostId, tenancy: order.tenancy };
  const from = await context.observe(goal, EXEMPT);
  if (from.facts.tenancy === order.tenancy)
    await tearDown(reconcile, context, goal, { gate: EXEMPT, phase: 'cleaning-up', from });
  context.report.leftBehind.delete('host');
}

/** For a run that ended outside the host's lock, perhaps before it learnt which host it had. */
export async function giveBackAllocation(context: Context, order: Order): Promise<void> {
  const held = await releaseExtras(context, order, 'cleaning-up');
  if (!held.facts.exists) return void context.report.leftBehind.delete('host');
  const hostId = hostIdFrom(context, held);
  const lockId = lockIdFor('lock', order.scope, hostId);
  await withLock(context, { lockId, intent: 'teardown' }, () => giveBack(context, order, hostId));
}
