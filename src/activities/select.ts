import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { scrub } from '../config/redaction';
import type { ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { inputFor } from '../contract/fleet-input';
import { bareId } from '../contract/ids';
import { firstOf, oneLine } from '../contract/text';
import { mayBeRunning } from '../model/effects';
import { comparing, differencesIn } from '../model/match';
import { respelled } from '../model/stored/accepted-input';
import type { FleetActivities, RawInput, SelectRequest } from '../model/stored/fleet';
import { ledgerIdFor } from '../model/stored/ledger';
import type { Facts, Identity } from '../model/stored/observation';
import { pack } from '../model/stored/packed';
import { type OperationName, operationNamed } from '../operations';
import { destinationOf, endsTenancy, newMember, packPlanned, requireGroups } from '../operations/fleet/members';
import { addToPlan, finishPlan, newPlan, noteFound } from '../operations/fleet/plan';
import { parseInput } from '../operations/schemas';
import type { Listed } from '../providers/cloud';
import type { Clouds } from '../providers/registry';
import { callingProvider } from './failed-calls';
import type { Heartbeat } from './heartbeat';
import { keepMemberKeys } from './member-keys';
import { readFacts } from './observe';
import { planFromListing } from './plan-from-listing';
import { type Draft, planHooks } from './select-hooks';
import { readLedger } from './read-ledger';
import type { CheckMember } from './validate-fleet';

const PLANS_BETWEEN_YIELDS = 200;
const READS_AT_ONCE = 10;
const MAX_UNMATCHED_NAMED = 100;
const NOT_RUNNING = { outcome: 'not-running', warning: 'It is not running, so it is skipped.' };

export function selectionActivities(
  clouds: Clouds,
  checkMember: CheckMember,
): Pick<FleetActivities, 'selectMembers' | 'locateTargets'> {
  function list({ context }: Heartbeat, name: string, kind: ResourceKind, zone?: string): Promise<Listed[]> {
    const { listings, provider } = clouds.get(name);
    const listing = listings?.[kind];
    if (!listing) throw new Refusal('Unsupported', `Cloud "${name}" (${provider}) cannot list ${kind}s.`);
    return listing({ purpose: 'act', signal: context.cancellationSignal }, { zone });
  }

  async function matchesOf(heartbeat: Heartbeat, select: SelectRequest['select']): Promise<Listed[]> {
    const { cloud, kind, max, zone } = select;
    const compare = comparing(select);
    const listed = await list(heartbeat, cloud, kind, zone);
    const matches = listed.filter((each) => differencesIn(compare(each), `${kind} ${each.id}`).length === 0);
    if (matches.length <= max) return matches.sort((a, b) => order(a.name ?? '', b.name ?? '') || order(a.id, b.id));
    throw new Refusal(
      'Conflict',
      `Nothing was started, as ${matches.length} ${kind}s match, and select.max is ${max}.`,
    );
  }

  /** A teardown may remove only the tenant in the plan, and not every provider's listing names the tenant. */
  async function withTenancies({ context }: Heartbeat, cloud: string, hosts: Listed[]): Promise<Listed[]> {
    const withTenancy = async (host: Listed): Promise<Listed> => {
      if (host.tenancy || host.stage === 'free') return host;
      const { tenancy } = await readFacts(clouds, cloud, 'host', host.id, context.cancellationSignal);
      return { ...host, tenancy };
    };
    const complete: Listed[] = [];
    while (complete.length < hosts.length) {
      complete.push(
        ...(await Promise.all(hosts.slice(complete.length, complete.length + READS_AT_ONCE).map(withTenancy))),
      );
    }
    return complete;
  }

  return {
    selectMembers: ({ select, each, groupBy, job, run }) =>
      callingProvider(select.cloud, async (heartbeat) => {
        const workflow = each.workflow as OperationName;
        const definition = operationNamed(workflow);
        const { selection } = definition;
        if (!selection) throw new Refusal('InvalidInput', `A selection cannot run ${workflow}.`);
        const shared = each.input ?? {};
        const inherited = selection.inherits?.(select);
        const drafts: Draft[] = [];
        const plan = newPlan(job);
        let matches = await matchesOf(heartbeat, select);
        if (endsTenancy({ workflow, input: shared })) matches = await withTenancies(heartbeat, select.cloud, matches);
        const ledgerId = ledgerIdFor(clouds.get(select.cloud).scope);
        const ledger = await readLedger(heartbeat.context.client, ledgerId);
        for (const [index, match] of matches.entries()) {
          if (index % PLANS_BETWEEN_YIELDS === 0) await yieldToOthers();
          const own = inputFor(select, inherited, match.address ?? match.id) as RawInput;
          const whole = { ...shared, ...own };
          const parsed = parseInput(workflow, respelled(whole));
          if (index === 0) await checkMember(workflow, parsed, 'each');
          // Moves to one server share it, and so run in order.
          const server = destinationOf({ workflow, input: whole }) ? 0 : index;
          const member = { ...newMember(index, server, workflow, whole), input: own, group: groupOf(match, groupBy) };
          const facts = withSafeNames(match);
          const leftOut = ledger.find(match.id)?.leftOut;
          const isSkipped = job && selection.needsRunning(shared) && !mayBeRunning(facts) && !leftOut;
          const dryRun = isSkipped
            ? { ...NOT_RUNNING, name: facts.name }
            : planFromListing(clouds, definition, parsed, selection.found(parsed, facts), select);
          drafts.push({ leftOut, member, input: parsed, listed: match, dryRun });
        }
        if (job) await planHooks(clouds, heartbeat.context, drafts);
        for (const { member, dryRun, hooks } of drafts) {
          noteFound(member, { ...shared, ...member.input }, dryRun);
          addToPlan(plan, member, dryRun, hooks);
          if (dryRun.errorType === 'Protected') member.refusedAs = dryRun.errorType;
        }
        const members = drafts.map(({ member }) => member);
        requireGroups(members, groupBy);
        if (run) await keepMemberKeys(members, run);
        plan.warning = unmatchedIds(select, matches);
        finishPlan(plan, members, Date.now(), shared);
        return packPlanned({ members, plan });
      }),

    locateTargets: ({ cloud, kind, ids, groupBy }) =>
      callingProvider(cloud, async (heartbeat) => {
        const listed = await list(heartbeat, cloud, kind);
        const byName = new Map(listed.map((each) => [each.name, each]));
        const byId = new Map(listed.map((each) => [bareId(each.id), each]));
        const found: (Facts | undefined)[] = [];
        for (const id of ids) {
          const known = byId.get(bareId(id)) ?? (kind === 'host' ? byName.get(id) : undefined);
          // An admin reaches other projects' servers by ID, though no listing has them. They have a zone all the same.
          const needsRead = !known && groupBy && kind !== 'volume';
          found.push(
            needsRead ? await readFacts(clouds, cloud, kind, id, heartbeat.context.cancellationSignal) : known,
          );
        }
        return pack(found.map((each) => (each ? { group: groupOf(each, groupBy), holders: each.holders } : {})));
      }),
  };
}

/** A mistyped ID, or one of another zone, would otherwise pass for work that was done. */
function unmatchedIds({ ids = [], kind }: SelectRequest['select'], matches: Listed[]): string | undefined {
  const matched = new Set(matches.map(({ id }) => bareId(id)));
  const unmatched = ids.filter((id) => !matched.has(bareId(id)));
  return (
    unmatched[0] && `No ${kind} matches these of select.ids: ${firstOf(unmatched, MAX_UNMATCHED_NAMED).join(', ')}.`
  );
}

function groupOf({ zone, tags = [] }: Facts, groupBy: string | undefined): string | undefined {
  if (!groupBy) return undefined;
  const prefix = `${groupBy.slice('tag:'.length)}=`;
  const values = tags.filter((tag) => tag.startsWith(prefix)).map((tag) => tag.slice(prefix.length));
  const group = groupBy === 'zone' ? zone : [...new Set(values)].sort().join(',');
  return group ? safe(group) : undefined;
}

/** Names go into the plan, and so into history. */
function withSafeNames(match: Listed): Listed {
  const named = <Resource extends Identity>(resource: Resource): Resource => {
    const { name, managedBy } = resource;
    return { ...resource, name: name && safe(name), managedBy: managedBy && safe(managedBy) };
  };
  return { ...named(match), volumes: match.volumes?.map(named) };
}

function safe(text: string): string {
  return oneLine(scrub(text), 255);
}

function order(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
