import { CancellationScope, metricMeter, setHandler } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import { numberOf, type UnfinishedWork } from '../../../model/stored/lock';
import { fingerprint } from '../../../model/stored/observation';
import { provider } from '../activities';
import { refusalOrRethrow } from '../failures';
import { definitionOf } from '../../../model/goals';
import type { Context } from '../context';
import { stopIfCancelled, within } from '../scopes';
import { unwinding } from '../undo';
import { sender, signalLock } from './client';
import { LockHandle, type LockOptions, type WorkStage } from './handle';
import { isLockUpdate, lockUpdateSignal } from './messages';

/** Something that is stuck for good, such as a volume that never detaches, must not block the server for good. */
const SETTLE_LIMIT_MS = 30 * SECOND;

/** Runs `work` as the only writer, then its undos, and releases the lock however it ends. */
export async function withLock<T>(
  context: Context,
  options: LockOptions,
  work: (lock: LockHandle) => Promise<T>,
): Promise<T> {
  await stopIfCancelled();
  if (context.locks.ticketsIssued === 0) {
    setHandler(lockUpdateSignal, (update) => receive(context, update), {
      description: 'Internal: an update from a lock',
    });
  }
  const lock = new LockHandle(context, options);
  const outer = context.locks.held;

  let result: T;
  let stage: WorkStage = 'not-begun';
  let waitedForRestart: boolean;
  try {
    await take(context, lock);
    stage = 'unfinished';
    result = await unwinding(context, () => work(lock));
    stage = 'finished';
  } finally {
    context.locks.held = outer;
    waitedForRestart = await lock.release(stage);
  }
  // The restart is clean-up, so a deadline that passed meanwhile does not undo the success.
  if (waitedForRestart && context.cancelled) await stopIfCancelled();
  return result;
}

/** Lets others have the lock during `wait`. However that ends, the run has it again, and has superseded nobody. */
export async function withoutLock(context: Context, lock: LockHandle, wait: () => Promise<void>): Promise<void> {
  await lock.release('finished');
  try {
    await wait();
  } finally {
    context.since = context.clock.estimate;
    await CancellationScope.nonCancellable(() => take(context, lock, { intent: 'power', beforeQueueing: undefined }));
  }
}

async function take(context: Context, lock: LockHandle, change?: Partial<LockOptions>): Promise<void> {
  const askedAt = context.clock.estimate;
  const unfinished = await lock.acquire(change);
  metricMeter
    .createHistogram('rackhand_lock_wait_ms', 'int', 'ms', 'Time spent in the queue for a lock')
    .record(context.clock.estimate - askedAt, { cloud: context.caller.cloud });
  context.locks.held = lock;
  if (unfinished.length > 0) await letSettle(context, unfinished);
}

function receive(context: Context, update: unknown): void {
  if (!isLockUpdate(update)) return;
  const { lockId, ticket, holding } = update;
  const { byNumber, ticketsIssued } = context.locks;
  const lock = byNumber.get(numberOf(ticket));
  // A workflow task that was lost after its request went out can leave the same ticket at another lock.
  if (lock?.lockId === lockId) return lock.receive(update);
  // Or the answer can come before the task is run again. It will then ask again, and must not have released.
  if (!holding || (!(numberOf(ticket) <= ticketsIssued) && context.has('earlyGrants'))) return;
  // A request that was delivered twice has won this run a turn that it no longer wants.
  const sequence = Number.MAX_SAFE_INTEGER;
  void signalLock(lockId, { ticket, sequence, wants: 'release', ...sender(), intent: 'work', since: 0 });
}

async function letSettle(context: Context, unfinished: UnfinishedWork[]): Promise<void> {
  await within(SETTLE_LIMIT_MS, "Limit for earlier holders' work to settle", async () => {
    // Those were other runs' goals, and a refusal of one says nothing about ours.
    for (const work of unfinished) await untilSettled(context, work).catch(refusalOrRethrow);
  });
}

async function untilSettled(context: Context, { cloud, goal }: UnfinishedWork): Promise<void> {
  const work = `the last holder's work on ${definitionOf(goal).noun}`;
  context.progress.set({ phase: 'settling', activity: `Waiting for ${work} to settle` });
  const activities = provider(context, `Let ${work} settle`);
  const request = { cloud, goal, trail: [] };
  let observation = await activities.observe(request);
  while (observation.next.kind === 'wait') {
    observation = (await activities.awaitChange({ ...request, since: fingerprint(observation) })).reading;
  }
}
