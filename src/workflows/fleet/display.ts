import { getCurrentDetails, setCurrentDetails, workflowInfo } from '@temporalio/workflow';
import { isFailureType } from '../../contract/failures';
import type { FleetProgress } from '../../contract/fleet';
import type { Status } from '../../contract/messages';
import { firstOf } from '../../contract/text';
import { freezeSentences } from '../../model/freeze';
import { inert } from '../../model/ui-text';
import { nameOf, titleOf } from '../../operations/fleet/members';
import { stepsOf } from '../../operations/fleet/plan';
import type { Result } from '../../operations/schemas';
import { utc } from '../engine/details';
import type { Child, Fleet } from './fleet';
import { filterOf, hooksOf, optionsOf, rolloutOf } from './plan-words';
import { unfinishedIds } from './result';
import type { Entry } from './scoreboard';
import { standingsOf } from './standings';
import { blockersOf, heldPhaseOf, waitClauses, waitWords } from './wait-words';

const MAX_SHOWN = 10;
const MAX_GROUPS = 100;
const MAX_UNFINISHED = 100;
const UNFINISHED_HEADINGS = {
  started: 'Started, and not finished',
  unknown: 'Perhaps started by an earlier try',
  unstarted: 'Not started',
};

/** Keeps the fleet's counts, approval and plan below the details that every workflow shows. */
export function display(fleet: Fleet): void {
  const { progress } = fleet.context;
  let plan: string[] | undefined;
  fleet.controls.onSignal = () => show(fleet);
  progress.onChange = () => {
    const isPlanned = fleet.state.stage !== 'planning' || progress.status.phase === 'done';
    if (isPlanned) plan ??= planSection(fleet);
    const lines = [
      ...decisionLines(fleet),
      ...progressSection(fleet),
      ...listed('Rollout', rolloutOf(fleet)),
      ...(plan ?? []),
    ];
    setCurrentDetails([getCurrentDetails(), ...lines].join('\n'));
  };
  show(fleet);
}

export function show(fleet: Fleet): void {
  fleet.context.progress.set({ ...doing(fleet), ...tally(fleet) });
}

export function showResult(fleet: Fleet, result: Result<'runFleet'>): Result<'runFleet'> {
  const { outcome, failed, skipped, haltedBecause } = result;
  const warned = fleet.scoreboard.warned.length;
  const shortfall = [
    failed > 0 && `${failed} ${outcome === 'planned' ? 'refused' : 'failed'}`,
    skipped > 0 && `${skipped} skipped`,
    warned > 0 && `a warning from ${warned}`,
  ];
  const counts = `${shortfall.filter(Boolean).join(' and ')} of ${fleet.scoreboard.progress.total}`;
  const summary = [shortfall.some(Boolean) ? `${outcome}, with ${counts}` : outcome, haltedBecause, result.warning]
    .filter(Boolean)
    .join('. ');
  fleet.context.progress.end(outcome, {
    phase: 'done',
    activity: undefined,
    summary,
    ...tally(fleet),
    nextWindowAt: undefined,
  });
  return result;
}

function tally(fleet: Fleet): Partial<Status> {
  const { scoreboard, groups, state, calendar } = fleet;
  const { errorType, errorMessage } = scoreboard.failures[0] ?? {};
  const inLine = fleet.line.map(({ member }) => member);
  const progress = withoutWaiters(scoreboard.progress, inLine);
  const { decision, approval, ignored } = state.steering;
  const shownGroups = [...groups].slice(0, MAX_GROUPS).map(([name, indexes]) => ({
    name,
    ...withoutWaiters(
      scoreboard.progressAmong(indexes),
      inLine.filter(({ group = '' }) => group === name),
    ),
  }));
  return {
    fleet: progress,
    groups: groups.size > 0 ? shownGroups : undefined,
    runningLongest: runningLongest(fleet).map(({ member }) => nameOf(member)),
    blockedBy: blockersOf(fleet.waiters),
    planId: state.plan.id,
    ...(state.settings.requireApproval && { decision, approval, notCounted: decision ? undefined : ignored }),
    nextWindowAt: calendar.nextWindowAt,
    errorCount: progress.failed,
    errorType: isFailureType(errorType) ? errorType : errorMessage ? 'OperationFailed' : undefined,
    errorMessage,
  };
}

