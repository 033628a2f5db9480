import { Refusal } from '../contract/failures';
import { bareId } from '../contract/ids';
import type { OperationName, Parsed } from '../contract/inputs';
import { mayBeRunning, volumeFates } from '../model/effects';
import { destroys } from '../model/goals';
import { defineOperation } from '../model/operations';
import { dryRunOf, type Found } from '../model/plans';
import type { MemberEnding } from '../model/stored/fleet';
import type { Selected } from '../model/stored/membership';
import type { Facts, Next, Observation } from '../model/stored/observation';
import type { Clouds } from '../providers/registry';
import { refuse } from '../providers/next';
import { managedProtection, protectionOf } from './gate';

/** What a dry run would say, as far as a listing reveals it. In doubt, it shows the effect. */
export function planFromListing(
  clouds: Clouds,
  workflow: OperationName,
  input: Parsed<OperationName>,
  facts: Facts,
  select: Selected,
): MemberEnding {
  const { name, tenancy } = facts;
  const definition = defineOperation(workflow, input);
  try {
    const found = asIfObserved({ workflow, input } as Operation, facts);
    const [goal] = definition.goals('');
    const destructive = found.later?.length === 1 && workflow === 'provisionHost';
    const protection =
      goal && (managedProtection(goal, facts, select) ?? protectionOf(clouds, goal, facts, destructive));
    if (protection?.list === 'protected') throw new Refusal('Protected', protection.reason);
    const plan = definition.plan(found);
    return {
      outcome: 'planned',
      name,
      tenancy,
      ...dryRunOf(plan),
      warning: plan.warning,
      keptVolumeIds: goal?.kind === 'serverGone' ? volumeFates(goal, facts).kept.map(({ id }) => id) : undefined,
      needsApproval: (protection && plan.effects.some(({ action }) => destroys(action))) || undefined,
    };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { errorType: error.type, errorMessage: error.message, name };
  }
}

type Operation = { [Name in OperationName]: { workflow: Name; input: Parsed<Name> } }[OperationName];

function asIfObserved({ workflow, input }: Operation, facts: Facts): Found {
  const seen = (next: Next, of = facts): Observation => ({ state: '', stamp: '', facts: of, next });
  const unless = (reached: boolean | undefined, needsStop = false): Next =>
    reached ? { kind: 'reached' } : { kind: 'step', name: workflow, summary: '', needsStop };
  const { holders = [] } = facts;
  switch (workflow) {
    case 'setPower':
      return { target: seen(unless(facts.power === input.power)) };
    case 'attachVolume':
    case 'detachVolume': {
      const has = facts.volumes?.some(({ id }) => bareId(id) === bareId(input.volumeId)) ?? false;
      return {
        target: seen(unless(has === (workflow === 'attachVolume'), input.allowDowntime && mayBeRunning(facts))),
      };
    }
    case 'deleteVolume': {
      const inUse = refuse('Conflict', `The volume is attached to ${holders.join(', ')}.`);
      return { target: seen(holders.length > 0 ? inUse : unless(false)) };
    }
    case 'moveVolume': {
      const to = bareId(input.toServerId);
      const change = (id: string): Observation =>
        seen(unless(holders.includes(to), input.allowDowntime), { exists: true, id });
      return { target: seen(unless(true)), later: [to, ...holders.slice(0, 1)].map(change) };
    }
    case 'provisionHost': {
      const runsIt = facts.stage === 'provisioned' && facts.image === input.image;
      const tearsDown = input.reimage && !runsIt && facts.stage !== 'free';
      return { target: seen(unless(runsIt)), later: tearsDown ? [seen(unless(false))] : [] };
    }
    case 'deprovisionHost':
      return { target: seen(unless(facts.stage === 'free' && !input.erase)) };
    case 'terminateServer':
    case 'inspectHost':
    case 'registerHost':
      return { target: seen(unless(false)) };
  }
}
