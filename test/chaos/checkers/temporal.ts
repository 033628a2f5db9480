import { RAN_AHEAD } from '../../../src/model/query';
import { targetOf } from '../evidence';
import { LEDGER_TYPES, MARKER_TYPES } from '../histories';
import type { Checker } from './finding';

// Values of Temporal's WorkflowTaskFailedCause.
const SIGNAL_MET_THE_END = 1;
const TERMINATED_UNDER_THE_TASK = 17;
const STICKY_QUEUE_RESET = 13;
const SERVER_FAILED_OVER = 18;
/**
 * A query to an uncached run can make the SDK handle a waiting event early, and cancel what the real task then finds
 * ended. It fails that task, and the next replays from the history. One that went on failing would never end.
 */
const CANCELLED_EARLY = /in state \w*Cancel\w*Command(Created|Sent) says the transition is invalid/;

export const noSecrets: Checker = function* ({ runs, workers: { logs, secrets } }) {
  const places = [...runs.map(({ workflowId, text }) => [`the history of ${workflowId}`, text]), ['a log', logs]];
  const forms = secrets.flatMap((secret) => [secret, Buffer.from(secret).toString('base64').slice(0, -4)]);
  const pattern = new RegExp(forms.map((form) => form.replace(/\W/g, '\\$&')).join('|'));
  for (const [place, text = ''] of places) {
    const at = text.search(pattern);
    if (at >= 0) yield { message: `${place} shows a secret: ${text.slice(Math.max(at - 200, 0), at + 60)}` };
  }
};

export const everythingEnds: Checker = function* ({ runs }) {
  for (const { workflowId, type, input, ending, activities, parentId } of runs) {
    if (ending !== 'running' || LEDGER_TYPES.includes(type)) continue;
    const last = activities.at(-1);
    const message = `${workflowId} still runs; its last activity: ${last?.type} ${JSON.stringify(last?.goal)}`;
    const isOrphan = MARKER_TYPES.includes(type) && runs.some((run) => run.workflowId === parentId && run.resetAt);
    yield { resource: targetOf(last?.goal ?? input), message, excuse: isOrphan ? 'marker of a reset run' : undefined };
  }
};

/** Temporal itself sets a task aside when a signal or a termination arrives under it. That is no failure of the code. */
export const noFailingTasks: Checker = function* ({ runs, workers: { crashes, outages } }) {
  const harmless = [SIGNAL_MET_THE_END, TERMINATED_UNDER_THE_TASK];
  if (outages) harmless.push(STICKY_QUEUE_RESET, SERVER_FAILED_OVER);
  // The SDK takes a freeze in the middle of a task for a deadlock. A real one is caught by never ending.
  const wasFrozen = (message: string) => outages && message.includes('TMPRL1101');
  for (const { workflowId, failedTasks } of runs) {
    for (const { cause, message } of failedTasks) {
      if (harmless.includes(cause) || wasFrozen(message)) continue;
      const isReplayed = message.includes(RAN_AHEAD) || (outages && CANCELLED_EARLY.test(message));
      const excuse = isReplayed ? 'a task that was replayed after a query' : undefined;
      yield { message: `a task of ${workflowId} failed with cause ${cause}: ${message}`, excuse };
    }
  }
  for (const crash of crashes) yield { message: `a worker ended by itself, with ${crash}` };
};
