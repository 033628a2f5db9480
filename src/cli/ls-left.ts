// The entries of `ls` that are no workflow at work: what is left out, and what closed runs have left.
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { cutShortQuery, looseEndsOf, ofTypes, watchedBy } from '../activities/attention/cut-short';
import { readAheadOfWatch } from '../activities/ledger/cut-short';
import { describeRun } from '../activities/runs';
import { bareId } from '../contract/ids';
import { hookTitle } from '../hooks';
import { describeLooseEnd } from '../model/loose-ends';
import { isUnserved } from '../model/pollers';
import { LEDGER_WORKFLOW, type LedgerEntry } from '../model/stored/ledger';
import { LOCK_WORKFLOW } from '../model/stored/lock';
import { LOOSE_ENDS_WORKFLOW, type LooseEnds, looseEndsIdFor } from '../model/stored/loose-ends';
import { reasonOf } from '../runtime/temporal-client';
import { lockedByCommand, stuckLock } from './ls-locks';
import type { Entry } from './ls-text';
import { mendOf, type Shell } from './mend';
import { forEachRun } from './workflow-reads';

export interface Left {
  entries: Entry[];
  /** The closed runs that a ledger or a watch speaks for, or has seen mended. */
  runIds: Set<string>;
}

/** All of it is read from Temporal alone, so it is there without a worker. */
export async function listLeft(client: Client, attributes: string[], now: number, shell: Shell): Promise<Left> {
  const left: Left = { entries: [], runIds: new Set() };
  const seen = new Set<string>();
  const isNew = (key: string): boolean => !seen.has(key) && !!seen.add(key);
  const gather = (query: string, read: (run: WorkflowExecutionInfo) => Promise<Entry[]>): Promise<void> =>
    forEachRun(client, query, async (run) => {
      left.entries.push(...(await read(run).catch((error: unknown) => [unreadable(run, error)])));
    });
  const watched = async (runId: string, unwatched?: WorkflowExecutionInfo): Promise<Entry[]> => {
    const watch = await describeRun(client, looseEndsIdFor(runId));
    const found = watch ? watchedBy(watch) : unwatched && (await looseEndsOf(client, unwatched));
    if (!found || !isNew(runId)) return [];
    left.runIds.add(runId);
    if (watch?.status.name === 'COMPLETED') return [];
    return looseEndEntries(found, !!watch && !watch.closeTime && !(await isUnserved(client, watch.taskQueue)), shell);
  };

  await gather(`${ofTypes(LEDGER_WORKFLOW)} AND ExecutionStatus IN ("Running", "Terminated")`, async (run) => {
    if (!isNew(run.workflowId)) return [];
    const { entries } = (await readAheadOfWatch(client, run.workflowId)).ledger;
    for (const { leftOut } of entries) if (leftOut) left.runIds.add(leftOut.by.runId);
    return entries.flatMap((entry) => leftOutEntry(entry, shell));
  });
  await gather(`${ofTypes(LOOSE_ENDS_WORKFLOW, LOCK_WORKFLOW)} AND ExecutionStatus = "Running"`, async (run) =>
    run.type === LOCK_WORKFLOW
      ? [...(await stuckLock(client, run, now)), ...(await lockedByCommand(client, run))]
      : watched(watchedBy(run)?.by.runId ?? ''),
  );
  await gather(cutShortQuery(attributes), (run) => watched(watchedBy(run)?.by.runId ?? run.runId, run));
  // One entry for each resource. But a lock also holds up the job that would put its machine back, so it has its own.
  const isNews = ({ phase, cloud, resources, workflowId }: Entry): boolean =>
    phase === 'locked' || isNew(`${cloud} ${bareId(resources[0] ?? workflowId)}`);
  return { ...left, entries: left.entries.filter(isNews) };
}

function leftOutEntry({ machine, leftOut }: LedgerEntry, shell: Shell): Entry[] {
  if (!leftOut) return [];
  const { cloud, id, name } = machine;
  const { by, why, hooks } = leftOut;
  const inPlace = hooks.flatMap(({ spec, mark }) => (mark ? `${hookTitle(spec)} keeps work off ${mark}` : []));
  const since = new Date(leftOut.since);
  return [
    {
      ...{ workflowId: by.workflowId, workflow: by.workflow, cloud, target: name ?? id },
      ...{ resources: name ? [id, name] : [id], phase: 'left-out', attention: true },
      cause: [`Left out: ${why}`, ...inPlace].join('; '),
      ...mendOf(machine, leftOut, shell),
      release: shell.commandLine?.('release', id, '--cloud', cloud),
      ...{ startTime: since, closeTime: since },
    },
  ];
}

/** What looked well when it was last read counts only while a worker goes on reading it. */
function looseEndEntries(left: LooseEnds, isWatched: boolean, shell: Shell): Entry[] {
  const { workflowId, workflow, runId } = left.by;
  const since = new Date(left.closedAt);
  const cancel = `temporal workflow cancel --workflow-id ${looseEndsIdFor(runId)}`;
  const shown = left.ends.filter(({ state }) => state !== 'quiet' || !isWatched);
  return shown.map((end) => {
    const { id, name } = end.target;
    return {
      ...{ workflowId, workflow, cloud: end.read?.cloud, target: name ?? id, resources: name ? [id, name] : [id] },
      ...{ phase: 'left-behind', attention: true, cause: describeLooseEnd(left, end) },
      mend:
        end.state &&
        `${end.kind === 'fleet' ? 'Then, or to' : 'To'} leave it so: ${end.read && shell.commandLine ? shell.commandLine('release', id, '--cloud', end.read.cloud) : cancel}`,
      ...{ startTime: since, closeTime: since },
    };
  });
}

function unreadable(
  { workflowId, type: workflow, startTime, closeTime }: WorkflowExecutionInfo,
  error: unknown,
): Entry {
  const cause = `It cannot be read, so what it has left is not known: ${reasonOf(error)}`;
  return { workflowId, workflow, resources: [], phase: 'unreadable', attention: true, cause, startTime, closeTime };
}
