import { hookDefinition, type HookSpec, hookTitle } from '../hooks';
import { keysOf, nameOf, onlyChecksBefore, overtaken } from './hook-order';
import type { LedgerHook, LeftOut } from './stored/ledger';

/**
 * The hooks that a machine was left out under, in their order and with the newer notes, joined by a later run's others.
 * Those at the end that have no mark are its guards. No after half that may give it work runs before theirs.
 */
export function joinedHooks(earlier: LedgerHook[], later: LedgerHook[]): LedgerHook[] {
  const [order, own] = [keysOf(specsOf(earlier)), keysOf(specsOf(later))];
  const notes = new Map([...earlier, ...later].map((hook, index) => [order[index] ?? own[index - order.length], hook]));
  const guards = order.slice(earlier.findLastIndex(({ mark }) => mark) + 1);
  for (const [index, key] of own.entries()) {
    if (order.includes(key)) continue;
    const { givesNoWork } = hookDefinition((later[index] as LedgerHook).spec);
    const next = order.findIndex((other) => (!givesNoWork && guards.includes(other)) || own.includes(other, index));
    order.splice(next < 0 ? order.length : next, 0, key);
  }
  return order.flatMap((key) => notes.get(key) ?? []);
}

/** Why a run with these hooks cannot put the machine back: one is missing, or would give it work too early. */
export function shortfallOf(leftOut: LeftOut | undefined, specs: HookSpec[] = []): string | undefined {
  if (!leftOut) return undefined;
  const due = dueWith(leftOut, specs).filter((spec) => !onlyChecksBefore(spec));
  const isAsked = (spec: HookSpec): boolean =>
    hookDefinition(spec).givesNoWork ? specs.map(nameOf).includes(nameOf(spec)) : specs.includes(spec);
  const missing = due.filter((spec) => !isAsked(spec));
  if (missing[0]) return `it was left out, and must also pass ${missing.map(hookTitle).join(', ')}`;
  if (!overtaken(due, specs)[0]) return undefined;
  return `it was left out, and its hooks must be in the order ${due.map(hookTitle).join(', ')}`;
}

/** The order that puts the machine back, if these are the very hooks that it owes and their own order would not. */
export function inOwedOrder(leftOut: LeftOut | undefined, specs: HookSpec[]): HookSpec[] {
  if (!leftOut || !shortfallOf(leftOut, specs)) return specs;
  const [due, owed] = [dueWith(leftOut, specs), specsOf(leftOut.hooks).map(nameOf)];
  return due.length === specs.length && specs.every((spec) => owed.includes(nameOf(spec))) ? due : specs;
}

/** What the record says of one of a run's hooks. */
export function noteOf(leftOut: LeftOut | undefined, specs: HookSpec[], index: number): LedgerHook | undefined {
  return leftOut?.hooks[keysOf(specsOf(leftOut.hooks)).indexOf(keysOf(specs)[index] ?? '')];
}

function dueWith({ hooks }: LeftOut, specs: HookSpec[]): HookSpec[] {
  const own = specs.map((spec) => ({ spec }));
  return specsOf(joinedHooks(hooks, own));
}

function specsOf(hooks: LedgerHook[]): HookSpec[] {
  return hooks.map(({ spec }) => spec);
}
