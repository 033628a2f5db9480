import { formatDuration } from '../../contract/duration';
import type { Status } from '../../contract/messages';
import { counted } from '../../contract/text';
import type { Caller } from '../../model/stored/lock';
import { capitalised, inert, summaryOf, withoutFullStop } from '../../model/ui-text';

/** For the outcomes that do not speak for themselves. */
const meanings: Record<string, string> = {
  planned: 'a dry run, which changed nothing',
  'already-gone': 'nothing was found to delete',
  'soft-deleted': 'it can be restored until the cloud purges it',
  spared: 'somebody started it during the hold, so it was not deleted',
  changed: 'the power is now as asked',
  unchanged: 'there was nothing to do',
  adopted: 'a record of the host existed, and is now used',
  reassigned: 'another tenant has the host now, and was left alone',
  abandoned: 'given up, and a person must see to the host',
  released: 'the host was torn down, and is no longer managed',
  protected: 'skipped by its fleet',
  'no-longer-matches': 'skipped by its fleet',
  'not-running': 'skipped by its fleet',
  'outside-window': 'it had no effect, and waits for the next window',
  'stood-back': 'its fleet starts it again when it can',
};

interface Shown {
  status: Status;
  title: string;
  caller?: Caller;
  outcome?: string;
  named(text: string): string;
}

/** The markdown of the UI's current details. */
export function detailsOf(progress: Shown): string {
  const { status, caller, outcome = '', title } = progress;
  const { providerMessage = '', errorMessage, nextRetryAt, sharedWith = [], name } = status;
  const isRepeated = errorMessage?.includes(withoutFullStop(providerMessage));
  const providerState = [status.providerState, !isRepeated && providerMessage].filter(Boolean).join(': ');
  const meaning = meanings[outcome];
  const named = (text?: string): string | undefined => text && progress.named(text);
  const heading = progress.named(title);
  const rows: [string, string | undefined][] = [
    ['Result', named(meaning ? status.summary?.replace(outcome, `${outcome} (${meaning})`) : status.summary)],
    ['Name', name && !heading.includes(name) ? name : undefined],
    ['Asked as', heading === title ? undefined : title],
    ['Cloud', caller?.cloud],
    ['Phase', status.phase],
    ['Now', status.blockedBy ? undefined : named(status.activity)],
    ['Blocked by', status.blockedBy?.map(({ id, name, why }) => `${name ?? id} (${why})`).join(', ')],
    ['Needs a person', status.needsPerson ? 'no running operation will make room' : undefined],
    ['Provider says', providerState],
    ['Failed attempts', attempts(status)],
    [status.phase === 'failed' ? 'Failure' : 'Last failure', errorMessage && `${status.errorType}: ${errorMessage}`],
    ['Next retry', nextRetryAt && `${utc(nextRetryAt)}, or at once on the signal retryNow`],
    ['Held until', status.holdUntil && utc(status.holdUntil)],
    ['Calls are failing', status.lastCallError],
    ['Lock holder', status.lockHolder],
    ['Ahead in the queue', status.waitingFor === status.lockHolder ? undefined : status.waitingFor],
    ['Shares one stop and start with', sharedWith.join(', ')],
    ['Requested by', caller?.requestedBy],
    ['Approved by', caller?.approvedBy],
    ['Reason', caller?.reason],
  ];
  const lines = rows.flatMap(([label, value]) => (value ? [`- **${label}:** ${inert(value)}`] : []));
  return [`### ${inert(capitalised(heading || 'checking the input'))}`, '', ...lines].join('\n');
}

function attempts({ errorCount, attemptsLeft, phase }: Status): string | undefined {
  if (errorCount === 0) return undefined;
  return phase === 'backing-off' ? `${errorCount}, with ${describeAttemptsLeft(attemptsLeft)}` : String(errorCount);
}

/** For the timeline. */
export function backoffLabel(delayMs: number, attemptsLeft: number | undefined, reason: string): string {
  const wait = `Back off ${formatDuration(delayMs)} or until retryNow`;
  return summaryOf(`${wait}, ${describeAttemptsLeft(attemptsLeft)}: ${reason}`);
}

function describeAttemptsLeft(left: number | undefined): string {
  return left === undefined ? 'no limit on attempts' : `${counted(left, 'attempt')} left`;
}

export function utc(time: string | number): string {
  return new Date(time).toISOString().replace(/T(.{8}).*/, ' $1 UTC');
}
