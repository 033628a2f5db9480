import { workflowInfo } from '@temporalio/workflow';
import { formatDuration, MINUTE } from '../../contract/duration';
import type { ResourceKind } from '../../contract/effects';
import { Refusal } from '../../contract/failures';
import { plainId } from '../../contract/ids';
import { addTo } from '../../model/lists';
import type { FleetActivities, FleetMember, RawInput, ValidFleet } from '../../model/stored/fleet';
import { unpack } from '../../model/stored/packed';
import { type OperationName, operationNamed } from '../../operations';
import { kindOf, newMember, requireGroups, volumeWorkOf } from '../../operations/fleet/members';
import { newPlan } from '../../operations/fleet/plan';
import type { Context } from '../engine/context';
import { findPolicyWarnings } from '../engine/cover';
import { INTERRUPTED, within } from '../engine/scopes';
import { asUnboundFleet } from '../replay/fleet';
import { checking, reading } from './activities';
import { markFollowers } from './followers';
import { hasGroupLimits, machineOf } from './roster';
import { newScoreboard } from './scoreboard';
import type { FleetState } from './state';

const NAMES_AT_ONCE = 50;
const LOOKUP_LIMIT_MS = 10 * MINUTE;
/** Their dry runs and real runs fill about half of the 51,200 events that a history may have. */
const MAX_CRON_MEMBERS = 1000;

interface Entry {
  workflow: OperationName;
  input: RawInput;
  taskQueue?: string | null;
  group?: string | null;
}

interface Lookup {
  member: FleetMember;
  kind: ResourceKind;
  id: string;
}

/** Checks the input, and works out the members: which they are, what they share, and their groups. */
export async function assembleFleet(context: Context, args: unknown[]): Promise<FleetState> {
  const isBound = context.has('boundMembers');
  const valid = await checking('Check every operation', (checks) => checks.checkFleet({ args })).catch(
    (error: unknown) => context.refuseInput(args[0], error),
  );
  const { settings, select, clouds, searchAttributes, notify, policyClouds } = valid;
  if (context.has('reporting')) {
    context.actFor({ ...settings, cloud: clouds });
    context.reportTo(valid, settings);
  }
  const { operations = [], each } = args[0] as { operations?: Entry[]; each: Entry };
  if (context.has('cronFleets')) refuseLargeCron(select?.max ?? operations.length);
  const job = isBound ? valid.job : undefined;
  const found = select
    ? await selected(context, select, each, settings.groupBy, job)
    : { members: await listed(context, operations, valid), plan: newPlan(job) };
  if (policyClouds) {
    const warnings = [found.plan.warning ?? [], await findPolicyWarnings(context, policyClouds)].flat();
    found.plan.warning = warnings.join(' ') || undefined;
  }
  const state: FleetState = {
    ...{ settings, select, clouds, searchAttributes, notify },
    hasPolicies: policyClouds && true,
    freezes: valid.freezes,
    showsDetach: context.has('detachEffect'),
    ...found,
    stage: settings.dryRun || settings.requireApproval ? 'planning' : 'running',
    children: [],
    ledger: newScoreboard(found.members.length),
    rollout: {},
    steering: { paused: false },
  };
  if (!isBound && !select) return asUnboundFleet(state);
  if (!select) markFollowers(state.members);
  return state;
}

/** Continuing as new would end the cron schedule, so such a fleet must fit in one history. */
function refuseLargeCron(members: number): void {
  if (!workflowInfo().cronSchedule || members <= MAX_CRON_MEMBERS) return;
  throw new Refusal(
    'InvalidInput',
    `A fleet on a cron schedule has at most ${MAX_CRON_MEMBERS} members; use a Temporal Schedule.`,
  );
}

async function selected(
  context: Context,
  select: NonNullable<ValidFleet['select']>,
  { workflow, input, taskQueue }: Entry,
  groupBy: string | undefined,
  job: string | undefined,
): Promise<Pick<FleetState, 'members' | 'plan' | 'shared'>> {
  const queue = taskQueue?.trim();
  const { originalExecutionRunId: originalRunId, attempt } = workflowInfo();
  const run = job ? { originalRunId, attempt } : undefined;
  context.about(`select ${select.kind}s for ${workflow}`, {});
  const { members, plan } = unpack(
    await lookUp(context, `the ${select.kind}s that match`, queue, (activities) =>
      activities.selectMembers({ select, each: { workflow, input }, groupBy, job, run }),
    ),
  );
  return { members: members.map((member) => ({ ...member, taskQueue: queue })), plan, shared: input ?? undefined };
}

async function listed(context: Context, operations: Entry[], valid: ValidFleet): Promise<FleetMember[]> {
  const members = operations.map(({ workflow, input, taskQueue, group }, index) => ({
    ...newMember(index, valid.servers[index] ?? index, workflow, input),
    taskQueue: taskQueue?.trim(),
    group: group?.trim(),
    hasOwnGroup: group ? true : undefined,
  }));
  await joinNamesToUuids(context, members, new Set(valid.namedHosts));
  await locate(context, members, valid);
  if (context.has('followers')) followVolumes(members);
  requireGroups(members, valid.settings.groupBy);
  return members;
}

