import { formatDuration, SECOND } from '../contract/duration';
import type { Effect } from '../contract/effects';
import type { FleetPlan, PlannedMember } from '../contract/fleet';
import { bareId } from '../contract/ids';
import { counted } from '../contract/text';
import { costsOf, losesData } from '../model/effects';
import { freezeSentences } from '../model/freeze';
import { fieldWords } from '../model/input-words';
import { type AnyOperation, isOperation, type OperationName, operationNamed } from '../operations';
import { nameOf } from '../operations/fleet/members';
import type { Result } from '../operations/schemas';
import { aligned, harmless, type Style, styled } from './terminal';

/** The fields that any input or result may have. */
interface Request {
  serverId?: string;
  volumeId?: string;
  hostId?: string;
  hooks?: unknown[];
  reason?: string;
  requestedBy?: string;
}

interface Row {
  cells: string[];
  style?: Style;
  notes?: string[];
}

/** A newer worker may plan an operation that this command does not know. */
function wordsFor(workflow: string): AnyOperation['words'] | undefined {
  return isOperation(workflow) ? operationNamed(workflow).words : undefined;
}

/** One operation's dry run, for a terminal. */
export function operationPlanLines(workflow: OperationName, input: Request, result: Result<OperationName>): string[] {
  const target = operationNamed(workflow).target(input);
  const {
    cloud,
    name = target.isNew ? target.id : undefined,
    effects = [],
    steps = [],
    warning,
    needsApproval,
  } = result;
  const id = (result as Request)[`${target.kind}Id`];
  const member = {
    index: 0,
    workflow,
    cloud,
    id,
    name,
    input: { ...input, dryRun: undefined },
    effects,
    needsApproval,
  };
  const { downtime, dataLoss } = costsOf(effects);
  return paragraphs(
    attribution(input),
    [styled('bold', harmless(`Cloud ${cloud}`)), ...tableOf(rowsOf(member)).flat()],
    section('Steps', steps),
    warningLines(warning),
    totalLines([member], 1, { downtime: Number(downtime), dataLoss: Number(dataLoss), refused: 0 }),
  );
}

/** A fleet's plan, for a terminal. */
export function fleetPlanLines(plan: FleetPlan, now = Date.now()): string[] {
  const { total, totals, plannedAt } = plan;
  const isOrdered = plan.members.some(({ after }) => after !== undefined);
  const loses = ({ effects }: PlannedMember): number => Number(effects.some(losesData));
  // Members that build on each other are read in their order.
  const members = isOrdered ? plan.members : plan.members.toSorted((a, b) => loses(b) - loses(a));
  const byIndex = new Map(members.map((member) => [member.index, member]));
  const rows = members.map((member) => rowsOf(member, byIndex.get(member.after ?? -1)));
  const lines = tableOf(rows.flat());
  const groups = new Map<string, string[]>();
  for (const [place, { cloud, group }] of members.entries()) {
    const heading = `Cloud ${cloud}${group ? `, group ${group}` : ''}`;
    if (!groups.has(heading)) groups.set(heading, []);
    groups.get(heading)?.push(...lines.splice(0, rows[place]?.length).flat());
  }
  const hidden = total - members.length;
  const age = plannedAt && formatDuration(Math.max(now - Date.parse(plannedAt), SECOND));
  return paragraphs(
    attribution(plan),
    section('Filter', plan.filter ?? []),
    ...[...groups].map(([heading, own]) => [styled('bold', harmless(heading)), ...own]),
    hidden > 0 ? [`And ${hidden} more, none graver than these.`] : [],
    total === 0 ? ['Nothing matches.'] : [],
    section('Hooks', plan.hooks),
    section('Rollout', plan.rollout),
    section('Freezes when it was planned', freezeSentences(plan.freezes)),
    warningLines(plan.warning),
    age ? [`Planned ${age} ago.`] : [],
    totalLines(members, total, totals, { planId: plan.planId, isCut: hidden > 0 }),
  );
}

/** What the member is asked to do, such as `reboot`. */
export function askedOf({ workflow, input }: PlannedMember): string {
  return (input && wordsFor(workflow)?.action(input)) ?? workflow;
}

function actionOf(member: PlannedMember): string {
  return member.skipped ? 'skipped' : askedOf(member);
}

