import { z } from 'zod';
import { formatDuration, SECOND } from '../contract/duration';
import { bareId, isUuid } from '../contract/ids';
import type { Change, Ending } from './follow';
import { aligned, harmless, styled } from './terminal';

/** One line of `rackhand ls --json`. */
export interface Entry {
  workflowId: string;
  workflow: string;
  cloud?: string;
  /** The name where it is known, and otherwise the ID. */
  target?: string;
  /** Every ID and name that it is known to concern. */
  resources: string[];
  phase: string;
  attention: boolean;
  cause?: string;
  /** What to do about something that is left, in words. */
  mend?: string;
  /** The job that puts back a machine that is left out. */
  job?: object;
  /** The command by which such a machine stays out, and no longer counts. */
  release?: string;
  startTime: Date;
  closeTime?: Date;
}

export type Condition = Pick<Entry, 'phase' | 'attention' | 'cause'> & {
  name?: string;
  isUnhealthy?: boolean;
  /** It ended half-way through its work on a machine. To put the machine back does not finish that work. */
  isHalfDone?: boolean;
};

/** A workflow that completes with one of these still needs a person. */
export const OUTCOMES_FOR_A_PERSON = ['halted', 'abandoned'];

// An input may be anything that a caller sent, and a result may come from another version.
const text = z.string().optional().catch(undefined);
const ids = { cloud: text, serverId: text, hostId: text, volumeId: text, toServerId: text, name: text };
const inputSchema = z
  .object({
    ...ids,
    dryRun: z.unknown().optional(),
    onlyIf: text,
    run: z.array(z.string().trim()).optional().catch(undefined),
    host: z.object({ name: text }).optional().catch(undefined),
    operations: z
      .array(z.object({ input: z.object(ids) }))
      .optional()
      .catch(undefined),
    select: z
      .object({ cloud: text, kind: text, name: text, zone: text, tags: z.array(z.string()).optional() })
      .optional()
      .catch(undefined),
  })
  .catch({});
const resultSchema = z
  .object({
    outcome: text,
    name: text,
    warning: text,
    unhealthy: text,
    halfDone: z.boolean().optional(),
    haltedBecause: text,
    failed: z.number().optional(),
  })
  .catch({});

export function isDryRun(input: unknown): boolean {
  return inputSchema.parse(input).dryRun === true;
}

export function workOf(input: unknown): { run?: string[]; onlyIf?: string } {
  return inputSchema.parse(input);
}

/** What a workflow is about, from its input and whatever names are known besides. */
export function subjectOf(raw: unknown, known: string[]): Pick<Entry, 'cloud' | 'target' | 'resources'> {
  const { host, operations, select, ...input } = inputSchema.parse(raw);
  const all = [{ ...input, name: input.name ?? host?.name }, ...(operations ?? []).map((member) => member.input)];
  const given = all.flatMap((each) => [each.serverId, each.hostId, each.name, each.volumeId, each.toServerId]);
  const resources = [...new Set([...known, ...given.filter((id) => id !== undefined)])];
  const cloud = [...new Set([select, ...all].flatMap((each) => each?.cloud ?? []))].join(', ') || undefined;
  const filters = select && [`${select.kind}s`, select.name, ...(select.tags ?? []), select.zone].filter(Boolean);
  const fleet = filters?.join(' ') ?? (operations && `fleet of ${operations.length}`);
  return { cloud, resources, target: fleet ?? resources.find((id) => !isUuid(bareId(id))) ?? resources[0] };
}

export function conditionWhileRunning(change: Change): Condition {
  if (change.event === 'notice') return { phase: 'unknown', attention: true, cause: change.message };
  const { phase, name, activity, errorType, errorMessage, lastCallError, fleet, needsPerson = false } = change.status;
  const failure = phase === 'backing-off' && errorMessage ? `${errorType}: ${errorMessage}` : undefined;
  const isHeld = ['waiting-for-room', 'frozen', 'outside-window'].includes(phase);
  const tally =
    fleet && phase !== 'awaiting-approval'
      ? `${fleet.succeeded} of ${fleet.total} done, ${fleet.failed} failed${isHeld && activity ? `; ${activity}` : ''}`
      : undefined;
  return {
    phase,
    name,
    attention:
      ['awaiting-approval', 'backing-off', 'halting'].includes(phase) || needsPerson || lastCallError !== undefined,
    cause: lastCallError ? `Calls are failing: ${lastCallError}` : (failure ?? tally ?? activity),
  };
}

export function conditionOnceClosed(ending: Ending): Condition {
  if (ending.event === 'failed') {
    const { name, unhealthy, halfDone } = resultSchema.parse(ending.details);
    const cause = `${ending.type}: ${ending.message}`;
    return {
      phase: 'failed',
      name,
      attention: true,
      cause,
      isUnhealthy: unhealthy !== undefined,
      isHalfDone: halfDone,
    };
  }
  if (ending.event !== 'completed') return { phase: ending.event, attention: true, cause: ending.message };
  const { outcome = 'done', name, warning, haltedBecause, failed = 0 } = resultSchema.parse(ending.result);
  const cause = haltedBecause ?? (failed > 0 ? `${failed} of its operations failed` : warning);
  return { phase: outcome, name, attention: OUTCOMES_FOR_A_PERSON.includes(outcome) || failed > 0, cause };
}

export function entryLines(entries: Entry[], now: number): string[] {
  const rows = entries.map(({ attention, target = '-', cloud = '-', workflow, phase, startTime, workflowId }) => {
    const age = formatDuration(Math.max(SECOND, now - startTime.getTime()));
    return [attention ? '!' : ' ', ...[target, cloud, workflow, phase, age, workflowId].map(harmless)];
  });
  const [heading = '', ...lines] = aligned([[' ', 'TARGET', 'CLOUD', 'WORKFLOW', 'PHASE', 'AGE', 'ID'], ...rows]);
  const needy = entries.filter(({ attention }) => attention).length;
  const running = entries.filter(({ closeTime }) => !closeTime).length;
  return [
    styled('bold', heading),
    ...entries.flatMap(({ attention, cause, mend, release }, index) => [
      attention ? styled('yellow', lines[index] ?? '') : (lines[index] ?? ''),
      ...[cause, mend, release && `To leave it so: ${release}`].flatMap((line) =>
        line ? styled('dim', `     ${harmless(line)}`) : [],
      ),
    ]),
    '',
    `${running} running. ${needy} ${needy === 1 ? 'needs' : 'need'} a person (!).`,
  ];
}
