import { MINUTE } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import { bareId } from '../../contract/ids';
import { comparing } from '../../model/match';
import type { LedgerMachine } from '../../model/stored/ledger';
import type { Identity } from '../../model/stored/observation';
import type { Limit } from '../../model/stored/room';
import type { Listed } from '../../providers/cloud';
import type { Clouds } from '../../providers/registry';
import { mayOverlap } from '../../providers/scope';
import { policiesOf, type Policy } from './policies';
import { Site } from './site';

/** A machine does not change its project, so an old listing proves that a cloud has it. */
const MEMBERSHIP_MS = 10 * MINUTE;

const matchers = new WeakMap<Policy, (machine: Identity) => boolean>();

/** A value that the provider withholds counts as a match. */
export function matches(policy: Policy, machine: Identity): boolean {
  if (!matchers.has(policy)) matchers.set(policy, matcherOf(policy));
  return matchers.get(policy)?.(machine) ?? false;
}

/** As in a job, a whole name serves for an ID. Otherwise a list of names would limit nothing. */
function matcherOf({ select: { ids, ...filters } }: Policy): (machine: Identity) => boolean {
  const compare = comparing(filters);
  const listed = ids && new Set(ids.map(bareId));
  const isListed = ({ id, name = '', aliases = [] }: Identity): boolean =>
    !listed || id === undefined || [id, name, ...aliases].some((text) => listed.has(bareId(text)));
  return (machine) => isListed(machine) && compare(machine).differences.length === 0;
}

/** The policies whose cloud is this one, or may be another name of its endpoint. Makes no call. */
export function policiesOn(clouds: Clouds, cloud: string, kind?: string): Policy[] {
  return policiesOf(clouds).filter(
    ({ select }) => (kind ?? select.kind) === select.kind && mayOverlap(clouds.get(select.cloud), clouds.get(cloud)),
  );
}

/** The machines that the policy's `select` matches. */
export async function coveredBy(site: Site, policy: Policy): Promise<Listed[]> {
  const { cloud, kind, ids } = policy.select;
  const canList = site.clouds.get(cloud).listings?.[kind];
  const all = await (ids && !canList ? site.find(cloud, kind, ids) : site.listing(cloud, kind));
  return [...all.values()].filter((each) => matches(policy, each));
}

/** `facts` are the machine's own, with their tags, if they have just been read. */
export async function policiesCovering(site: Site, machine: LedgerMachine, facts?: Identity): Promise<Policy[]> {
  const { clouds } = site;
  const covering: Policy[] = [];
  for (const policy of policiesOn(clouds, machine.cloud, machine.kind)) {
    if (!(await covers(site, policy, machine, facts))) continue;
    if (hasOtherLedger(clouds, policy, machine))
      throw new Refusal('InvalidInput', `The policy ${policy.name} covers it ${underOtherName(policy)}.`);
    covering.push(policy);
  }
  return covering;
}

/** Each scope has its own ledger, so the same room could be given twice. */
export function hasOtherLedger(clouds: Clouds, { select }: Policy, { cloud }: LedgerMachine): boolean {
  return clouds.get(select.cloud).scope !== clouds.get(cloud).scope;
}

export function underOtherName({ select: { cloud } }: Policy): string {
  const remedy = `Use cloud "${cloud}", or give both the same region_name`;
  return `as cloud "${cloud}", and the two names differ in their region. ${remedy}`;
}

export async function policyLimitsOf(
  clouds: Clouds,
  machine: LedgerMachine,
  since: number,
  facts?: Identity,
): Promise<Limit[]> {
  const policies = await policiesCovering(new Site(clouds, undefined, since), machine, facts);
  return policies.map(({ name }) => ({ type: 'policy', name }));
}

async function covers(site: Site, policy: Policy, machine: LedgerMachine, known?: Identity): Promise<boolean> {
  const { clouds } = site;
  const { cloud, kind } = policy.select;
  const own = clouds.get(cloud);
  // Each cloud of plain hosts gives them its own tags.
  const facts = own.machine ? undefined : (known ?? (await identityOf(site, machine)));
  if (!facts) {
    const listed = own.listings?.[kind] && (await site.listing(cloud, kind)).get(bareId(machine.id));
    return !!listed && matches(policy, listed);
  }
  if (!facts.id || !matches(policy, facts)) return false;
  if (!own.listings?.[kind]) return true;
  // Two names of one endpoint may be two projects.
  const id = bareId(facts.id);
  const earlier = new Site(clouds, undefined, site.since - MEMBERSHIP_MS).listing(cloud, kind).catch(() => undefined);
  return (await earlier)?.has(id) || (await site.listing(cloud, kind)).has(id);
}

/** What is not found has no name or tags, and so would match every policy. It has gone, or is in another zone. */
async function identityOf(site: Site, { cloud, kind, id }: LedgerMachine): Promise<Identity | undefined> {
  const { facts } = await site.observation(cloud, kind, id);
  return facts.exists ? facts : undefined;
}