/** A member that is in line has a workflow, but to a reader it has not begun. */
function withoutWaiters(progress: FleetProgress, inLine: unknown[]): FleetProgress {
  return { ...progress, running: progress.running - inLine.length };
}

function doing(fleet: Fleet): Pick<Status, 'phase' | 'activity'> {
  const { context, state, haltedBecause, rejected, calendar, scoreboard, waiters, children } = fleet;
  const { stage, steering, settings } = state;
  if (context.cancelled || rejected)
    return { phase: 'cleaning-up', activity: 'Waiting for running operations to clean up' };
  if (stage === 'awaiting-approval') {
    return {
      phase: stage,
      activity: ['Waiting for the signal approve or reject', steering.ignored].filter(Boolean).join('; '),
    };
  }
  if (haltedBecause) return { phase: 'halting', activity: `${haltedBecause}; letting running operations end` };
  if (steering.paused) return { phase: 'paused', activity: 'Starting nothing until the signal resume' };
  if (stage === 'running' && calendar.nextWindowAt && scoreboard.waiting > 0) {
    return { phase: 'outside-window', activity: `Starting nothing until the window opens at ${calendar.changes}` };
  }
  const what = stage === 'planning' ? 'dry runs' : 'operations';
  const cooledAt = Math.min(...(state.rollout.cooling ?? []).map(({ until = Infinity }) => until));
  const clauses = [
    children.size > waiters.length && `Running ${what}, at most ${settings.concurrency} at a time`,
    ...waitClauses(waiters),
    scoreboard.waiting > 0 && cooledAt < Infinity && `A cooldown lasts until ${utc(cooledAt)}`,
  ];
  const phase = (children.size === waiters.length && heldPhaseOf(waiters)) || stage;
  return { phase, activity: clauses.filter(Boolean).join('. ') || `Starting ${what}` };
}

function runningLongest({ children, line }: Fleet): Child[] {
  const inLine = new Set(line.map(({ member }) => member));
  return [...children.values()].filter(({ member }) => !inLine.has(member)).slice(0, MAX_SHOWN);
}

function decisionLines({ state: { settings, steering } }: Fleet): string[] {
  if (!settings.requireApproval || !steering.approval) return [];
  const { by, at, comment } = steering.approval;
  const said = `${by ?? 'no name given'}, at ${at}${comment ? `: ${comment}` : ''}`;
  return [`- **${steering.decision === 'approved' ? 'Approved' : 'Rejected'} by:** ${inert(said)}`];
}

function progressSection(fleet: Fleet): string[] {
  const { scoreboard, state } = fleet;
  const { phase, groups = [], fleet: counts = scoreboard.progress } = fleet.context.progress.status;
  if (state.stage === 'awaiting-approval' || (state.stage === 'planning' && phase === 'done')) return [];
  const hasEnded = phase === 'done' || phase === 'cancelled';
  const failures = scoreboard.failures.slice(0, MAX_SHOWN);
  return [
    '',
    `${countsOf(counts)}.`,
    '',
    ...(hasEnded ? unfinishedLines(fleet) : []),
    ...section(
      'First failures',
      failures.map((entry) => `${linkTo(fleet, entry)} ${inert(entry.errorMessage ?? '', 1000)}`),
    ),
    ...section(
      'First warnings',
      scoreboard.warned.slice(0, MAX_SHOWN).map((entry) => `${linkTo(fleet, entry)} ${inert(entry.warning ?? '')}`),
    ),
    ...section(
      'Waiting',
      fleet.waiters
        .slice(0, MAX_SHOWN)
        .map(
          ({ member, runId, wait }) =>
            `${linkTo(fleet, { ...member, name: wait.name ?? member.name, runId })} ${inert(waitWords(wait))}`,
        ),
    ),
    ...section(
      'Running longest',
      runningLongest(fleet).map(
        ({ member, runId }) => `${linkTo(fleet, { ...member, runId })} ${inert(titleOf(member))}`,
      ),
    ),
    ...section(
      'Groups',
      groups.map((group) => `${inert(group.name || 'no group')}: ${countsOf(group)}`),
    ),
  ];
}

