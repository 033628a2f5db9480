import { createHash } from 'node:crypto';
import { Refusal } from '../../contract/failures';
import { bareId } from '../../contract/ids';
import type { PlannedPolicy } from '../../contract/planned-limits';
import { hookTitle } from '../../hooks';
import { hookWords } from '../../hooks/words';
import { whyNeverFits } from '../../model/census';
import { describeResource, mayBeRunning } from '../../model/effects';
import type { Covered, CoverRequest } from '../../model/stored/cover';
import type { LedgerMachine } from '../../model/stored/ledger';
import type { Identity } from '../../model/stored/observation';
import type { Claim } from '../../model/stored/room';
import { groupOf } from '../groups';
import { coveredBy, policiesCovering, policiesOn } from './cover';
import type { Policy } from './policies';
import { nested } from './policy-hooks';
import type { Site } from './site';

/** What the policies make of one plan. `facts` are the target's, if a listing has just given them. */
export async function coverOf(site: Site, request: CoverRequest, facts?: Identity): Promise<Covered> {
  const { target, disrupted, hooks } = request;
  const own = target ? await policiesCovering(site, target, facts) : [];
  const all = new Set(own);
  const claims: Claim[] = [];
  for (const machine of disrupted) {
    const covered = machine.id === target?.id ? { machine, policies: own } : await bystander(site, machine, !!facts);
    claims.push({ machine: covered.machine, limits: covered.policies.map(({ name }) => ({ type: 'policy', name })) });
    for (const policy of covered.policies) all.add(policy);
  }
  // A move stops its servers one after the other.
  const hosts = disrupted.filter(({ kind }) => kind === 'host');
  if (hosts.length > 1) for (const policy of all) await refuseIfNeverFits(site, policy, hosts);
  const demanded = nested(own.map((policy) => policy.hooks));
  return {
    policies: [...all].map(plannedPolicy),
    hooks: nested([demanded, hooks]),
    policyHookCount: demanded.length,
    claims,
  };
}

/** A machine that goes down for another's sake. No hook runs for it, so one whose policy has hooks cannot. */
async function bystander(
  site: Site,
  given: LedgerMachine,
  isOfSelection: boolean,
): Promise<{ machine: LedgerMachine; policies: Policy[] }> {
  const { cloud, kind, id } = given;
  const listed = policiesOn(site.clouds, cloud, kind).length > 0 && (await site.find(cloud, kind, [id])).get(id);
  if (!listed) return { machine: given, policies: [] };
  const machine = { ...given, id: listed.address ?? id };
  const policies = await policiesCovering(site, machine, listed);
  // A selection's plan only assumes that a volume's servers run. The member's own plan looks.
  if (isOfSelection && !mayBeRunning({ ...listed, exists: true })) return { machine, policies };
  for (const { name, hooks } of policies) {
    const [hook] = hooks;
    if (!hook) continue;
    const stop = `it would stop ${describeResource(given)} without the hook ${hookTitle(hook)} of the policy ${name}`;
    const otherwise = isOfSelection && kind === 'server' ? ', or leave out allowDowntime' : '';
    throw new Refusal('Conflict', `${stop}; turn that off with setPower first${otherwise}`);
  }
  return { machine, policies };
}

async function refuseIfNeverFits(site: Site, policy: Policy, stopped: LedgerMachine[]): Promise<void> {
  const { name, groupBy, maxUnavailable, maxUnavailableGroups: maxGroups } = policy;
  const covered = await coveredBy(site, policy);
  const machines = covered.map((each) => ({ id: bareId(each.id), group: groupOf(each, groupBy) ?? '' }));
  const why = whyNeverFits({ machines, maxUnavailable, maxGroups }, new Set(stopped.map(({ id }) => bareId(id))));
  if (why) throw new Refusal('Conflict', `it can never fit the policy ${name}, as it stops ${why}`);
}

function plannedPolicy({ name, hooks, groupBy, maxUnavailable, maxUnavailableGroups }: Policy): PlannedPolicy {
  const bound = JSON.stringify([hooks, groupBy, maxUnavailable, maxUnavailableGroups]);
  return { name, hooks: hooks.map(hookWords), digest: createHash('sha256').update(bound).digest('hex').slice(0, 16) };
}
