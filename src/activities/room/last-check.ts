import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { bareId } from '../../contract/ids';
import { describeBlockers, joinedClaims, lacking } from '../../model/claims';
import { limitTitle } from '../../model/limits';
import { blockersOfHolder } from '../../model/room';
import type { Booking } from '../../model/stored/bookings';
import type { Clearance, HoldBack } from '../../model/stored/hold-back';
import { ledgerIdFor, type LedgerMachine } from '../../model/stored/ledger';
import type { Identity } from '../../model/stored/observation';
import type { Census, Claim, Limit } from '../../model/stored/room';
import { claimsIn, limitsIn, tallyOf } from '../../model/tallies';
import type { Clouds } from '../../providers/registry';
import { takeCensuses } from '../census';
import { hasOtherLedger, policiesOn, policyLimitsOf, underOtherName } from '../census/cover';
import type { Policy } from '../census/policies';
import { Site } from '../census/site';
import { readLedger } from '../ledger/read';

/** One failed read must not undo a drain. */
const READ_AGAIN_AFTER_MS = [500, 2000];

/** A machine that is about to be disrupted, with its `facts` if they have just been read. */
export interface Disrupted {
  machine: LedgerMachine;
  facts?: Identity;
}

/**
 * A grant may rest on a listing that is seconds old, and a drain may have taken hours since. So the last word is this
 * count. With no grant and no policy on the endpoint, it makes no call.
 */
export async function lackOfRoom(
  clouds: Clouds,
  { roomOf, needsNoRoom, isUnderWay }: Clearance,
  disrupted: Disrupted[],
): Promise<HoldBack | undefined> {
  const [first] = disrupted;
  if (!first || needsNoRoom) return undefined;
  const claims = joinedClaims(await Promise.all(disrupted.map((each) => claimOf(clouds, each))));
  if (claims.length === 0 && !roomOf) return undefined;
  const [foreign] = claims.flatMap((claim) => foreignPolicies(clouds, claim));
  // It names no claims, since this ledger must not grant them.
  if (foreign)
    return {
      cause: 'room',
      why: `the policy ${foreign.name} may cover it ${underOtherName(foreign)}`,
      isRecount: isUnderWay,
    };

  const { client, info } = Context.current();
  const heldBack = (why: string): HoldBack => ({ cause: 'room', why, claims, isRecount: isUnderWay });
  // The ledger is read first: whoever is granted after this read counts this run in its own last check.
  const { bookings, entries } = await readLedger(client, ledgerIdFor(clouds.get(first.machine.cloud).scope));
  const holders = bookings.all.filter(({ state }) => state === 'granted');
  const granted = holders.find(({ by }) => by.runId === roomOf);
  const holder = isUnderWay ? bookingForRecount(granted, claims, disrupted) : granted;
  const missing = lacking(holder?.claims ?? [], claims);
  if (!holder || missing)
    return heldBack(`it has not been given room${missing ? ` under ${limitTitle(missing)}` : ''}`);

  const asker = { workflowId: holder.by.workflowId, namespace: info.namespace };
  const censuses = await untilReadable(() =>
    takeCensuses(
      new Site(clouds, client, Date.now(), asker),
      limitsIn([holder]),
      claimsIn([...holders, holder], entries),
    ),
  );
  const tallies = new Map(Object.entries(censuses).map(([key, each]) => [key, tallyOf(each)]));
  const blockers = blockersOfHolder({ bookings: holders, tallies, entries }, holder);
  return blockers.length > 0 ? heldBack(`it has no room: ${describeBlockers(blockers)}`) : undefined;
}

/**
 * Work that is under way has locks, so it cannot queue for a grant that it lacks, as after a reset. It is counted all the
 * same, and only for the machines that it takes down now.
 */
function bookingForRecount(granted: Booking | undefined, claims: Claim[], disrupted: Disrupted[]): Booking {
  const ids = new Set(disrupted.map(({ machine }) => bareId(machine.id)));
  const held = granted?.claims.filter(({ machine }) => ids.has(bareId(machine.id))) ?? [];
  const nobody = { workflowId: '', runId: '', workflow: '' };
  return { by: nobody, number: 0, state: 'granted', ...granted, claims: joinedClaims([...held, ...claims]) };
}

function foreignPolicies(clouds: Clouds, { machine, limits }: Claim): Policy[] {
  const isClaimed = ({ name }: Policy): boolean => limits.some((each) => each.type === 'policy' && each.name === name);
  return policiesOn(clouds, machine.cloud).filter((each) => isClaimed(each) && hasOtherLedger(clouds, each, machine));
}

async function untilReadable(take: () => Promise<Record<string, Census>>): Promise<Record<string, Census>> {
  for (const gapMs of READ_AGAIN_AFTER_MS) {
    const censuses = await take();
    if (Object.values(censuses).every(({ unreadable }) => unreadable === undefined)) return censuses;
    await sleep(gapMs);
  }
  return take();
}

/** If it cannot be read which policies cover the machine, all may, and their censuses decide. */
async function claimOf(clouds: Clouds, { machine, facts }: Disrupted): Promise<Claim> {
  const all = policiesOn(clouds, machine.cloud, machine.kind).map(({ name }): Limit => ({ type: 'policy', name }));
  const limits = all.length > 0 ? await policyLimitsOf(clouds, machine, Date.now(), facts).catch(() => all) : [];
  return { machine, limits };
}
