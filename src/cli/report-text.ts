import type { Effect } from '../contract/effects';
import type { FleetPlan, PlannedMember } from '../contract/fleet';
import type { Action, RecordedEnding, RecordedOperation, Report } from '../contract/report';
import { counted, oneLine, withControlsEscaped } from '../contract/text';
import { describeEffect } from '../model/effects';
import { askedOf } from './plan-text';

const verbs: Record<Action['action'], string> = {
  start: 'Asked',
  approve: 'Approved',
  reject: 'Rejected',
  pause: 'Paused',
  resume: 'Resumed',
  cancel: 'Cancelled',
  terminate: 'Terminated',
};

/** The report as Markdown. */
export function reportLines(report: Report): string[] {
  const { workflowId, workflow, namespace, madeAt, parent, gaps, input, actions, plan, operations } = report;
  const tally = new Map<string, number>();
  for (const { outcome } of operations) tally.set(outcome, (tally.get(outcome) ?? 0) + 1);
  const counts = [...tally].map(([outcome, count]) => `${count} ${text(outcome)}`).join(', ');
  const isFleet = workflow === 'runFleet';
  const asked = new Map(plan?.members.map((member) => [member.index, askedOf(member)]));
  const blocks = [
    [`# Report on ${text(workflowId)}`],
    gaps.length > 0 ? ['**This record is not whole.**', '', ...gaps.map((gap) => `- ${text(gap)}`)] : [],
    [
      `- Workflow: ${text(workflow)} in namespace ${text(namespace)}${parent ? `, started by ${text(parent)}` : ''}`,
      `- ${report.endedAt ? `Ended at ${report.endedAt}` : 'So far'}: ${endingOf(report)}`,
      ...(isFleet ? [`- ${counted(operations.length, 'member')}${counts && `: ${counts}`}`] : []),
      `- This report was made at ${madeAt}. All times are UTC.`,
    ],
    ['## Who did what'],
    table(['When', 'What', 'Who', "Temporal's client", 'Why'], actions.map(actionRow)),
    ['## The job'],
    input ? jobLines(input) : ['It is no longer known.'],
    ['## The plan'],
    ...(plan ? planBlocks(plan) : [planlessLines(report)]),
    ['## What happened'],
    table(
      ['#', 'Name', 'ID', 'Operation', 'Started', 'Ended', 'Ending', 'Effects begun'],
      operations.map((each) => operationRow(each, isFleet, asked.get(each.index))),
    ),
  ];
  return blocks.filter(({ length }) => length > 0).flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}

/** Somebody else's text as a code span, in which no renderer finds a link, a tag, a mention or the end of a cell. */
function text(given: string | undefined): string {
  const line = oneLine(given ?? '', Infinity);
  const longest = Math.max(0, ...(line.match(/`+/g) ?? []).map(({ length }) => length));
  const [fence, padding] = ['`'.repeat(longest + 1), longest > 0 ? ' ' : ''];
  // Renderers disagree on an escaped bar that follows a backslash.
  return line && `${fence}${padding}${line.replaceAll('|', '¦')}${padding}${fence}`;
}

function table(head: string[], rows: string[][]): string[] {
  if (rows.length === 0) return ['Nothing is on record.'];
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
}

/** No line of JSON can begin with a fence. */
function jobLines(input: object): string[] {
  return ['```json', ...withControlsEscaped(JSON.stringify(input, undefined, 2)).split('\n'), '```'];
}

function actionRow({ at = '', action, planId, by, identity, comment }: Action): string[] {
  const what = `${verbs[action]}${planId ? ` plan ${text(planId)}` : ''}`;
  return [at, what, text(by) || 'Not given', text(identity), text(comment)];
}

function planBlocks({ planId, plannedAt, filter = [], hooks, rollout, warning, members }: FleetPlan): string[][] {
  const facts = [
    `Plan ${text(planId)}${plannedAt ? `, made at ${plannedAt}` : ''}`,
    ...filter.map((each) => `Selects ${text(each)}`),
    ...hooks.map((each) => `Hook ${text(each)}`),
    ...[...rollout, ...(warning ? [warning] : [])].map(text),
  ];
  const head = ['#', 'Name', 'ID', 'Cloud', 'Group', 'Operation', 'Planned'];
  return [facts.map((fact) => `- ${fact}`), table(head, members.map(plannedRow))];
}

function plannedRow(member: PlannedMember): string[] {
  const { index, name, id, cloud, group, effects, refusal, skipped, warning } = member;
  const planned = refusal ? `Refused: ${text(refusal)}` : skipped ? 'Skipped' : effectsOf(effects) || 'No effect';
  return [String(index), ...[name, id, cloud, group, askedOf(member)].map(text), `${planned} ${text(warning)}`.trim()];
}

function planlessLines({ workflow, input, parent }: Report): string[] {
  if (workflow === 'runFleet') return ['No plan is on record for this fleet.'];
  const approved = input?.approvedEffects;
  // An input that was refused may hold anything.
  const isEffect = (effect: Partial<Effect> | null): boolean => typeof effect?.id === 'string';
  if (!Array.isArray(approved) || !approved.every(isEffect))
    return [parent ? `Any plan is in the report on ${text(parent)}.` : 'It was not held to a plan.'];
  const effects = (approved as Effect[]).map((effect) => `- ${text(describeEffect(effect))}`);
  return effects.length > 0 ? ['It was held to these effects:', '', ...effects] : ['It was held to having no effect.'];
}

function operationRow(operation: RecordedOperation, isMember: boolean, asked = operation.workflow): string[] {
  const { index, name, id, startedAt = '', endedAt = '', outcome, effects = [], actions = [] } = operation;
  const stops = actions.map(
    ({ action, by, identity, comment }) => `${verbs[action]} by ${text(by ?? identity) || 'somebody'} ${text(comment)}`,
  );
  const ending = [isMember ? endingOf(operation) : text(outcome), ...stops].map((each) => each.trim()).join('. ');
  const done =
    outcome === 'planned' ? `Nothing; a dry run of: ${effectsOf(effects) || 'no effect'}` : effectsOf(effects);
  return [String(index), ...[name, id, asked].map(text), startedAt, endedAt, ending, done];
}

function endingOf({ outcome, errorType, message, unhealthy }: RecordedEnding): string {
  const words = `${text(outcome)}${errorType ? ` as ${text(errorType)}` : ''}${message ? `: ${text(message)}` : ''}`;
  return unhealthy ? `${words}. Unhealthy: ${text(unhealthy)}` : words;
}

function effectsOf(effects: Effect[]): string {
  return effects.map((effect) => text(describeEffect(effect))).join(', ');
}
