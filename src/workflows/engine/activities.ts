import {
  ActivityCancellationType,
  ActivityFailure,
  type ActivityOptions,
  CancellationScope,
  condition,
  proxyLocalActivities,
  scheduleActivity,
  workflowInfo,
} from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import type { Freeze } from '../../contract/freeze';
import {
  type Age,
  type AgedResult,
  type CoordinationActivities,
  type HookActivities,
  type ProviderActivities,
  type ValidationActivities,
  type WaitRequest,
  type WaitResult,
  type WriteRequest,
  type WriteResult,
} from '../../model/stored/activities';
import type { CommandActivities, CommandRequest, CommandResult } from '../../model/stored/commands';
import type { CoverActivities } from '../../model/stored/cover';
import { formerNames, type RenamedActivity } from '../../model/stored/former-names';
import type { FreezeActivities, FreezeWatch } from '../../model/stored/freeze';
import type { LedgerActivities } from '../../model/stored/ledger';
import { LOCK_WORKFLOW } from '../../model/stored/lock';
import { type Change, takesFix } from '../replay/changes';
import { stopIfCancelled } from './scopes';
import { summaryOf } from '../../model/ui-text';

// A failed call sets its own delay. This policy covers a worker that died, where the next try should come at once.
const retry = { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '1s' } as const;
const AS_LONG_AS_IT_TAKES = '365 days';

// A heartbeat timeout is how long a dead worker goes unnoticed, and sets the pace of heartbeats: one every 3 s while
// an activity is young, and one a minute from then on.
const YOUNG_FOR_MS = 45 * SECOND;
const quickRecovery = { heartbeatTimeout: '6s' } as const;
const rareHeartbeats = { heartbeatTimeout: '90s' } as const;
const cancelledAtOnce = { ...rareHeartbeats, cancellationType: ActivityCancellationType.TRY_CANCEL } as const;

/** A run's read-only activities. */
export interface Reads {
  begun: number;
  /** Those that Temporal has yet to end, by ID. */
  readonly pending: Map<string, CancellationScope>;
}

export interface Run {
  has(change: Change): boolean;
  readonly reads: Reads;
}

/** Starts one activity with these arguments. */
type Start<T> = (args: unknown[], options?: ActivityOptions) => Promise<T>;

/** Cancelling waits for the activity to end, so no lock is released under a write. */
function awaited<T>(name: string, summary: string): Start<T> {
  return (args, options) =>
    scheduleActivity<T>(name, args, {
      summary: summaryOf(summary),
      startToCloseTimeout: AS_LONG_AS_IT_TAKES,
      retry,
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      ...quickRecovery,
      ...options,
    });
}

/** Cancelling does not wait: the activity hears of it with its next heartbeat, or `endReads` ends it. */
function readOnly<T>({ reads }: Run, name: string, summary: string): Start<T> {
  return async (args, options) => {
    const activityId = `read-${++reads.begun}`;
    const activity = awaited<T>(name, summary)(args, { ...options, activityId });
    const ended = (): boolean => reads.pending.delete(activityId);
    reads.pending.set(activityId, CancellationScope.current());
    activity.then(ended, ended);
    await condition(() => !reads.pending.has(activityId));
    return activity;
  };
}

/** A heartbeat timeout cannot be changed, so an activity that has waited long hands over to a second one. */
async function ageing<T>(
  start: Start<T | AgedResult>,
  request: unknown,
  agedOptions: ActivityOptions = rareHeartbeats,
  onAged?: () => void,
): Promise<T> {
  const result = await start([request, { youngForMs: YOUNG_FOR_MS } satisfies Age]);
  const hasAged = typeof result === 'object' && result !== null && 'aged' in result;
  if (!hasAged) return result;
  onAged?.();
  return (await start([request, result.aged], agedOptions)) as T;
}

/**
 * Temporal does not retry an activity that was cancelled, or whose retry would come after the run's own timeout. It then
 * ends with a failed call or a dead worker's timeout, which is no verdict: a write may have landed.
 */
export async function withoutFailedCalls<T>(activity: Promise<T>): Promise<T> {
  try {
    return await activity;
  } catch (error) {
    await stopIfCancelled();
    const runWillTimeOut = error instanceof ActivityFailure && error.retryState === 'TIMEOUT';
    if (runWillTimeOut && workflowInfo().runTimeoutMs && takesFix('awaitedRunTimeout')) await condition(() => false);
    throw error;
  }
}

export const isLock = (): boolean => workflowInfo().workflowType === LOCK_WORKFLOW;

/** A lock cancels a watch in most turns, and ending each through `endReads` would add to its history. */
const readsInBackground = (run: Run): boolean => !isLock() && run.has('backgroundReads');

const nameOf = (run: Run, name: RenamedActivity): string => (run.has('renamedActivities') ? name : formerNames[name]);

async function lockWait(run: Run, summary: string, request: WaitRequest): Promise<WaitResult> {
  const start = awaited<WaitResult>(nameOf(run, 'awaitChange'), summary);
  const result = await start([{ ...request, patienceMs: request.patienceMs ?? YOUNG_FOR_MS }]);
  // A teardown that breaks off a stuck start must not wait for the next rare heartbeat.
  return result.changed || request.patienceMs !== undefined ? result : start([request], cancelledAtOnce);
}

