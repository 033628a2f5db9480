import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import type { Phase } from '../../contract/messages';
import type { HostProvisioned, HostReleased } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import type { Next, Observation } from '../../model/stored/observation';
import { allocationOf } from '../../operations/provision-host';
import type { Parsed } from '../../operations/schemas';
import type { Context } from '../engine/context';
import { AttemptsUsedUp, refusalFrom } from '../engine/failures';
import { EXEMPT, type Gate, type WriteGate } from '../engine/gate';
import { withLock } from '../engine/lock/with-lock';
import { reconcile } from '../engine/reconcile';
import { within } from '../engine/scopes';
import { cleanUp } from '../engine/undo';
import { hostIdFrom } from './find-host';
import { tearDown } from './teardown';

const LAST_READ_MS = 15 * SECOND;

/** The state of one running `provisionHost`. */
export interface Order {
  input: Parsed<'provisionHost'>;
  scope: string;
  tenancy: string;
  /** Known once the host has been observed. It may go on under the tenancy of an unfinished deployment. */
  deployment?: HostProvisioned;
  /** Whether this run may have taken a free host, which it has yet to deliver. */
  tookHost: boolean;
}

/** Takes a host from the pool, or finds the one that an earlier run with this tenancy took. */
export async function allocate(
  context: Context,
  gate: WriteGate,
  order: Order,
  from: Observation,
): Promise<{ hostId: string; isNew: boolean }> {
  const goal = allocationOf(order.input, order.tenancy);
  order.tookHost = !from.facts.exists;
  try {
    const { observation, wrote } = await reconcile(context, goal, { gate, phase: 'allocating', from });
    return { hostId: noteHeld(context, order, observation), isNew: wrote };
  } catch (error) {
    if (isCancellation(error) && context.progress.status.phase === 'allocating') {
      context.report.leftBehind.set('host', `a host may be allocated under tenancy ${order.tenancy}`);
      if (!context.cancelled) await CancellationScope.nonCancellable(() => nameLateHost(context, gate, order));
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
async function nameLateHost(context: Context, gate: Gate, order: Order): Promise<void> {
  const read = (): Promise<Observation> => context.observe(allocationOf(order.input, order.tenancy), gate);
  const held = await within(LAST_READ_MS, 'Limit for naming the allocated host', read).catch(() => undefined);
  if (typeof held === 'object' && held.facts.exists) noteHeld(context, order, held);
}

/** An allocation whose reply was lost can land late. This releases all but one host, and never takes any. */
async function releaseExtras(context: Context, order: Order, phase: Phase = 'provisioning'): Promise<Observation> {
  const judge = ({ facts }: Observation): Next | undefined => (facts.exists ? undefined : { kind: 'reached' });
  const goal = allocationOf(order.input, order.tenancy);
  return (await reconcile(context, goal, { gate: EXEMPT, phase, judge })).observation;
}

/** The host is deployed and its lock let go, so a cancellation is too late: the run finishes, and returns the host. */
export async function releaseExtrasOnceDeployed(context: Context, order: Order): Promise<void> {
  try {
    await releaseExtras(context, order);
  } catch (error) {
    if (!isCancellation(error) || !context.cancelled || !context.has('lateCancellation')) throw error;
    const released = await CancellationScope.nonCancellable(() =>
      cleanUp(context, 'releasing extra hosts', () => releaseExtras(context, order, 'cleaning-up')),
    );
    if (!released) throw error;
  }
}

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
