import { formatDuration } from '../contract/duration';
import type { Effect } from '../contract/effects';
import { duration } from '../contract/fields';
import type { FleetPlan, PlannedMember } from '../contract/fleet';
import { bareId } from '../contract/ids';
import type { OperationName } from '../contract/inputs';
import type { Result } from '../contract/results';
import { counted } from '../contract/text';
import { costsOf, losesData } from '../model/effects';
import { aligned, harmless, type Style, styled } from './terminal';

/** The fields of an input that a plan puts into words. */
export interface Request {
  cloud?: string;
  serverId?: string;
  volumeId?: string;
  hostId?: string;
  toServerId?: string;
  name?: string;
  power?: string;
  image?: string;
  hold?: string | number;
  hooks?: unknown[];
  reason?: string;
  requestedBy?: string;
  operations?: { input: Request }[];
  each?: { input?: Request };
}

interface Row {
  cells: string[];
  style?: Style;
  notes?: string[];
}

const actions: Record<OperationName, (input: Request) => string> = {
  terminateServer: ({ hold }) => (hold ? `stop, terminate after ${formatDuration(duration.parse(hold))}` : 'terminate'),
  attachVolume: ({ volumeId = '' }) => `attach volume ${volumeId}`,
  detachVolume: ({ volumeId = '' }) => `detach volume ${volumeId}`,
  moveVolume: ({ toServerId }) => `move to server ${toServerId}`,
  deleteVolume: () => 'delete volume',
  setPower: ({ power }) => (power === 'reboot' ? power : `power ${power}`),
  registerHost: () => 'register',
  inspectHost: () => 'inspect',
  provisionHost: ({ image }) => `provision with ${image}`,
  deprovisionHost: () => 'deprovision',
};

/** One operation's dry run, for a terminal. */
export function operationPlanLines(workflow: OperationName, input: Request, result: Result<OperationName>): string[] {
  const { cloud, name = input.name, effects = [], steps = [], warning, needsApproval } = result;
  const { serverId, hostId, volumeId } = result as Request;
  const id = (workflow === 'moveVolume' ? undefined : serverId) ?? hostId ?? volumeId;
  const rows = rowsOf({ index: 0, workflow, cloud, id, name, effects, needsApproval }, input);
  const { downtime, dataLoss } = costsOf(effects);
  return paragraphs(
    attribution(input),
    [styled('bold', harmless(`Cloud ${cloud}`)), ...tableOf(rows).flat()],
    section('Steps', steps),
    warning ? [styled('yellow', `Warning: ${harmless(warning)}`)] : [],
    totalLines(effects, 1, { downtime: Number(downtime), dataLoss: Number(dataLoss), refused: 0 }),
  );
}

/** A fleet's plan, for a terminal. The input only adds words, and may be unknown. */
export function fleetPlanLines(plan: FleetPlan, input: Request = {}): string[] {
  const { members, total, totals } = plan;
  const numbered = members.some(({ after }) => after !== undefined);
  const rows = members.map((member) => {
    const own = input.each ? (input.each.input ?? {}) : input.operations?.[member.index]?.input;
    return rowsOf(member, own, numbered);
  });
  const lines = tableOf(rows.flat());
  const groups = new Map<string, string[]>();
  for (const [place, { cloud, group }] of members.entries()) {
    const heading = `Cloud ${cloud}${group ? `, group ${group}` : ''}`;
    if (!groups.has(heading)) groups.set(heading, []);
    groups.get(heading)?.push(...lines.splice(0, rows[place]?.length).flat());
  }
  const hidden = total - members.length;
  const effects = members.flatMap((member) => member.effects);
  return paragraphs(
    attribution(plan),
    ...[...groups].map(([heading, own]) => [styled('bold', harmless(heading)), ...own]),
    hidden > 0 ? [`And ${hidden} more, none graver than these.`] : [],
    total === 0 ? ['Nothing matches.'] : [],
    section('Hooks', plan.hooks),
    section('Rollout', plan.rollout),
    totalLines(effects, total, totals, { planId: plan.planId, isCut: hidden > 0 }),
  );
}

/** A row for the member, and one below it for each other resource that it affects. */
function rowsOf(member: PlannedMember, input: Request | undefined, numbered = false): Row[] {
  const { index, workflow, id = '', name, effects, refusal, after, needsApproval, steps = [] } = member;
  const isOwn = (effect: Effect): boolean => bareId(effect.id) === bareId(id);
  const action = (input && actions[workflow as OperationName]?.(input)) ?? workflow;
  const label = `${name || id || '(a host yet to be chosen)'}${numbered ? ` #${index}` : ''}`;
  const what = after === undefined ? action : `${action}, after #${after}`;
  const notes = [
    ...(refusal ? [refusal] : []),
    ...(needsApproval ? ['Protected unless a second person approves.'] : []),
    // A listed member's dry run says what its hooks would evict or migrate.
    ...(input?.hooks?.length && steps.length > 1 ? steps : []),
  ];
  const own = refusal ? { mark: '!', cost: 'refused' } : costOf(effects.filter(isOwn));
  const rowOf = (indent: string, { mark, cost, style }: Cost, ...[first, second, last]: string[]): Row => ({
    cells: [`${indent}${mark} ${harmless(first ?? '')}`, ...[second, cost, last].map((text) => harmless(text ?? ''))],
    style,
  });
  return [
    { ...rowOf('  ', own, label, what, name && name !== id ? id : ''), notes },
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
  const costs = effects.map(({ action, kind, tenancy, serverId }) => {
    if (action === 'detach') return `taken from server ${serverId}`;
    if (action === 'stop') return 'downtime';
    if (action === 'wipe') return tenancy ? `DATA LOSS (tenancy ${tenancy})` : 'DATA LOSS';
    return kind === 'host' ? 'record deleted' : 'DATA LOSS';
  });
  const cost = [...new Set(costs)].join(', ');
  if (effects.some(({ action }) => action === 'delete' || action === 'wipe')) return { mark: '-', cost, style: 'red' };
  return cost ? { mark: '~', cost, style: 'yellow' } : { mark: '*', cost };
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
  effects: Effect[],
  total: number,
  { downtime, dataLoss, refused }: FleetPlan['totals'],
  { planId, isCut }: { planId?: string; isCut?: boolean } = {},
): string[] {
  const lost = (kind: Effect['kind']): string[] => {
    const { size } = new Set(effects.filter((effect) => effect.kind === kind && losesData(effect)).map(({ id }) => id));
    return size > 0 ? [counted(size, kind)] : [];
  };
  const losses = Object.entries({ deletes: [...lost('server'), ...lost('volume')], wipes: lost('host') })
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

function section(heading: string, lines: string[]): string[] {
  return lines.length > 0 ? [styled('bold', heading), ...lines.map((line) => `  ${harmless(line)}`)] : [];
}

function paragraphs(...blocks: string[][]): string[] {
  return blocks.filter((block) => block.length > 0).flatMap((block) => [...block, '']);
}
