// A workflow cannot see its activities' retries. So an activity signals it when calls keep failing, and when they work again.
import type { Context } from '@temporalio/activity';
import { HOUR, MINUTE, SECOND } from '../contract/duration';
import { CALL_ERROR_SIGNAL } from '../model/stored/activities';
import type { Heartbeat } from './heartbeat';

/** From here on the backoff is at its longest. The notes then stay the same, and cost no heartbeat. */
export const COUNTED_CALLS = 6;
/** Each report adds history, so an error that keeps changing its wording is reported only this often. */
const REPORT_GAP_MS = 50 * SECOND;
/** After these, reports get rarer, so that weeks of calls that fail now and then still fit in one history. */
const PROMPT_REPORTS = 6;
const FORGET_REPORTS_MS = 6 * HOUR;

export async function reportFailedCall(
  heartbeat: Heartbeat,
  message: string,
  failedCalls: number,
  retryAfterMs: number,
): Promise<void> {
  let { reported, reports = 0, failedAt = 0 } = heartbeat.notes;
  if (!reported && Date.now() - failedAt > FORGET_REPORTS_MS) reports = 0;
  if (failedCalls > 1 && (failedCalls < COUNTED_CALLS || Date.now() - failedAt > MINUTE)) failedAt = Date.now();
  const gapMs = Math.max(REPORT_GAP_MS, quietPeriodMs(reports));
  // One failed call is routine, so reports begin with the second.
  const isNews = reported ? reported.error !== message && Date.now() - reported.at > gapMs : failedCalls > 1;
  if ((isNews || (!reported && retryAfterMs > 5 * SECOND)) && (await tellWorkflow(heartbeat.context, message))) {
    reported = { error: message, at: Date.now() };
    reports++;
    failedAt = Date.now();
  }
  heartbeat.notes = { ...heartbeat.notes, reported, reports, failedAt };
}

/** For a long activity whose calls have begun to work again. */
export async function callsRecovered(heartbeat: Heartbeat): Promise<void> {
  const { reported, reports = 0, failedAt = 0 } = heartbeat.notes;
  heartbeat.notes = { ...heartbeat.notes, failedCalls: undefined, lastingSince: undefined };
  if (!reported || Date.now() - failedAt < quietPeriodMs(reports)) return;
  heartbeat.notes = { ...heartbeat.notes, reported: undefined, reports: reports + 1 };
  await tellWorkflow(heartbeat.context, null);
}

function quietPeriodMs(reports: number): number {
  return reports < PROMPT_REPORTS ? 0 : Math.min(HOUR, REPORT_GAP_MS * 2 ** (reports - PROMPT_REPORTS));
}

async function tellWorkflow({ client, info }: Context, error: string | null): Promise<boolean> {
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  try {
    await client.workflow.getHandle(workflowId, runId).signal(CALL_ERROR_SIGNAL, error);
    return true;
  } catch {
    // A lost report only leaves the status out of date.
    return false;
  }
}
