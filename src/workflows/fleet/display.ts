import { getCurrentDetails, setCurrentDetails } from '@temporalio/workflow';
import { isFailureType } from '../../contract/failures';
import type { Status } from '../../contract/messages';
import type { Result } from '../../contract/results';
import { inert } from '../../model/ui-text';
import type { Fleet } from './fleet';
import { stepsOf } from './plan';

const MAX_SHOWN = 10;

/** Keeps the fleet's counts and plan below the details that every workflow shows. */
export function display(fleet: Fleet): void {
  fleet.controls.onSignal = () => show(fleet);
  fleet.context.progress.onChange = () => setCurrentDetails([getCurrentDetails(), ...sections(fleet)].join('\n'));
  show(fleet);
}

export function show(fleet: Fleet): void {
  fleet.context.progress.set({ ...doing(fleet), ...tally(fleet) });
}

export function showResult(fleet: Fleet, result: Result<'runFleet'>): Result<'runFleet'> {
  const { progress } = fleet.context;
  progress.set({ summary: result.outcome });
  progress.set({ phase: 'done', activity: undefined, ...tally(fleet) });
  return result;
}

function tally({ ledger }: Fleet): Partial<Status> {
  const { errorType, errorMessage } = ledger.failures[0] ?? {};
  const type = isFailureType(errorType) ? errorType : errorMessage ? 'OperationFailed' : undefined;
  return { fleet: ledger.progress, errorCount: ledger.counts.failed, errorType: type, errorMessage };
}

function doing({ context, stage, halted, rejected, controls, settings }: Fleet): Pick<Status, 'phase' | 'activity'> {
  const { paused, approvedEarly } = controls.steering;
  if (context.cancelled || rejected)
    return { phase: 'cleaning-up', activity: 'Waiting for running operations to clean up' };
  if (stage === 'awaiting-approval') {
    const ignored = approvedEarly ? '; an approval that came before the plan did not count' : '';
    return { phase: stage, activity: `Waiting for the signal approve or reject${ignored}` };
  }
  if (halted) {
    return { phase: 'halting', activity: `More than ${settings.maxFailures} failed; letting running operations end` };
  }
  if (paused) return { phase: 'paused', activity: 'Starting nothing until the signal resume' };
  const what = stage === 'planning' ? 'dry runs' : 'operations';
  return { phase: stage, activity: `Running ${what}, ${settings.concurrency} at a time` };
}

function sections(fleet: Fleet): string[] {
  const { ledger, plan, stage } = fleet;
  const { phase } = fleet.context.progress.status;
  const { total, succeeded, failed, skipped, running } = ledger.progress;
  if (stage === 'awaiting-approval' || (stage === 'planning' && phase === 'done')) {
    const { downtime, dataLoss, refused } = plan.totals;
    const totals = `Operations: **${total}**. With downtime: **${downtime}**. With data loss: **${dataLoss}**. Refused as things stand: **${refused}**.`;
    return ['', '#### Plan', '', totals, ...listed('Steps', stepsOf(plan, total))];
  }
  const failures = ledger.failures.slice(0, MAX_SHOWN).map((entry) => `${fleet.childId(entry)}: ${entry.errorMessage}`);
  const children = [...fleet.children.values()].slice(0, MAX_SHOWN).map((child) => fleet.childId(child));
  const hasEnded = phase === 'done' || phase === 'cancelled';
  const unfinished =
    hasEnded && succeeded < total ? [`Unfinished: ${inert(JSON.stringify(ledger.unfinished), 20_000)}`] : [];
  return [
    '',
    `**${succeeded}** of ${total} succeeded, **${failed}** failed, **${skipped}** skipped, **${running}** running.`,
    '',
    ...unfinished,
    ...listed('First failures', failures),
    ...listed('Running longest', children),
  ];
}

function listed(heading: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', `#### ${heading}`, '', ...lines.map((line) => `- ${inert(line, 1000)}`)] : [];
}