/** A row for the member, and one below it for each other resource that it affects. */
function rowsOf(member: PlannedMember, leader?: PlannedMember): Row[] {
  const { workflow, id = '', name, effects, refusal, after, needsApproval, steps = [] } = member;
  const { warning, keptVolumeIds = [] } = member;
  const input: Request | undefined = member.input;
  const words = wordsFor(workflow);
  const options = fieldWords(input ?? {}, words?.shows);
  const isOwn = (effect: Effect): boolean => bareId(effect.id) === bareId(id);
  const follows = leader ? `${actionOf(leader)} (${nameOf(leader)})` : 'an earlier operation';
  const what = after === undefined ? actionOf(member) : `${actionOf(member)}, after ${follows}`;
  const isUnneeded = input && 'onlyIf' in input && effects.length === 0 && !refusal && !member.skipped;
  const notes = [
    ...(refusal ? [refusal] : []),
    ...(isUnneeded ? ['Needs nothing: onlyIf said no.'] : []),
    ...(needsApproval ? ['Protected unless a second person approves.'] : []),
    ...(warning ? [`Warning: ${warning}`] : []),
    ...(options.length > 0 ? [`With ${options.join(', ')}`] : []),
    // Its steps say what its hooks would evict or migrate.
    ...((input?.hooks?.length || member.policies) && steps.length > 1
      ? steps
      : keptVolumeIds.map((volume) => steps.find((step) => step.includes(volume)) ?? `Keep volume ${volume}.`)),
  ];
  const own = refusal ? { mark: '!', cost: 'refused' } : costOf(effects.filter(isOwn));
  const rowOf = (indent: string, { mark, cost, style }: Cost, ...[first, second, last]: string[]): Row => ({
    cells: [`${indent}${mark} ${harmless(first ?? '')}`, ...[second, cost, last].map((text) => harmless(text ?? ''))],
    style,
  });
  return [
    { ...rowOf('  ', own, nameOf(member), what, name && name !== id ? id : ''), notes },
    ...effects
      .filter((effect) => !isOwn(effect))
      .map((effect) => {
        const { name, id, action, kind } = effect;
        return rowOf('    ', costOf([effect]), name || id, `${action} ${kind}`, name ? id : '');
      }),
  ];
}

interface Cost {
  mark: string;
  cost: string;
  style?: Style;
}

function costOf(effects: Effect[]): Cost {
  const costs = effects.map(({ action, kind, tenancy, serverId, command }) => {
    if (action === 'run') return `runs ${command}`;
    if (action === 'detach') return `taken from server ${serverId}`;
    if (action === 'stop') return 'downtime';
    if (action === 'wipe') return tenancy ? `DATA LOSS (tenancy ${tenancy})` : 'DATA LOSS';
    return kind === 'host' ? 'record deleted' : 'DATA LOSS';
  });
  const cost = [...new Set(costs)].join(', ');
  if (effects.some(({ action }) => action === 'delete' || action === 'wipe')) return { mark: '-', cost, style: 'red' };
  const mark = effects.every(({ action }) => action === 'detach') ? '>' : '~';
  return cost ? { mark, cost, style: 'yellow' } : { mark: '*', cost };
}

/** The lines of each row. */
function tableOf(rows: Row[]): string[][] {
  const lines = aligned(rows.map(({ cells }) => cells));
  return rows.map(({ style, notes = [] }, index) => {
    const line = lines[index] ?? '';
    return [style ? styled(style, line) : line, ...notes.map((note) => `      ${harmless(note)}`)];
  });
}

function totalLines(
  members: PlannedMember[],
  total: number,
  { downtime, dataLoss, refused }: FleetPlan['totals'],
  { planId, isCut }: { planId?: string; isCut?: boolean } = {},
): string[] {
  const lost = (kind: Effect['kind'], among = members): string[] => {
    const effects = among.flatMap((member) => member.effects);
    const { size } = new Set(effects.filter((effect) => effect.kind === kind && losesData(effect)).map(({ id }) => id));
    return size > 0 ? [counted(size, kind)] : [];
  };
  const skipsErasing = ({ workflow, input = {} }: PlannedMember): boolean =>
    !!wordsFor(workflow)?.skipsErasing?.(input);
  const losses = Object.entries({
    deletes: [...lost('server'), ...lost('volume')],
    wipes: lost(
      'host',
      members.filter((member) => !skipsErasing(member)),
    ),
    'gives up, without erasing the disks,': lost('host', members.filter(skipsErasing)),
  })
    .filter(([, what]) => what.length > 0)
    .map(([verb, what]) => `${verb} ${isCut ? 'at least ' : ''}${what.join(' and ')}`);
  const counts = `${downtime} with downtime, ${dataLoss} with data loss, ${refused} refused`;
  return [
    ...(losses.length > 0 ? [styled('alarm', `DATA LOSS: this plan ${losses.join(', and ')}.`)] : []),
    styled('bold', harmless(`Plan${planId ? ` ${planId}` : ''}: ${counted(total, 'operation')}, ${counts}.`)),
  ];
}

function attribution({ requestedBy, reason }: Pick<Request, 'requestedBy' | 'reason'>): string[] {
  return [requestedBy && `Requested by: ${requestedBy}`, reason && `Reason: ${reason}`].flatMap((line) =>
    line ? harmless(line) : [],
  );
}

function warningLines(warning: string | undefined): string[] {
  return warning ? [styled('yellow', `Warning: ${harmless(warning)}`)] : [];
}

function section(heading: string, lines: string[]): string[] {
  return lines.length > 0 ? [styled('bold', heading), ...lines.map((line) => `  ${harmless(line)}`)] : [];
}

function paragraphs(...blocks: string[][]): string[] {
  return blocks.filter((block) => block.length > 0).flatMap((block) => [...block, '']);
}
