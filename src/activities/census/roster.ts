import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { HookSpec } from '../../hooks';
import { hooks } from '../../hooks/schema';
import { queryRun } from '../../model/query';
import { unpack } from '../../model/stored/packed';
import { type Roster, type RosterHooks, rosterQuery } from '../../model/stored/room';
import { describeRun } from '../runs';

export type KnownRoster = Omit<Roster, 'hookLists'> & { hookLists: HookSpec[][]; historyLength: number };

/** By the fleet's run ID. A query costs an Action, and the members of a run change only if it `shrinks`. */
const rosters = new LRUCache<string, KnownRoster, () => Promise<KnownRoster>>({
  max: 100,
  fetchMethod: (_runId, _stale, { context: ask }) => ask(),
});

/** Undefined if the fleet has ended. */
export async function rosterOf(client: Client, workflowId: string): Promise<KnownRoster | undefined> {
  const run = await describeRun(client, workflowId);
  if (run?.status.name !== 'RUNNING') return undefined;
  const ask = async (): Promise<KnownRoster> => {
    const roster = unpack(await queryRun(client.workflow.getHandle(workflowId, run.runId), rosterQuery));
    return { ...roster, hookLists: roster.hookLists.map(parsed), historyLength: run.historyLength };
  };
  const known = await rosters.forceFetch(run.runId, { context: ask });
  if (!known.shrinks || known.historyLength >= run.historyLength) return known;
  return rosters.forceFetch(run.runId, { context: ask, forceRefresh: true });
}

/** In input, a null stands for a field that is left out. */
function parsed(list: RosterHooks): HookSpec[] {
  return hooks.parse(JSON.parse(JSON.stringify(list, (_, value: unknown) => value ?? undefined)));
}