/** Only the provider knows whether a host's name and a UUID are one host. */
async function joinNamesToUuids(context: Context, members: FleetMember[], namedHosts: Set<number>): Promise<void> {
  const serverOf = serversById(members);
  const byQueue = new Map<string, FleetMember[]>();
  for (const member of members) {
    if (namedHosts.has(member.index)) addTo(byQueue, member.taskQueue ?? workflowInfo().taskQueue, member);
  }
  const joined = new Map<unknown, number | string | undefined>();
  for (const [queue, named] of byQueue) {
    while (named.length > 0) {
      const batch = named.splice(0, NAMES_AT_ONCE);
      const hosts = batch.map(({ input, id = '' }) => ({ cloud: input.cloud.trim(), name: id }));
      const ids = await lookUp(context, 'the hosts that are given by name', queue, (activities) =>
        activities.findHostIds({ hosts }),
      );
      batch.forEach(({ resources }, place) => ids[place] && joined.set(resources[0], serverOf.get(ids[place])));
    }
  }
  for (const member of members) member.resources = member.resources.map((key) => joined.get(key) ?? key);
}

/** Finds the members' groups and which are off, and orders the work on a volume with that on the server that has it. */
async function locate(context: Context, members: FleetMember[], { settings, job }: ValidFleet): Promise<void> {
  const { groupBy } = settings;
  const needsRoster = !!job && hasGroupLimits(settings);
  const serverOf = serversById(members.filter(({ input }) => input.serverId));
  const freesVolumes =
    context.has('followers') &&
    members.some(({ workflow, input }) => input.serverId && operationNamed(workflow).isTeardown);
  const listings = new Map<string, Lookup[]>();
  const want = (lookup: Lookup): void =>
    addTo(listings, JSON.stringify([lookup.member.input.cloud.trim(), lookup.kind, lookup.member.taskQueue]), lookup);
  for (const member of members) {
    const { id, input, group, volume } = member;
    const kind = kindOf(input);
    const isAskedAbout = (groupBy && !group) || (needsRoster && machineOf(member));
    if (id && (isAskedAbout || (kind === 'volume' && serverOf.size > 0))) want({ member, kind, id });
    if (volume && volumeWorkOf(member)?.becomes === 'attached' && freesVolumes)
      want({ member, kind: 'volume', id: volume });
  }
  for (const sharing of listings.values()) {
    const [{ member: first, kind }] = sharing as [Lookup];
    const { input, taskQueue } = first;
    const request = { cloud: input.cloud.trim(), kind, ids: sharing.map(({ id }) => id), groupBy };
    const what = `the ${request.kind}s of ${request.cloud}`;
    const found = unpack(await lookUp(context, what, taskQueue, (activities) => activities.locateTargets(request)));
    sharing.forEach(({ member }, place) => {
      const { group, name, isOff, holders = [] } = found[place] ?? {};
      if (kind === kindOf(member.input)) Object.assign(member, { group: member.group ?? group, name, wasOff: isOff });
      member.resources.push(...holders.flatMap((holder) => serverOf.get(holder) ?? []));
    });
  }
}

/** The same for the server that an earlier member gives the volume to. */
function followVolumes(members: FleetMember[]): void {
  const holders = new Map<string, number | string>();
  for (const member of members) {
    const { resources } = member;
    const work = volumeWorkOf(member);
    if (!work || work.becomes === 'detached') continue;
    const [volume, [server]] = [plainId(work.id), resources];
    const holder = holders.get(volume);
    if (holder !== undefined && !resources.includes(holder)) resources.push(holder);
    if (work.becomes === 'attached' && server !== undefined) holders.set(volume, server);
  }
}

function serversById(members: FleetMember[]): Map<string | undefined, number | string | undefined> {
  return new Map(members.map(({ id, resources }) => [id, resources[0]]));
}

async function lookUp<T>(
  { progress }: Context,
  what: string,
  taskQueue: string | undefined,
  call: (activities: FleetActivities) => Promise<T>,
): Promise<T> {
  progress.set({ activity: `Looking up ${what}` });
  const found = await within(LOOKUP_LIMIT_MS, 'Limit for the lookup', () =>
    call(reading(`Look up ${what}`, taskQueue)),
  );
  const { lastCallError = 'none' } = progress.status;
  progress.set({ lastCallError: undefined });
  if (found !== INTERRUPTED) return found;
  const limit = formatDuration(LOOKUP_LIMIT_MS);
  throw new Refusal(
    'TimedOut',
    `Nothing was started, as ${what} could not be looked up in ${limit}; last call error: ${lastCallError}`,
  );
}
