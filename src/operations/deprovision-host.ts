import type { Effect } from '../contract/effects';
import { NO_TENANCY } from '../contract/limits';
import { effectsAhead, wipeOf } from '../model/effects';
import { dependentSteps, fromListing, isReached, named, planOf, warnIfMissing } from '../model/plans';
import type { Goal, HostReleased } from '../model/stored/goal';
import { type Facts, hasOtherTenant } from '../model/stored/observation';
import { defineSchemas, hostDefaults, type InputOf, type Operation, safeToRepeat } from './definition';

const schemas = defineSchemas(({ z, onExisting, hostId, label, flag, id, mustExist, commonResult, tenancy }) => ({
  input: z.strictObject({
    ...onExisting,
    hostId,
    expectedTenancy: label
      .optional()
      .describe(`Touch the host only while it has this tenancy or none; \`${NO_TENANCY}\` matches no tenant`),
    erase: z.boolean().optional().describe("Whether to erase the disks; left out, the site's policy"),
    remove: flag("Also delete the host's record"),
    abandonOnFailure: z
      .boolean()
      .optional()
      .describe('Delete the record even if the attempts run out; follows `remove` if left out'),
    waitForReservation: flag("Wait until the host's hardware reservation is free or reclaimed", true),
    reservationId: id.optional().describe('Watch this reservation even if the device is already gone'),
    mustExist,
  }),
  result: z.object({
    outcome: z.enum(['deprovisioned', 'already-deprovisioned', 'reassigned', 'abandoned', 'planned']),
    ...commonResult,
    hostId: z.string(),
    tenancy,
    removed: z.boolean().optional().describe("With `remove`: whether this run saw the host's record go"),
    reservation: z.object({ id: z.string(), state: z.enum(['provisionable', 'reclaimed']) }).optional(),
  }),
}));

type Input = InputOf<typeof schemas>;

export const deprovisionHost: Operation<typeof schemas> = {
  schemas,
  defaults: { ...hostDefaults, retry: { ...hostDefaults.retry, maximumAttempts: 4 } },
  words: {
    title: ({ hostId }) => `deprovision host ${hostId}`,
    action: () => 'deprovision',
    shows: [],
    skipsErasing: ({ erase }) => erase === false,
  },
  target: ({ hostId }) => ({ kind: 'host', id: hostId }),
  goals: (input) => deprovisioningOf(input),
  /** The input's `expectedTenancy` must be the tenancy that the run has noted, if it has noted one. */
  plan(input, found) {
    const { target } = found;
    const { facts } = target;
    const [goal] = deprovisioningOf(input, facts);
    const host = named('host', input.hostId, target, input.cloud);
    if (hasOtherTenant(facts, goal.tenancy)) {
      const untouched = { text: `Leave ${host} alone: it has another tenancy by now`, readOnly: true };
      return planOf({ target: { ...target, next: { kind: 'reached' } } }, [untouched]);
    }
    const { erase, remove, abandonOnFailure, waitForReservation, reservationId = facts.reservationId } = input;
    const erasing = erase === undefined ? "as the site's policy says" : erase ? 'erasing its disks' : 'without erasing';
    const tearsDown = !isReached(target);
    const resource = { kind: 'host', id: facts.id ?? input.hostId, name: facts.name || undefined } as const;
    const removal: Effect[] = [{ action: 'delete', ...resource }];
    // A host can run something that the provider knows no tenant of.
    if (remove && facts.power === 'on') removal.unshift({ action: 'stop', ...resource });
    const planned = planOf(found, [
      tearsDown && { text: `Tear down ${host} and clean it, ${erasing}`, effects: effectsAhead(goal, target) },
      remove && facts.exists && { text: `Power off ${host} and delete its record`, effects: removal },
      ...(tearsDown || remove ? dependentSteps(goal, target) : []),
      !remove &&
        abandonOnFailure &&
        tearsDown && { text: 'Delete its record if the attempts run out', effects: removal },
      waitForReservation &&
        reservationId !== undefined && {
          text: `Wait until reservation ${reservationId} is free or reclaimed`,
          readOnly: true,
        },
    ]);
    return warnIfMissing(planned, target, `host ${input.hostId}`, input.cloud);
  },
  atMost: ({ remove, abandonOnFailure }, { target, tenancy }) => [
    ...wipeOf(target, tenancy),
    ...(remove || abandonOnFailure ? [{ action: 'delete', ...target } as const] : []),
  ],
  isTeardown: true,
  repeat: {
    ...safeToRepeat,
    narrow: ({ expectedTenancy, reservationId, waitForReservation }, firstSeen) => ({
      expectedTenancy: expectedTenancy ?? firstSeen.tenancy ?? NO_TENANCY,
      reservationId: reservationId ?? (waitForReservation ? firstSeen.reservationId?.toLowerCase() : undefined),
    }),
  },
  selection: {
    kinds: ['host'],
    found: ({ erase }, listed) => ({ target: fromListing(listed, listed.stage === 'free' && !erase) }),
    needsRunning: () => false,
    singleTargetFields: () => ['expectedTenancy', 'reservationId'],
  },
  tenancy: {
    ends: () => true,
    expected: ({ expectedTenancy }) => expectedTenancy,
    limitTo: (_, tenancy) => ({ expectedTenancy: tenancy }),
    after: () => NO_TENANCY,
  },
  volumes: false,
  delayedBy: false,
  neverNull: ['expectedTenancy', 'erase', 'abandonOnFailure'],
  canonical: ({ abandonOnFailure, remove }) => ({ abandonOnFailure: abandonOnFailure ?? remove }),
};

/** Without `expectedTenancy`, it ends the tenancy that `facts` show. */
export function deprovisioningOf(input: Input, facts?: Facts): [HostReleased, ...Goal[]] {
  const { hostId, erase, remove, reservationId, expectedTenancy = facts?.tenancy ?? NO_TENANCY } = input;
  const tenancy = expectedTenancy === NO_TENANCY ? null : expectedTenancy;
  const release: HostReleased = { kind: 'hostReleased', hostId, tenancy, erase, removing: remove };
  return reservationId ? [release, { kind: 'reservationObserved', reservationId }] : [release];
}
