import type { Effect } from '../contract/effects';
import { bareId } from '../contract/ids';
import type { HookSpec } from '../hooks';
import type { HookPlan } from '../hooks/definition';
import { overtaken } from './hook-order';
import { inOwedOrder } from './owed-hooks';
import type { Covered, CoverRequest } from './stored/cover';
import type { PowerRequest } from './stored/goal';
import type { LedgerMachine, LeftOut } from './stored/ledger';
import type { Claim } from './stored/room';

// What one operation and a selection share in asking about policies.

/** A reboot starts a machine that is off, and so does a deployment. */
export function mayStart(power: PowerRequest | undefined, deploys: boolean): boolean {
  return power === 'on' || power === 'reboot' || deploys;
}

/** A policy's hooks apply only where the plan disrupts the target, or `starts` it or puts it back. */
export function coverRequestOf(
  { cloud, hooks = [] }: { cloud: string; hooks?: HookSpec[] },
  target: LedgerMachine | undefined,
  effects: Effect[],
  starts: boolean,
): CoverRequest {
  const others = new Map<string, LedgerMachine>();
  for (const { action, kind, id, name } of effects)
    if (action !== 'detach' && kind !== 'volume') others.set(bareId(id), { cloud, kind, id, name });
  const isDisrupted = target && others.delete(bareId(target.id));
  const disrupted = [...(isDisrupted ? [target] : []), ...others.values()];
  return { target: isDisrupted || starts ? target : undefined, disrupted, hooks };
}

/** A start takes the order that puts the machine back, unless that goes against its policies' order or its own. */
export function hooksUnder(
  request: CoverRequest,
  { hooks, policyHookCount }: Covered,
  leftOut: LeftOut | undefined,
): HookSpec[] {
  const isStart = request.disrupted.length === 0;
  if (!isStart || policyHookCount === 0) return hooks;
  const due = inOwedOrder(leftOut, hooks);
  const places = hooks.slice(0, policyHookCount).map((spec) => due.indexOf(spec));
  const keepsPolicies = places.every((place, index) => place > (places[index - 1] ?? -1));
  return keepsPolicies && !overtaken(request.hooks, due)[0] ? due : hooks;
}

/** Adds the limits that the target's hooks have found. */
export function withHookLimits(claims: Claim[], target: LedgerMachine | undefined, plans: HookPlan[]): Claim[] {
  const found = plans.flatMap(({ limit }) => limit ?? []);
  return claims.map(({ machine, limits }) => ({
    machine,
    limits: machine.id === target?.id ? [...limits, ...found] : limits,
  }));
}
