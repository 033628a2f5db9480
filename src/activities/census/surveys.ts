import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { bareId } from '../../contract/ids';
import type { HookSpec } from '../../hooks';
import { isIdle, type Surveyed, type Survey } from '../../model/census';
import { addTo } from '../../model/lists';
import type { LedgerEntry } from '../../model/stored/ledger';
import { type ControlPlaneLimit, KUBERNETES_CLOUD_PREFIX } from '../../model/stored/kubernetes';
import type { Claim, Limit, RosterMember } from '../../model/stored/room';
import type { Listed } from '../../providers/cloud';
import { groupOf } from '../groups';
import { inParallel } from '../in-parallel';
import { safe } from '../safe-text';
import { coveredBy, matches, policiesOn } from './cover';
import { policiesOf, type Policy } from './policies';
import { type KnownRoster, rosterOf } from './roster';
import type { Site } from './site';

const JUDGED_BETWEEN_YIELDS = 10;
const NOTHING: Survey = { machines: [] };

/** Every machine under a limit, as the providers and hooks show it. A policy or a fleet that is no more has none. */
export async function surveyOf(site: Site, limit: Limit, claims: Claim[]): Promise<Survey> {
  if (limit.type === 'control-plane') return surveyControlPlane(site, limit, claims);
  if (limit.type === 'policy') {
    const policy = policiesOf(site.clouds).find(({ name }) => name === limit.name);
    return policy ? surveyPolicy(site, policy) : NOTHING;
  }
  const roster = site.client && (await rosterOf(site.client, limit.workflowId));
  return roster ? surveyFleet(site, roster, claims[0]?.machine.cloud) : NOTHING;
}

export async function surveyPolicy(site: Site, policy: Policy): Promise<Survey> {
  const { select, groupBy, maxUnavailable, maxUnavailableGroups: maxGroups } = policy;
  const policies = policiesOn(site.clouds, select.cloud, select.kind);
  const machines = await surveyEach(await coveredBy(site, policy), async (machine) => {
    if (select.kind === 'server' && isIdle(machine) && (await site.isHeld(select.cloud, machine))) return undefined;
    const why = await site.whyUnavailable(select.cloud, machine, hooksOf(policies, select.cloud, machine));
    return surveyed(machine, groupOf(machine, groupBy), why);
  });
  return { machines, maxUnavailable, maxGroups };
}

/** `home` is a name of the endpoint whose ledger asks. The other ledgers' machines are counted here. */
async function surveyFleet(site: Site, roster: KnownRoster, home: string | undefined): Promise<Survey> {
  const { clouds } = site;
  const byListing = new Map<string, RosterMember[]>();
  for (const member of roster.members) addTo(byListing, `${member.kind} ${member.cloud}`, member);
  const machines = new Map<string, Surveyed>();
  for (const members of byListing.values()) {
    const { cloud, kind } = members[0] as RosterMember;
    // Only the workers of its own task queue know the cloud.
    if (!clouds.has(cloud)) continue;
    const ids = members.map(({ id }) => id);
    const found = await site.find(cloud, kind, ids, roster.allProjects);
    const policies = policiesOn(clouds, cloud, kind);
    const ledger =
      home && clouds.has(home) && clouds.get(home).scope !== clouds.get(cloud).scope
        ? await site.ledger(cloud)
        : undefined;
    const judged = await surveyEach(members, async ({ id, group, hooks = -1, mayBeOff }) => {
      const machine = found.get(id);
      if (!machine || (mayBeOff && isIdle(machine))) return undefined;
      const specs = [...hooksOf(policies, cloud, machine), ...(roster.hookLists[hooks] ?? [])];
      const why = whyOut(ledger?.find(machine.id)) ?? (await site.whyUnavailable(cloud, machine, specs));
      return surveyed(machine, group ?? groupOf(machine, roster.groupBy), why);
    });
    for (const each of judged) machines.set(each.id, each);
  }
  const { concurrencyPerGroup: maxUnavailable, concurrentGroups: maxGroups } = roster;
  return { machines: [...machines.values()], maxUnavailable, maxGroups };
}

async function surveyControlPlane(site: Site, limit: ControlPlaneLimit, claims: Claim[]): Promise<Survey> {
  const nodes = await site.controlPlane(KUBERNETES_CLOUD_PREFIX + limit.context);
  const machines = new Map<string, Surveyed>(
    nodes.map(({ id, name, why }) => [name, { id, name, group: '', why: why && safe(why) }]),
  );
  for (const { machine, limits } of claims) {
    for (const { cluster, node } of limits.filter((each) => each.type === 'control-plane')) {
      // A cluster may have several addresses, and a Node's UID is in no other cluster.
      if (cluster !== limit.cluster && !nodes.some(({ id }) => id === node.id)) continue;
      const known = machines.get(node.name) ?? { name: node.name, group: '', why: `Node ${node.name} is missing` };
      machines.set(node.name, { ...known, id: bareId(machine.id) });
    }
  }
  return { machines: [...machines.values()], maxUnavailable: 1 };
}

/** Why a ledger's entry makes its machine unavailable. */
export function whyOut(entry: LedgerEntry | undefined): string | undefined {
  const [outing] = entry?.outings ?? [];
  if (outing) return `it is out for ${outing.by.workflowId}`;
  return entry?.leftOut && `it was left out: ${entry.leftOut.why}`;
}

/** Those of every policy that covers the machine. */
function hooksOf(policies: Policy[], cloud: string, machine: Listed): HookSpec[] {
  return policies.flatMap((policy) => (policy.select.cloud === cloud && matches(policy, machine) ? policy.hooks : []));
}

function surveyed({ id, name }: Listed, group: string | undefined, why: string | undefined): Surveyed {
  return { id: bareId(id), name: name && safe(name), group: group ?? '', why: why && safe(why) };
}

/** In the order of their IDs, so that two censuses of an unchanged site are equal. */
async function surveyEach<Item>(
  items: Item[],
  judge: (item: Item) => Promise<Surveyed | undefined>,
): Promise<Surveyed[]> {
  const judged: Surveyed[] = [];
  let begun = 0;
  await inParallel(items, async (item) => {
    if (++begun % JUDGED_BETWEEN_YIELDS === 0) await yieldToOthers();
    const each = await judge(item);
    if (each) judged.push(each);
  });
  return judged.sort((a, b) => (a.id < b.id ? -1 : 1));
}
