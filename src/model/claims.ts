import { bareId } from '../contract/ids';
import { isMachine } from './ledger-shapes';
import { type Check, isCount, isFlag, isName, isText, listOf, oneOf, optional, shape } from './shapes';
import type { Blocker, RoomAnswer } from './stored/bookings';
import { type Claim, type Limit, limitKey } from './stored/room';

const MAX_NAMED = 3;

/** One for each machine that has a limit. Of two limits with one key, the first counts. */
export function joinedClaims(claims: Claim[]): Claim[] {
  const byId = new Map<string, Claim>();
  for (const claim of claims) {
    const id = bareId(claim.machine.id);
    const { machine, limits } = byId.get(id) ?? { ...claim, limits: [] };
    const added = claim.limits.filter((limit) => !has(limits, limit));
    byId.set(id, { machine, limits: [...limits, ...added] });
  }
  return [...byId.values()].filter(({ limits }) => limits.length > 0);
}

/** A limit that some machine is `wanted` under, and is not `held` under. */
export function lacking(held: Claim[], wanted: Claim[]): Limit | undefined {
  const heldLimits = (id: string): Limit[] =>
    held.find(({ machine }) => bareId(machine.id) === bareId(id))?.limits ?? [];
  return wanted.flatMap(({ machine, limits }) => limits.filter((limit) => !has(heldLimits(machine.id), limit)))[0];
}

function has(limits: Limit[], limit: Limit): boolean {
  return limits.some((each) => limitKey(each) === limitKey(limit));
}

/** Such as "web-1 (it is off), web-2 (it is out for setPower 1234)". */
export function describeBlockers(blockers: Blocker[]): string {
  const named = blockers.slice(0, MAX_NAMED).map(({ id, name, why }) => `${name ?? id} (${why})`);
  return `${named.join(', ')}${blockers.length > MAX_NAMED ? ' and more' : ''}`;
}

const limits: Check[] = [
  shape({ type: oneOf('policy'), name: isName }),
  shape({ type: oneOf('fleet'), workflowId: isName }),
  shape({ type: oneOf('control-plane'), cluster: isName, context: isText, node: shape({ name: isText, id: isText }) }),
];

export const isClaim: Check = shape({
  machine: isMachine,
  limits: listOf((limit) => limits.some((check) => check(limit))),
});

const answers: Check[] = [
  shape({ number: isCount, state: oneOf('granted', 'lost') }),
  shape({
    number: isCount,
    state: oneOf('waiting'),
    blockedBy: listOf(shape({ id: isText, name: optional(isText), why: isText })),
    needsPerson: optional(isFlag),
  }),
];

export function isRoomAnswer(value: unknown): value is RoomAnswer {
  return answers.some((check) => check(value));
}
