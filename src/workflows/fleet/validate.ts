import { CancellationScope, workflowInfo } from '@temporalio/workflow';
import { formatDuration, MINUTE } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import type { OperationName } from '../../contract/inputs';
import type { Context } from '../engine/context';
import { INTERRUPTED, within } from '../engine/scopes';
import { admission, reading } from './activities';
import { newLedger } from './ledger';
import { type Operation, pack, type RawInput, targetOf } from './operations';
import { newPlan } from './plan';
import type { FleetState } from './state';

const NAMES_AT_ONCE = 50;
const LOOKUP_LIMIT_MS = 10 * MINUTE;

interface RawFleet {
  operations: { workflow: OperationName; input: RawInput; taskQueue?: string | null }[];
}

/** What the run before this one handed over. A caller cannot pass this, as a first run continues from none. */
export function carriedState([first]: unknown[]): FleetState | undefined {
  if (!workflowInfo().continuedFromExecutionRunId) return undefined;
  return (first as { carried?: FleetState } | null | undefined)?.carried;
}

/** Checks every operation, and works out which of them share a server. */
export async function validateFleet(context: Context, args: unknown[]): Promise<FleetState> {
  const { servers, namedHosts, ...admitted } = await CancellationScope.nonCancellable(() =>
    admission.checkFleet({ args }),
  );
  const operations = (args[0] as RawFleet).operations.map(({ workflow, input, taskQueue }, index): Operation => ({
    index,
    server: servers[index] ?? index,
    workflow,
    input,
    taskQueue: taskQueue?.trim() ?? '',
  }));
  if (namedHosts.length > 0) await joinNamesToUuids(context, operations, new Set(namedHosts));
  const { dryRun, requireApproval } = admitted.settings;
  return {
    ...admitted,
    stage: dryRun || requireApproval ? 'planning' : 'running',
    operations: operations.map(pack),
    children: [],
    ledger: newLedger(operations.length),
    plan: newPlan(),
  };
}

/** Only the provider knows whether a host's name and a UUID are one host. */
async function joinNamesToUuids(context: Context, operations: Operation[], namedHosts: Set<number>): Promise<void> {
  context.progress.set({ activity: 'Looking up the hosts that are given by name' });
  const serverOf = new Map(operations.map((operation) => [targetOf(operation), operation.server]));
  const named = operations.filter(({ index }) => namedHosts.has(index));
  const joined = new Map<number, number | undefined>();
  for (let from = 0; from < named.length; from += NAMES_AT_ONCE) {
    const batch = named.slice(from, from + NAMES_AT_ONCE);
    const ids = await findHostIds(context, batch);
    batch.forEach(({ server }, place) => ids[place] && joined.set(server, serverOf.get(ids[place])));
  }
  for (const operation of operations) operation.server = joined.get(operation.server) ?? operation.server;
}

async function findHostIds(context: Context, named: Operation[]): Promise<(string | null)[]> {
  const hosts = named.map((operation) => ({ cloud: operation.input.cloud.trim(), name: targetOf(operation) ?? '' }));
  const ids = await within(LOOKUP_LIMIT_MS, 'Limit for looking up hosts', () =>
    reading('Look up the hosts that are given by name').findHostIds({ hosts }),
  );
  if (ids !== INTERRUPTED) return ids;
  const cause = context.progress.status.lastCallError ?? 'none';
  const limit = formatDuration(LOOKUP_LIMIT_MS);
  throw new Refusal(
    'TimedOut',
    `Nothing was started, as host names could not be looked up in ${limit}; last call error: ${cause}`,
  );
}
