import { isCancellation } from '@temporalio/workflow';
import type { HostReleased } from '../../model/goal';
import { lockIdFor } from '../../model/lock';
import { withLock } from '../lock/with-lock';
import { cleanUp } from '../steps/clean-up';
import { converge } from '../steps/converge';
import { AttemptsUsedUp, refusalFrom } from '../steps/failures';
import { hostIdFrom } from '../steps/find-host';
import type { Run } from '../steps/run';
import { tearDown } from './tenancy';
import type { Order } from './order';
import { releaseExtras } from './pool';

/**
 * Runs `work`, and gives back the host that it took if the run is cancelled or the provider refuses to begin.
 * A timeout keeps the host for a retry, and one that failed must not spoil the next deployment from the pool.
 */
export async function givingBackUnused<T>(
  run: Run,
  order: Order,
  work: () => Promise<T>,
  undo: () => Promise<void>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const isUnused = isCancellation(error) ? run.cancelled : wasRefusedToBegin(run, error);
    if (order.tookHost && isUnused) await cleanUp(run, 'giving the host back', undo);
    throw error;
  }
}

function wasRefusedToBegin({ progress: { lastReading } }: Run, error: unknown): boolean {
  if (error instanceof AttemptsUsedUp || refusalFrom(error).type === 'Superseded') return false;
  return lastReading?.next.kind === 'step' && lastReading.facts.tenancy !== undefined && !lastReading.failure;
}

/** The caller holds the host's lock. */
export async function giveBack(run: Run, order: Order, hostId: string): Promise<void> {
  order.tookHost = false;
  const goal: HostReleased = { kind: 'hostReleased', hostId, tenancy: order.tenancy };
  const from = await run.look(goal);
  if (from.facts.tenancy === order.tenancy) await tearDown(converge, run, goal, { phase: 'cleaning-up', from });
  run.leftBehind.delete('host');
}

/** For a run that ended outside the host's lock, perhaps before it learnt which host it had. */
export async function giveBackAllocation(run: Run, order: Order): Promise<void> {
  const held = await releaseExtras(run, order, 'cleaning-up');
  if (!held.facts.exists) return void run.leftBehind.delete('host');
  const hostId = hostIdFrom(run, held);
  const lockId = lockIdFor('lock', order.scope, hostId);
  await withLock(run, { lockId, intent: 'teardown' }, () => giveBack(run, order, hostId));
}
