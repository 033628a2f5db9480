// Which failures no longer need a person, because later work has succeeded.
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { z } from 'zod';
import { ofTypes } from '../activities/attention/cut-short';
import { describeRun } from '../activities/runs';
import { Refusal } from '../contract/failures';
import { inputFor } from '../contract/fleet-input';
import { bareId } from '../contract/ids';
import { firstOf } from '../contract/text';
import { SET_ASIDE_MEMO, type SetAsideMemo } from '../model/stored/set-aside';
import { isOperation, type OperationName, operations } from '../operations';
import { type Aim, aimOf, meets, proofOf } from '../operations/aims';
import { type Parsed, parseInput, type Result } from '../operations/schemas';
import { continuationsOf } from '../sdk/continue';
import { inputOf } from '../sdk/input-of';
import type { SetAside } from '../sdk/remainder';
import { type Ending, endOf } from './follow';
import type { Entry } from './ls-text';
import { attribute, forEachRun } from './workflow-reads';

const MAX_NAMED = 10;
const UNKNOWN_AIM: Aim = { resources: [], ways: [] };

type Run = Omit<WorkflowExecutionInfo, 'raw'>;

export interface Failure {
  run: Run;
  input: unknown;
  ending: Ending;
}

/** What a failure has left to do. Once a fleet has been continued, that is the members that were set aside. */
interface Owed {
  run: Run;
  isContinued: boolean;
  work: { aim: Aim; name?: string }[];
}

/** `setAside` names the members that a fleet's continuations did not run, and that nobody has run since. */
export type Verdict = 'mended' | 'continued' | { setAside: string[] };

// An input may be anything that a caller sent, and a result may come from another version.
const member = z.object({ workflow: z.string(), input: z.looseObject({}).nullish() });
const fleetInput = z.object({
  operations: z.array(member).nullish(),
  select: z.object({ cloud: z.string(), kind: z.enum(['server', 'host', 'volume']) }).nullish(),
  each: member.nullish(),
});
const fleetResult = z.object({
  outcome: z.string(),
  unfinished: z.array(z.tuple([z.int(), z.int()])),
  unfinishedIds: z.array(z.string()).optional(),
});

/** By run ID. A failure that stands as it did has none. */
export async function verdictsOn(client: Client, failures: Failure[]): Promise<Map<string, Verdict>> {
  const owed: Owed[] = [];
  for (const failure of failures) owed.push(await owedBy(client, failure));
  const proofs = await proofsAfter(client, owed);
  const verdicts = new Map<string, Verdict>();
  for (const { run, isContinued, work } of owed) {
    const later = proofs.filter(({ closeTime }) => run.closeTime && closeTime > run.closeTime);
    const open = work.filter(({ aim }) => !later.some(({ proof }) => meets(proof, aim)));
    if (open.length === 0) verdicts.set(run.runId, isContinued ? 'continued' : 'mended');
    else if (isContinued) verdicts.set(run.runId, { setAside: open.map(({ name }) => name ?? 'another') });
  }
  return verdicts;
}

/** Without the members whose goal a later run has reached. */
export async function stillUnfinished(client: Client, members: SetAside[]): Promise<SetAside[]> {
  const failures: Failure[] = [];
  for (const { workflowId } of members) {
    const run = await describeRun(client, workflowId);
    if (!run?.closeTime) continue;
    const ending = await endOf(client.workflow.getHandle(workflowId, run.runId, { followRuns: false }));
    failures.push({ run, input: await inputOf(client, workflowId, run.runId), ending });
  }
  const verdicts = await verdictsOn(client, failures);
  const mended = new Set(failures.flatMap(({ run }) => (verdicts.has(run.runId) ? run.workflowId : [])));
  return members.filter(({ workflowId }) => !mended.has(workflowId));
}

export function withVerdict(entry: Entry, verdict: Verdict | undefined): Entry {
  if (!verdict) return entry;
  const { cause = '' } = entry;
  if (typeof verdict === 'string')
    return { ...entry, attention: false, mend: undefined, cause: `Since ${verdict}. ${cause}`.trim() };
  const names = firstOf(verdict.setAside, MAX_NAMED).join(', ');
  return { ...entry, mend: `It was continued without these, which need a job of their own: ${names}` };
}