/**
 * By name, and then as the result would give them, since a cancelled fleet has no result. Only a started member's own
 * workflow knows what it has done, so which of them `continue` takes is for that command to say.
 */
function unfinishedLines(fleet: Fleet): string[] {
  const { members } = standingsOf(fleet);
  const named = Object.entries(UNFINISHED_HEADINGS).flatMap(([wanted, heading]) => {
    const names = members.filter(({ standing }) => standing === wanted).map(nameOf);
    return names.length > 0 ? [`${heading}: ${inert(firstOf(names, MAX_UNFINISHED).join(', '), 5000)}`, ''] : [];
  });
  const unfinished = unfinishedIds(fleet) ?? fleet.scoreboard.unfinished;
  return unfinished.length > 0 ? [...named, `Unfinished: ${inert(JSON.stringify(unfinished), 20_000)}`] : [];
}

function countsOf({ total, succeeded, failed, skipped, running }: FleetProgress): string {
  const waiting = total - succeeded - failed - skipped - running;
  const rest = Object.entries({ failed, skipped, running, waiting }).map(([word, count]) => `**${count}** ${word}`);
  return `**${succeeded}** of ${total} succeeded, ${rest.join(', ')}`;
}

function planSection(fleet: Fleet): string[] {
  const { plan } = fleet.state;
  const { total } = fleet.scoreboard.progress;
  if (plan.lines.length === 0) return [];
  const { downtime, dataLoss, refused } = plan.totals;
  return [
    '',
    `#### Plan${plan.id ? ` ${inert(plan.id)}` : ''}`,
    '',
    `Operations: **${total}**. With downtime: **${downtime}**. With data loss: **${dataLoss}**. Refused as things stand: **${refused}**.`,
    ...(plan.needsApproval ? ['', 'Some members need the approval of someone other than the one who asked.'] : []),
    ...(plan.at ? ['', `Planned at ${plan.at}.`] : []),
    ...listed('Freezes when it was planned', freezeSentences(fleet.state.freezes)),
    ...listed('Warning', plan.warning ? [plan.warning] : []),
    ...listed('Filter', filterOf(fleet) ?? []),
    ...listed('Options', optionsOf(fleet)),
    ...listed('Hooks', hooksOf(fleet)),
    ...listed('Steps', stepsOf(plan, total)),
  ];
}

/** The member's name, as a link if it has a run. The IDs in the address can hold nothing that markdown reads. */
function linkTo(fleet: Fleet, member: Entry): string {
  // The UI ends a link's text at a bracket, even inside a code span.
  const name = inert(nameOf(member).replace(/[[\]\\]/g, '_'));
  if (!member.runId) return name;
  const [namespace, workflowId] = [workflowInfo().namespace, fleet.childId(member)].map((text) =>
    encodeURIComponent(text).replace(/[()*!'~]/g, (character) => `%${character.charCodeAt(0).toString(16)}`),
  );
  return `[${name}](/namespaces/${namespace}/workflows/${workflowId}/${member.runId}/timeline)`;
}

function listed(heading: string, texts: string[]): string[] {
  return section(
    heading,
    texts.map((text) => inert(text, 1500)),
  );
}

function section(heading: string, items: string[]): string[] {
  return items.length > 0 ? ['', `#### ${heading}`, '', ...items.map((item) => `- ${item}`)] : [];
}