export function provider(run: Run, summary: string): Omit<ProviderActivities, 'gatedWrite'> {
  const read = <T>(name: 'observe' | 'awaitChange', request: unknown): Promise<T> =>
    readsInBackground(run)
      ? ageing<T>(readOnly(run, name, summary), request)
      : awaited<T>(nameOf(run, name), summary)([request]);
  return {
    observe: (request) => withoutFailedCalls(read('observe', request)),
    awaitChange: (request) =>
      withoutFailedCalls(isLock() ? lockWait(run, summary, request) : read('awaitChange', request)),
  };
}

/** Only for `sendWrite`. */
export function writing(run: Run, summary: string, request: WriteRequest): Promise<WriteResult> {
  return awaited<WriteResult>(nameOf(run, 'gatedWrite'), summary)([request]);
}

export function hookActivity<T, Name extends keyof HookActivities = keyof HookActivities>(
  name: Name,
  summary: string,
  request: Parameters<HookActivities[Name]>[0],
): Promise<T> {
  return withoutFailedCalls(ageing<T>(awaited(name, summary), request));
}

type MachineReads = Omit<CommandActivities, 'runCommand'> & CoverActivities;

export function machineRead<Name extends keyof MachineReads>(
  run: Run,
  name: Name,
  summary: string,
  request: Parameters<MachineReads[Name]>[0],
): Promise<Awaited<ReturnType<MachineReads[Name]>>> {
  return withoutFailedCalls(ageing(readOnly(run, name, summary), request));
}

/** A command also signals its last line, so its heartbeats are rarer still. */
export function commandActivity(summary: string, request: CommandRequest): Promise<CommandResult> {
  return withoutFailedCalls(
    ageing<CommandResult>(awaited('runCommand', summary), request, { heartbeatTimeout: '180s' }),
  );
}

/** For a watch that thousands of workflows keep for months. It always has rare heartbeats. */
export function idleWatch(run: Run, summary: string, request: WaitRequest): Promise<WaitResult> {
  return readsInBackground(run)
    ? readOnly<WaitResult>(run, 'awaitChange', summary)([request], rareHeartbeats)
    : awaited<WaitResult>(nameOf(run, 'awaitChange'), summary)([request], cancelledAtOnce);
}

export function watchFreeze(run: Run, request: Parameters<FreezeWatch['watchFreeze']>[0]): Promise<Freeze | null> {
  return withoutFailedCalls(ageing(readOnly(run, 'watchFreeze', 'Wait for the thaw'), request));
}

type WatchedRun = Parameters<CoordinationActivities['awaitClose']>[0];
type Closed = Awaited<ReturnType<CoordinationActivities['awaitClose']>>;

export function awaitClose(run: Run, summary: string, request: WatchedRun): Promise<Closed> {
  return readsInBackground(run)
    ? ageing<Closed>(readOnly(run, 'awaitClose', summary), request)
    : awaited<Closed>('awaitClose', summary)([request], cancelledAtOnce);
}

export function awaitMarker(run: Run, summary: string, markerId: string): Promise<void> {
  return ageing(readOnly(run, 'awaitMarker', summary), { markerId });
}

/** It runs beside every long command, so its heartbeats are the rarest. No operation relies on it being up to date. */
export function watchLedger(runId: string): Promise<void> {
  return awaited<void>('watchLedger', 'Watch the machines that are out')([{ runId }], { heartbeatTimeout: '330s' });
}

export function watchRoom(onAged: () => void): Promise<void> {
  const start = awaited<void>('watchRoom', 'Count what is unavailable, for those who wait for room');
  return ageing(start, {}, rareHeartbeats, onAged);
}

/** For a watch that nobody cancels. */
export function watchToTheEnd<T>(name: string, summary: string, request: unknown, isYoung: boolean): Promise<T> {
  return isYoung ? ageing<T>(awaited(name, summary), request) : awaited<T>(name, summary)([request], rareHeartbeats);
}

/** For the end of a run. Temporal would show a cancelled read as pending for ever, had it not yet heard of that. */
export async function endReads({ reads }: Run): Promise<void> {
  const activityIds = [...reads.pending].flatMap(([id, scope]) => (scope.consideredCancelled ? [id] : []));
  if (activityIds.length === 0) return;
  try {
    await locally('End the reads that are no longer needed', (activities) => activities.endReads({ activityIds }));
  } catch {
    // Only the UI is the poorer for it.
    return;
  }
  await CancellationScope.nonCancellable(() => condition(() => activityIds.every((id) => !reads.pending.has(id))));
}

type LocalActivities = ValidationActivities &
  Pick<FreezeWatch, 'findFreeze'> &
  Omit<FreezeActivities, 'awaitFreezeEnding'> &
  Omit<LedgerActivities, 'watchLedger'> &
  Omit<CoordinationActivities, 'awaitClose' | 'awaitMarker'>;

/** Local activities always run to their end, so that the workflow knows what they did. So their retries are few. */
export function locally<T>(summary: string, call: (activities: LocalActivities) => Promise<T>): Promise<T> {
  const activities = proxyLocalActivities<LocalActivities>({
    summary: summaryOf(summary),
    startToCloseTimeout: '30s',
    scheduleToCloseTimeout: '1m',
    retry: { ...retry, maximumAttempts: 15 },
  });
  return CancellationScope.nonCancellable(() => call(activities));
}
