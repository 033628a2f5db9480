// Which failures no longer need a person, because later work has succeeded.
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { z } from 'zod';
import { ofTypes } from '../activities/attention/cut-short';
import { bareId } from '../contract/ids';
import { isOperation, operationNamed, operations } from '../operations';
import { continuationsOf } from '../sdk/continue';
import { type Ending, endOf } from './follow';
import { attribute, forEachRun } from './workflow-reads';

/** One operation that did not succeed. */
export interface Undone {
  cloud?: string;
  /** The IDs or names of what it was about. */
  resources: string[];
  /** Its workflow, or `volume` for any that puts one volume somewhere. */
  work: string;
  isTeardown: boolean;
}

export interface Success extends Undone {
  closeTime: Date;
}

export interface Failure {
  run: WorkflowExecutionInfo;
  undone: Undone[];
}

const NO_SUCCESS = [
  'planned',
  'abandoned',
  'spared',
  'protected',
  'no-longer-matches',
  'not-running',
  'outside-window',
];

// An input may be anything that a caller sent, and a result may come from another version.
const text = z.string().optional().catch(undefined);
const subject = z.object({ cloud: text, serverId: text, hostId: text, volumeId: text, name: text }).catch({});
const operationResult = z.object({ outcome: text, unhealthy: text }).catch({});
const fleetInput = z.object({
  operations: z.array(z.object({ workflow: z.string(), input: z.unknown() })).optional(),
  select: z.object({ cloud: z.string() }).optional(),
  each: z.object({ workflow: z.string() }).optional(),
});
const fleetResult = z.object({
  unfinished: z.array(z.tuple([z.int(), z.int()])),
  unfinishedIds: z.array(z.string()).optional(),
});

function about(workflow: string, given: unknown): Undone {
  const { cloud, ...ids } = subject.parse(given);
  const resources = Object.values(ids).flatMap((id) => (id ? bareId(id) : []));
  const { volumes, isTeardown = false } = isOperation(workflow) ? operationNamed(workflow) : {};
  return {
    cloud: cloud?.trim(),
    resources,
    work: volumes && volumes.work && !isTeardown ? 'volume' : workflow,
    isTeardown,
  };
}

/** Empty where that cannot be told. */
export function undoneBy(workflow: string, input: unknown, ending: Ending): Undone[] {
  if (isOperation(workflow)) return [about(workflow, input)];
  const { operations: listed = [], select, each } = fleetInput.safeParse(input).data ?? {};
  const result = fleetResult.safeParse(ending.event === 'completed' && ending.result).data;
  if (select && each) return (result?.unfinishedIds ?? []).map((name) => about(each.workflow, { ...select, name }));
  const unfinished = (result?.unfinished ?? []).flatMap(([first, last]) => listed.slice(first, last + 1));
  return unfinished.map((member) => about(member.workflow, member.input));
}

/** A reboot does not finish a failed deletion or patch, nor does attaching one volume attach another. */
export function mends(success: Undone, undone: Undone): boolean {
  const shared = undone.resources.filter((id) => success.resources.includes(id));
  if (success.cloud !== undone.cloud || shared.length === 0) return false;
  return success.isTeardown || (success.work === undone.work && shared.length === undone.resources.length);
}

/** The run IDs of those that are mended. */
export async function mendedAmong(client: Client, failures: Failure[]): Promise<Set<string>> {
  const successes = await successesAfter(client, failures);
  const mended = new Set<string>();
  for (const { run, undone } of failures) {
    const later = successes.filter(({ closeTime }) => run.closeTime && closeTime > run.closeTime);
    const isRedone = undone.length > 0 && undone.every((each) => later.some((success) => mends(success, each)));
    if (isRedone || (run.type === 'runFleet' && (await wasContinued(client, run)))) mended.add(run.runId);
  }
  return mended;
}

async function successesAfter(client: Client, failures: Failure[]): Promise<Success[]> {
  const wanted = new Set(failures.flatMap(({ undone }) => undone.flatMap(({ resources }) => resources)));
  if (wanted.size === 0) return [];
  const since = new Date(failures.reduce((first, { run }) => Math.min(first, Number(run.closeTime)), Infinity));
  const successes: Success[] = [];
  const query = `${ofTypes(...Object.keys(operations))} AND ExecutionStatus = "Completed" AND CloseTime >= "${since.toISOString()}"`;
  await forEachRun(client, query, async (run) => {
    const { workflowId, runId, type, closeTime = since } = run;
    const indexed = attribute(run, 'RackhandResource').map((id) => bareId(String(id)));
    if (indexed.length > 0 && !indexed.some((id) => wanted.has(id))) return;
    const ending = await endOf(client.workflow.getHandle(workflowId, runId, { followRuns: false }));
    if (ending.event !== 'completed') return;
    const { outcome, unhealthy } = operationResult.parse(ending.result);
    if (outcome && !NO_SUCCESS.includes(outcome) && !unhealthy)
      successes.push({ ...about(type, ending.result), closeTime });
  });
  return successes;
}

/** A continuation that has run to its end, or has halted in its turn, speaks for what is left. */
async function wasContinued(
  client: Client,
  run: Pick<WorkflowExecutionInfo, 'workflowId' | 'runId'>,
): Promise<boolean> {
  const latest = (await continuationsOf(client, run)).runs.at(-1);
  if (latest?.status.name === 'CANCELLED') return wasContinued(client, latest);
  if (latest?.status.name !== 'COMPLETED') return false;
  return operationResult.parse(await client.workflow.result(latest.workflowId)).outcome !== 'rejected';
}
