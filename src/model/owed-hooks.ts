import { type HookSpec, hookTitle } from '../hooks';
import type { LedgerHook, LeftOut } from './stored/ledger';

/**
 * The hooks that a machine was left out under, in their order and with the newer notes, joined by a later run's others.
 * Those at the end that have no mark are its guards. No after half runs before theirs, unless it only checks.
 */
export function joinedHooks(earlier: LedgerHook[], later: LedgerHook[]): LedgerHook[] {
  const [order, own] = [keysOf(earlier), keysOf(later)];
  const notes = new Map([...earlier, ...later].map((hook, index) => [order[index] ?? own[index - order.length], hook]));
  const guards = order.slice(earlier.findLastIndex(({ mark }) => mark) + 1);
  for (const [index, key] of own.entries()) {
    if (order.includes(key)) continue;
    const onlyChecks = later[index]?.spec.type === 'check';
    const next = order.findIndex((other) => (!onlyChecks && guards.includes(other)) || own.includes(other, index));
    order.splice(next < 0 ? order.length : next, 0, key);
  }
  return order.flatMap((key) => notes.get(key) ?? []);
}

/** Why a run with these hooks cannot put the machine back: one is missing, or would give it work too early. */
export function shortfallOf(leftOut: LeftOut | undefined, specs: HookSpec[] = []): string | undefined {
  if (!leftOut) return undefined;
  const own = specs.map((spec) => ({ spec }));
  const due = joinedHooks(leftOut.hooks, own);
  if (due.every((hook, index) => hook === own[index])) return undefined;
  const titles = (hooks: LedgerHook[]): string => hooks.map(({ spec }) => hookTitle(spec)).join(', ');
  const missing = due.filter((hook) => !own.includes(hook));
  return missing.length > 0
    ? `it was left out, and must also pass ${titles(missing)}`
    : `it was left out, and its hooks must be in the order ${titles(due)}`;
}

/** The order that puts the machine back, if these are the very hooks that it owes. */
export function inOwedOrder(leftOut: LeftOut | undefined, specs: HookSpec[]): HookSpec[] {
  const due = joinedHooks(
    leftOut?.hooks ?? [],
    specs.map((spec) => ({ spec })),
  );
  const areOwed = due.length === specs.length && due.length === leftOut?.hooks.length;
  return areOwed ? due.map(({ spec }) => spec) : specs;
}

/** What the record says of one of a run's hooks. */
export function noteOf(
  leftOut: LeftOut | undefined,
  hooks: { spec: HookSpec }[],
  index: number,
): LedgerHook | undefined {
  return leftOut?.hooks[keysOf(leftOut.hooks).indexOf(keysOf(hooks)[index] ?? '')];
}

/** A hook is known by what it talks to, so another timeout does not make it another. One listed twice counts twice. */
function keysOf(hooks: LedgerHook[]): string[] {
  const titles = hooks.map(({ spec }) => hookTitle(spec));
  return titles.map((title, index) => `${titles.slice(0, index).filter((each) => each === title).length} ${title}`);
}
