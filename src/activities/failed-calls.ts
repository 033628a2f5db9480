import { ApplicationFailure, CancelledFailure, type Context } from '@temporalio/activity';
import { ActivityCancelledError } from '@temporalio/client';
import { scrub } from '../config/redaction';
import { isBug } from '../contract/bug';
import { HOUR, MINUTE, SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { messageOf, oneLine } from '../contract/text';
import { CALL_ERROR_SIGNAL } from '../model/stored/activities';
import { LOCK_WORKFLOW } from '../model/stored/lock';
import { backoffMs } from '../model/backoff';
import { bounded, CallFailure } from '../providers/errors';
import { Aged } from './ageing';
import { reportBug } from './bugs';
import { Heartbeat } from './heartbeat';

const CALL_RETRY = { initialInterval: 0.5 * SECOND, backoffCoefficient: 2, maximumInterval: 10 * SECOND };
/** From here on the backoff is at its longest. The notes then stay the same, and cost no heartbeat. */
const COUNTED_CALLS = 6;
/** Each report adds history, so an error that keeps changing its wording is reported only this often. */
const REPORT_GAP_MS = 50 * SECOND;
/** After these, reports thin out, so that weeks of calls that fail now and then still fit in one history. */
const PROMPT_REPORTS = 6;
const FORGET_REPORTS_MS = 6 * HOUR;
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

/** For a long activity whose calls have begun to work again. */
export async function callsRecovered(heartbeat: Heartbeat): Promise<void> {
  const { reported, reports = 0, failedAt = 0 } = heartbeat.notes;
  heartbeat.notes = { ...heartbeat.notes, failedCalls: undefined, lastingSince: undefined };
  if (!reported || Date.now() - failedAt < hushMs(reports)) return;
  heartbeat.notes = { ...heartbeat.notes, reported: undefined, reports: reports + 1 };
  await tellWorkflow(heartbeat.context, null);
}

/** Ends the retries of a call that only a person can mend. */
function lastingFailure(error: unknown, heartbeat: Heartbeat): ApplicationFailure | undefined {
  const isLasting = error instanceof CallFailure && error.options.lasting;
  const lastingSince = isLasting ? (heartbeat.notes.lastingSince ?? Date.now()) : undefined;
  heartbeat.notes = { ...heartbeat.notes, lastingSince };
  if (lastingSince === undefined || Date.now() - lastingSince < LASTING_PATIENCE_MS) return undefined;
  return mayGiveUp(heartbeat) ? finalFailure(new Refusal('InvalidInput', `${messageOf(error)}.`)) : undefined;
}

/** Not where that would hide a write that may have landed, or drop the care of a server or host. */
function mayGiveUp({ notes, context }: Heartbeat): boolean {
  return !notes.sentAfter && !NEVER_GIVE_UP.includes(context.info.workflowType ?? '');
}

function hushMs(reports: number): number {
  return reports < PROMPT_REPORTS ? 0 : Math.min(HOUR, REPORT_GAP_MS * 2 ** (reports - PROMPT_REPORTS));
}

async function retryableFailure(cloud: string, error: unknown, heartbeat: Heartbeat): Promise<ApplicationFailure> {
  const message = oneLine(scrub(messageOf(error)));
  const failedCalls = Math.min((heartbeat.notes.failedCalls ?? 0) + 1, COUNTED_CALLS);
  let { reported, reports = 0, failedAt = 0 } = heartbeat.notes;
  if (!reported && Date.now() - failedAt > FORGET_REPORTS_MS) reports = 0;
  if (failedCalls > 1 && (failedCalls < COUNTED_CALLS || Date.now() - failedAt > MINUTE)) failedAt = Date.now();
  const gapMs = Math.max(REPORT_GAP_MS, hushMs(reports));
  // One failed call is routine. The workflow cannot see retries, so it is told from the second on.
  const isNews = reported ? reported.error !== message && Date.now() - reported.at > gapMs : failedCalls > 1;
  const retryAfterMs = error instanceof CallFailure ? (error.options.retryAfterMs ?? 0) : 0;
  if ((isNews || (!reported && retryAfterMs > 5 * SECOND)) && (await tellWorkflow(heartbeat.context, message))) {
    reported = { error: message, at: Date.now() };
    reports++;
    failedAt = Date.now();
  }
  heartbeat.notes = { ...heartbeat.notes, failedCalls, reported, reports, failedAt };
  heartbeat.save();
  heartbeat.context.metricMeter
    .createCounter('rackhand_provider_retries', undefined, 'Failed provider calls that are retried')
    .add(1, { cloud });
  const nextRetryDelay = Math.ceil(Math.max(retryAfterMs, backoffMs(CALL_RETRY, failedCalls, Math.random())));
  return ApplicationFailure.create({ type: 'CallFailed', message, nextRetryDelay });
}

async function tellWorkflow({ client, info }: Context, error: string | null): Promise<boolean> {
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  try {
    await client.workflow.getHandle(workflowId, runId).signal(CALL_ERROR_SIGNAL, error);
    return true;
  } catch {
    // Only the status query is the poorer for it.
    return false;
  }
}
