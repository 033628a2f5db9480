import { type Client, type WorkflowExecutionDescription, WorkflowFailedError } from '@temporalio/client';
import { describeRun } from '../activities/runs';
import type { FailureDetails } from '../contract/failures';
import { bareId } from '../contract/ids';
import { statusQuery } from '../contract/messages';
import { cutTo } from '../contract/text';
import { describeEffect, losesData, planChange } from '../model/effects';
import { isUnserved, noWorkerOn } from '../model/pollers';
import { queryRun } from '../model/query';
import { STARTER_ASKS_MEMO } from '../model/stored/confirmation';
import { unpack } from '../model/stored/packed';
import { SET_ASIDE_MEMO, type SetAsideMemo } from '../model/stored/set-aside';
import { type MemberStanding, type Standings, standingsQuery } from '../model/stored/standings';
import { operationNamed } from '../operations';
import type { Input } from '../operations/schemas';
import { endingOf } from './ending';
import { outcomeOf, refusal } from './error';
import { inputOf } from './input-of';
import { ledgerIdOf, leftOutMachines } from './left-out';
import { wholePlan } from './plan';
import { narrowedTo, type Remainder, remainderOf, type SetAside } from './remainder';
import { startOrJoin } from './start';

type Run = WorkflowExecutionDescription;
type FleetInput = Input<'runFleet'>;

const MAX_STEM_BYTES = 150;
const MAX_IN_MEMO = 100;

export interface Continuation {
  /** The fleet whose rest this is: the one that was named, or its latest continuation. */
  of: string;
  /** The job that does the rest. Missing if no member is left to run. */
  input?: FleetInput;
  /** The ID that it must be started with, by which nothing is continued twice. */
  workflowId: string;
  taskQueue: string;
  setAside: SetAside[];
  /** For its memo. */
  notes: Record<string, unknown>;
}

/** The fleets that were started to continue this one, declined ones too, and the ID for the next. */
export async function continuationsOf(
  client: Client,
  { workflowId, runId }: Pick<Run, 'workflowId' | 'runId'>,
): Promise<{ runs: Run[]; nextId: string }> {
  const stem = cutTo(MAX_STEM_BYTES, workflowId.replace(/-continued-\w{8}-\d+$/, ''));
  for (const runs: Run[] = []; ;) {
    const nextId = `${stem}-continued-${runId.slice(-8)}-${runs.length + 1}`;
    const run = await describeRun(client, nextId);
    if (!run) return { runs, nextId };
    runs.push(run);
  }
}

/** Changes nothing. Throws if the fleet cannot be continued now. */
export async function continuationOf(client: Client, fleetId: string): Promise<Continuation> {
  const run = await describeRun(client, fleetId);
  if (!run) throw refusal('NotFound', `Namespace "${client.options.namespace}" has no workflow "${fleetId}".`);
  if (run.type !== 'runFleet') throw refusal('InvalidInput', `${fleetId} is a ${run.type}; only a fleet is continued.`);
  const standings = await standingsOf(client, run);
  const { hasBegun, members } = standings;
  if (!hasBegun) throw refusal('Conflict', `${fleetId} never got past its plan, so run its job again instead.`);

  const { runs, nextId } = await continuationsOf(client, run);
  const latest = runs.at(-1);
  if (latest?.status.name === 'RUNNING')
    throw refusal('Conflict', `${fleetId} is being continued already, by ${latest.workflowId}.`);
  if (latest && (await standingsOf(client, latest)).hasBegun) return continuationOf(client, latest.workflowId);

  const given = (await inputOf(client, fleetId, run.runId)) as FleetInput | undefined;
  if (!given) throw refusal('NotFound', `Temporal no longer has the job of ${fleetId}, so run that again instead.`);
  const job: FleetInput = {
    ...given,
    // "rackhand run" sets this for its own question, whatever the job says.
    requireApproval: given.requireApproval && !run.memo?.[STARTER_ASKS_MEMO],
    reason: given.reason?.trim() || `Continues ${fleetId}`,
  };
  const obstacles = await whatWasBegun(client, standings);
  const remainder = (): Remainder => remainderOf(members, obstacles, !job.select);
  if (remainder().left.length > 0) {
    await requireNoneLeftOut(client, members, await ledgerIdsOf(client, run, job));
    for (const [index, why] of await newLosses(client, run, job, remainder().left)) obstacles.set(index, why);
  }
  const { left, setAside } = remainder();
  // Whoever continues it asks for it, and so cannot be its second person.
  const input = left.length > 0 ? { ...narrowedTo(left, job), requestedBy: undefined } : undefined;
  const notes = { [SET_ASIDE_MEMO]: await memoOf(client, setAside, members, job) };
  return { of: fleetId, input, workflowId: nextId, taskQueue: run.taskQueue, setAside, notes };
}

async function memoOf(
  client: Client,
  setAside: SetAside[],
  members: MemberStanding[],
  { select }: FleetInput,
): Promise<SetAsideMemo> {
  const byIndex = new Map(members.map((member) => [member.index, member]));
  const noted: SetAsideMemo['members'] = [];
  for (const { index, name, workflowId } of setAside) {
    const { id = '', standing } = byIndex.get(index) ?? {};
    const run = standing === 'unstarted' ? undefined : await describeRun(client, workflowId);
    if (run?.status.name !== 'FAILED') noted.push({ key: select ? id : index, name });
  }
  return { count: noted.length, members: noted.slice(0, MAX_IN_MEMO) };
}

