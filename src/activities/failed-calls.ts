import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { ActivityCancelledError } from '@temporalio/client';
import type { Logger } from '@temporalio/common';
import { ConfigError } from '../config/errors';
import { scrub } from '../config/redaction';
import { isBug } from '../contract/bug';
import { SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { messageOf, oneLine } from '../contract/text';
import { backoffMs } from '../model/backoff';
import { LOCK_WORKFLOW } from '../model/stored/lock';
import { bounded, CallFailure } from '../providers/errors';
import { Aged } from './ageing';
import { COUNTED_CALLS, reportFailedCall } from './call-reports';
import { Heartbeat } from './heartbeat';

const CALL_RETRY = { initialInterval: 0.5 * SECOND, backoffCoefficient: 2, maximumInterval: 10 * SECOND };
/** Long enough for a certificate to be swapped, and short enough for the last try to come within a minute. */
const LASTING_PATIENCE_MS = 40 * SECOND;
const NEVER_GIVE_UP = [LOCK_WORKFLOW, 'manageHost'];

/** Runs provider calls as one try of an activity: a refusal ends the activity, and anything else is retried. */
export function callingProvider<T>(cloud: string, work: (heartbeat: Heartbeat) => Promise<T>): Promise<T> {
  return Heartbeat.during(async (heartbeat) => {
    try {
      return await work(heartbeat);
    } catch (error) {
      if (error instanceof Aged) throw error;
      if (error instanceof Refusal) throw finalFailure(error);
      if (error instanceof ActivityCancelledError) throw new CancelledFailure('Cancelled before the write');
      if (heartbeat.context.cancellationSignal.aborted) throw interruption(heartbeat);
      if (isBug(error)) {
        const bug = reportBug(error, heartbeat.context.log);
        throw mayGiveUp(heartbeat) ? finalFailure(bug) : await retryableFailure(cloud, bug, heartbeat);
      }
      throw lastingFailure(error, heartbeat) ?? (await retryableFailure(cloud, error, heartbeat));
    }
  });
}

/** These checks make no call that could succeed later, so no error is worth a retry. */
export async function refusing<T>(check: () => T | Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof ConfigError) throw finalFailure(new Refusal('InvalidInput', error.message));
    throw finalFailure(error instanceof Refusal ? error : reportBug(error, Context.current().log));
  }
}

export function finalFailure({ type, message, requestId }: Refusal): ApplicationFailure {
  return ApplicationFailure.nonRetryable(bounded(message), type, { requestId });
}

/** Either the workflow cancelled the activity, or this worker is stopping and another should take over at once. */
export function interruption(heartbeat: Heartbeat): Error {
  if (!heartbeat.context.cancellationDetails?.workerShutdown) return new CancelledFailure('Cancelled');
  heartbeat.save();
  const message = 'The worker is stopping; another one takes over';
  return ApplicationFailure.create({ type: 'WorkerStopping', message, nextRetryDelay: 100, category: 'BENIGN' });
}

/** Ends the retries of a call that only a person can fix. */
function lastingFailure(error: unknown, heartbeat: Heartbeat): ApplicationFailure | undefined {
  const isLasting = error instanceof CallFailure && error.options.lasting;
  const lastingSince = isLasting ? (heartbeat.notes.lastingSince ?? Date.now()) : undefined;
  heartbeat.notes = { ...heartbeat.notes, lastingSince };
  if (lastingSince === undefined || Date.now() - lastingSince < LASTING_PATIENCE_MS) return undefined;
  return mayGiveUp(heartbeat) ? finalFailure(new Refusal('InvalidInput', `${messageOf(error)}.`)) : undefined;
}

/** Retries never end after a write that may have landed, nor in a lock or a host's manager. */
function mayGiveUp({ notes, context }: Heartbeat): boolean {
  return !notes.sentAfter && !NEVER_GIVE_UP.includes(context.info.workflowType ?? '');
}

async function retryableFailure(cloud: string, error: unknown, heartbeat: Heartbeat): Promise<ApplicationFailure> {
  const message = oneLine(scrub(messageOf(error)));
  const failedCalls = Math.min((heartbeat.notes.failedCalls ?? 0) + 1, COUNTED_CALLS);
  const retryAfterMs = error instanceof CallFailure ? (error.options.retryAfterMs ?? 0) : 0;
  heartbeat.notes = { ...heartbeat.notes, failedCalls };
  await reportFailedCall(heartbeat, message, failedCalls, retryAfterMs);
  heartbeat.save();
  heartbeat.context.metricMeter
    .createCounter('rackhand_provider_retries', undefined, 'Failed provider calls that are retried')
    .add(1, { cloud });
  const nextRetryDelay = Math.ceil(Math.max(retryAfterMs, backoffMs(CALL_RETRY, failedCalls, Math.random())));
  return ApplicationFailure.create({ type: 'CallFailed', message, nextRetryDelay });
}

/** Logs the stack, and words the error so that nobody looks for its cause in their input or their cloud. */
function reportBug(error: unknown, log: Logger): Refusal {
  log.error('Rackhand met a bug of its own', { error });
  const cause = oneLine(scrub(messageOf(error)));
  return new Refusal('OperationFailed', `Rackhand met a bug of its own, whose stack is in the worker's log: ${cause}`);
}