async function owedBy(client: Client, { run, input, ending }: Failure): Promise<Owed> {
  const setAside = run.type === 'runFleet' ? await setAsideSince(client, run, input) : undefined;
  return { run, isContinued: !!setAside, work: setAside ?? aimsOf(run.type, input, ending).map((aim) => ({ aim })) };
}

/** Those of an operation, or of a fleet's unfinished members. Never empty. */
export function aimsOf(workflow: string, input: unknown, ending: Ending): Aim[] {
  if (workflow !== 'runFleet') return [aimIfValid(workflow, input)];
  const { unfinished = [], unfinishedIds } = resultOf(ending) ?? {};
  const indexes = unfinished.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, n) => first + n));
  const aims = (unfinishedIds ?? indexes).map(aimsOfMembers(input));
  return aims.length > 0 ? aims : [UNKNOWN_AIM];
}

function aimsOfMembers(fleet: unknown): (key: string | number) => Aim {
  const { operations: listed, select, each } = fleetInput.safeParse(fleet).data ?? {};
  return (key) => {
    if (select && each) return aimIfValid(each.workflow, inputFor(select, each.input ?? {}, String(key)));
    const { workflow = '', input } = listed?.[Number(key)] ?? {};
    return aimIfValid(workflow, input);
  };
}

function aimIfValid(workflow: string, given: unknown): Aim {
  if (!isOperation(workflow)) return UNKNOWN_AIM;
  const input = parsedIfValid(workflow, given);
  return input ? aimOf(workflow, input) : UNKNOWN_AIM;
}

function parsedIfValid(workflow: OperationName, given: unknown): Parsed<OperationName> | undefined {
  try {
    return parseInput(workflow, given);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

function resultOf(ending: Ending): z.output<typeof fleetResult> | undefined {
  return fleetResult.safeParse(ending.event === 'completed' && ending.result).data;
}

/** Undefined until a continuation has run to its end, or has halted in its turn. That one speaks for its own members. */
async function setAsideSince(
  client: Client,
  fleet: Pick<WorkflowExecutionInfo, 'workflowId' | 'runId'>,
  input: unknown,
): Promise<Owed['work'] | undefined> {
  const latest = (await continuationsOf(client, fleet)).runs.at(-1);
  if (!latest) return undefined;
  const { workflowId, runId, status, memo } = latest;
  const { count = 0, members = [] } = (memo?.[SET_ASIDE_MEMO] as SetAsideMemo | undefined) ?? {};
  const aimOfMember = aimsOfMembers(input);
  const work: Owed['work'] = members.map(({ key, name }) => ({ aim: aimOfMember(key), name }));
  while (work.length < count) work.push({ aim: UNKNOWN_AIM });
  if (status.name === 'CANCELLED') {
    const more = await setAsideSince(client, latest, await inputOf(client, workflowId, runId));
    return more && [...work, ...more];
  }
  if (status.name !== 'COMPLETED') return undefined;
  const result = resultOf(await endOf(client.workflow.getHandle(workflowId, runId)));
  return result?.outcome === 'rejected' ? undefined : work;
}

async function proofsAfter(client: Client, owed: Owed[]): Promise<{ proof: Set<string>; closeTime: Date }[]> {
  const wanted = new Set(owed.flatMap(({ work }) => work.flatMap(({ aim }) => aim.resources)));
  if (wanted.size === 0) return [];
  const since = new Date(owed.reduce((first, { run }) => Math.min(first, Number(run.closeTime)), Infinity));
  const proofs: { proof: Set<string>; closeTime: Date }[] = [];
  const query = `${ofTypes(...Object.keys(operations))} AND ExecutionStatus = "Completed" AND CloseTime >= "${since.toISOString()}"`;
  await forEachRun(client, query, async (run) => {
    const { workflowId, runId, type, closeTime = since } = run;
    const indexed = attribute(run, 'RackhandResource').map((id) => bareId(String(id)));
    if (!isOperation(type) || (indexed.length > 0 && !indexed.some((id) => wanted.has(id)))) return;
    const ending = await endOf(client.workflow.getHandle(workflowId, runId, { followRuns: false }));
    const input = parsedIfValid(type, await inputOf(client, workflowId, runId));
    if (input && ending.event === 'completed')
      proofs.push({ proof: proofOf(type, input, ending.result as Result<OperationName>), closeTime });
  });
  return proofs;
}