/** What a fleet that has just ended left unfinished. */
export async function remainderAfter(client: Client, run: Run): Promise<Remainder> {
  const standings = await standingsOf(client, run);
  const given = (await inputOf(client, run.workflowId, run.runId)) as FleetInput | undefined;
  return remainderOf(standings.members, await whatWasBegun(client, standings), !given?.select);
}

async function standingsOf(client: Client, { workflowId, runId, status, taskQueue }: Run): Promise<Standings> {
  if (status.name === 'RUNNING')
    throw refusal('Conflict', `${workflowId} has not ended. If it is paused, "rackhand resume" lets it go on.`);
  if (status.name === 'TERMINATED' || status.name === 'TIMED_OUT')
    throw refusal('Conflict', `${workflowId} was cut short, so it does not know how its members ended.`);
  if (await isUnserved(client, taskQueue)) throw new Error(`${noWorkerOn(client, taskQueue)} to say what is left.`);
  return unpack(await queryRun(client.workflow.getHandle(workflowId, runId), standingsQuery));
}

/** By index: why a member that was started must not be started again. */
async function whatWasBegun(client: Client, { members, hidesEffects }: Standings): Promise<Map<number, string>> {
  const obstacles = new Map<number, string>();
  for (const member of members.filter(({ standing }) => standing === 'started' || standing === 'unknown')) {
    const run = await describeRun(client, member.workflowId);
    if (!run && member.standing === 'unknown') continue;
    const { effects, leftBehind = [] } = (run && !hidesEffects ? await traceOf(client, run) : undefined) ?? {};
    if (!effects) obstacles.set(member.index, 'It was started, and what it did is not known.');
    else if (effects[0]) obstacles.set(member.index, `It had begun to ${effects.map(describeEffect).join(' and ')}.`);
    // It would choose another host.
    else if (!member.id && leftBehind[0]) obstacles.set(member.index, `It had begun: ${leftBehind.join('; ')}.`);
  }
  return obstacles;
}

async function traceOf(client: Client, run: Run): Promise<Pick<FailureDetails, 'effects' | 'leftBehind'> | undefined> {
  const { workflowId, runId, status, taskQueue } = run;
  const handle = client.workflow.getHandle(workflowId, runId);
  // A cancellation carries no details.
  if (status.name === 'CANCELLED')
    return (await isUnserved(client, taskQueue)) ? undefined : queryRun(handle, statusQuery);
  if (status.name !== 'FAILED') return undefined;
  return handle.result().then(
    () => undefined,
    (error: unknown) => {
      if (!(error instanceof WorkflowFailedError)) throw error;
      return endingOf(workflowId, error.cause).details;
    },
  );
}

async function ledgerIdsOf(client: Client, run: Run, { select, each, operations = [] }: FleetInput): Promise<string[]> {
  const places = select ? [{ taskQueue: each?.taskQueue, input: select }] : operations;
  const asked = new Map<string, string | undefined>();
  for (const { taskQueue, input } of places) {
    const queue = taskQueue?.trim() ?? run.taskQueue;
    const key = JSON.stringify([queue, input.cloud]);
    if (!asked.has(key)) asked.set(key, await ledgerIdOf(client, queue, input.cloud));
  }
  return [...asked.values()].flatMap((ledgerId) => ledgerId ?? []);
}

/** No fleet goes on past an unhealthy machine, and so nor does its continuation. */
async function requireNoneLeftOut(client: Client, members: MemberStanding[], ledgerIds: string[]): Promise<void> {
  const started = members.filter(({ standing }) => standing !== 'unstarted');
  const ids = new Set(started.map(({ id = '' }) => bareId(id)));
  const out = (await leftOutMachines(client, ledgerIds)).find(({ machine }) => ids.has(bareId(machine.id)));
  if (!out) return;
  const { name = out.machine.id } = out.machine;
  const { why, maintains } = out.leftOut;
  const advice = maintains
    ? 'To repair it, run the job again on that machine, and then continue. To put it back as "rackhand ls" shows, or to "rackhand release" it, leaves its work unfinished.'
    : 'Put it back as "rackhand ls" shows, or "rackhand release" it, and then continue.';
  throw refusal('Conflict', `${name} is still left out: ${why}. ${advice}`);
}

/** By index: what a member would now delete or wipe that its plan did not show, such as a host's next tenant. */
async function newLosses(
  client: Client,
  run: Run,
  job: FleetInput,
  left: MemberStanding[],
): Promise<Map<number, string>> {
  const losses = new Map<number, string>();
  const input = narrowedTo(left, job);
  const mayLose = [input.each ?? [], input.operations ?? []].flat().some(({ workflow }) => {
    const { isTeardown, tenancy } = operationNamed(workflow);
    return isTeardown || tenancy;
  });
  if (!mayLose || !left.some(({ consent }) => consent)) return losses;
  const dryRun = await startOrJoin(client, 'runFleet', { ...input, dryRun: true }, { taskQueue: run.taskQueue });
  await outcomeOf(dryRun.workflowId, dryRun.result());
  const byId = new Map(left.map((member) => [member.id, member]));
  for (const { index, id, effects } of (await wholePlan(dryRun)).members) {
    const member = job.select ? byId.get(id) : left[index];
    const change = planChange(effects.filter(losesData), member?.consent);
    if (member && change) losses.set(member.index, change);
  }
  return losses;
}
