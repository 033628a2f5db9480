import type { Effect, ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { bareId } from '../contract/ids';
import type { Parsed } from '../contract/inputs';
import { formatDuration, MINUTE } from '../contract/duration';
import {
  costsOf,
  deletionOf,
  dependentStops,
  describeResource,
  distinct,
  effectsAhead,
  erasuresOf,
  isErasure,
  mayBeRunning,
  volumeFates,
} from './effects';
import { SHUTDOWN_MS } from './goals';
import { deploymentOf, deprovisioningOf, powerOf, powerWords, reimagingOf, terminationOf } from './goals-of';
import type { Goal, VolumeChange } from './stored/goal';
import { type AttachedVolume, hasOtherTenant, type Observation } from './stored/observation';
import { capitalised } from './ui-text';

// What each operation would do, as a pure function of its input and of what was observed.

export interface Found {
  /** The operation's target, measured against the first goal that it has. */
  target: Observation;
  /** What the later goals were measured against, in their order. Each plan says which it takes. */
  later?: Observation[];
  /** A move that was begun or approved before its detach was an effect. */
  withoutDetachEffect?: boolean;
}

export interface Plan {
  /** Empty if nothing is to be done. */
  steps: string[];
  effects: Effect[];
  /** Whether there is anything to write. */
  writes: boolean;
  warning?: string;
}

interface PlannedStep {
  text: string;
  effects?: Effect[];
  /** It only says what is left alone or waited for. */
  readOnly?: boolean;
}

export const DOWNTIME_NOT_ALLOWED = 'the server must be stopped for this, and allowDowntime is not set';

export function throwIfRefused({ next }: Observation): void {
  if (next.kind === 'refuse') throw new Refusal(next.type, next.message);
}

export function isReached({ next }: Observation): boolean {
  return next.kind === 'reached';
}

/** The fields of a dry run's result that tell its plan. */
export function dryRunOf({ steps, effects }: Plan): Pick<Plan, 'steps' | 'effects'> & ReturnType<typeof costsOf> {
  return { steps: steps.length > 0 ? steps : ['Nothing to do: it is already so.'], effects, ...costsOf(effects) };
}

/** Fails as the real run would if anything that was observed is refused. */
function planOf({ target, later = [] }: Found, candidates: (PlannedStep | false | undefined)[]): Plan {
  [target, ...later].forEach(throwIfRefused);
  const own = candidates.filter((step) => !!step);
  const waiting = own.length > 0 && target.next.kind === 'wait' ? [`Wait for ${target.next.for}.`] : [];
  const steps = own.map(({ text, effects = [] }) => {
    const { downtime, dataLoss } = costsOf(effects);
    const costs = [downtime && 'downtime', dataLoss && 'data loss'].filter(Boolean).join(' and ');
    return `${text}${costs && ` (${costs})`}.`;
  });
  const effects = distinct(own.flatMap((step) => step.effects ?? []));
  return { steps: [...waiting, ...steps], effects, writes: own.some(({ readOnly }) => !readOnly) };
}

function named(kind: ResourceKind, given: string, { facts }: Observation, cloud?: string): string {
  return describeResource({ kind, id: facts.id ?? given, name: facts.name }, cloud);
}

export function requireExisting({ facts }: Observation, mustExist: boolean): void {
  if (mustExist && !facts.exists) throw new Refusal('NotFound', 'it does not exist, or belongs to another project');
}

/** A teardown in the wrong cloud, or of a mistyped ID, finds nothing too. */
function warnIfMissing(plan: Plan, { facts }: Observation, resource: string, cloud: string): Plan {
  if (facts.exists) return plan;
  const places = Object.entries(facts.location ?? {}).flatMap(([kind, name]) => (name ? [`${kind} ${name}`] : []));
  const where = [`cloud "${cloud}"`, ...places].join(', ');
  return { ...plan, warning: `There is no ${resource} in ${where}. Set mustExist to make that a failure.` };
}

/** `later` has each volume that `deleteVolumes` lists, and a hold's stop. */
export function planTermination(input: Parsed<'terminateServer'>, found: Found): Plan {
  const { target, later = [] } = found;
  throwIfRefused(target);
  requireExisting(target, input.mustExist);
  const goal = terminationOf(input);
  const server = named('server', input.serverId, target, input.cloud);
  const deletes = !isReached(target);
  const own = effectsAhead(goal, target).filter(({ kind }) => kind === 'server');
  const stop = own.filter(({ action }) => action === 'stop');
  const { kept, withServer, asked } = volumeFates(goal, target.facts);
  const volumeStep = (attached: AttachedVolume, why = ''): PlannedStep | false => {
    const seen = later.find(({ facts }) => facts.id === bareId(attached.id))?.facts;
    const volume = { ...attached, name: attached.name ?? seen?.name, managedBy: attached.managedBy ?? seen?.managedBy };
    const effects = deletionOf(volume);
    return effects.length > 0 && seen?.exists !== false && { text: `Delete ${volumeWords(volume)}${why}`, effects };
  };
  const bootsFromVolume = target.facts.volumes?.some(({ rootDisk }) => rootDisk === 'volume');
  const hold = deletes && input.hold;
  const plan = planOf(found, [
    !!hold && mayBeRunning(target.facts) && { text: `Stop ${server}`, effects: stop },
    ...(hold && mayBeRunning(target.facts)
      ? erasureSteps(erasuresOf({ kind: 'serverPower', serverId: input.serverId, power: 'off' }, target.facts))
      : []),
    !!hold && { text: `Hold it for ${formatDuration(hold)}; cancelling, or starting it, spares it` },
    !hold && needsStop(target) && { text: `Stop ${server} to keep its volumes`, effects: stop },
    deletes && { text: `Delete ${server}${bootsFromVolume ? '' : ' and its local root disk'}`, effects: own },
    ...withServer.map((volume) => deletes && volumeStep(volume, ', which goes with the server')),
    ...asked.map((volume) => volumeStep(volume)),
    ...kept.map((volume) => ({ text: `Keep ${volumeWords(volume)}`, readOnly: true })),
  ]);
  return warnIfMissing(plan, target, `server ${input.serverId}`, input.cloud);
}

function volumeWords({ id, name, rootDisk, managedBy }: AttachedVolume): string {
  return `${describeResource({ kind: 'volume', id, name })}, ${rootDisk ? 'its root disk' : 'a data volume'}${whose(managedBy)}`;
}

function whose(managedBy: string | undefined): string {
  return managedBy ? `, which belongs to ${managedBy}` : '';
}

function needsStop({ next }: Observation): boolean {
  return next.kind === 'step' && next.needsStop === true;
}

export function planVolumeChange(goal: VolumeChange, input: Parsed<'attachVolume'>, found: Found): Plan {
  return planOf(found, volumeChangeSteps(goal, found.target, input.allowDowntime, input.cloud));
}

function volumeChangeSteps(
  goal: VolumeChange,
  seen: Observation,
  allowDowntime: boolean,
  cloud: string,
  volume = `volume ${goal.volumeId}`,
): (PlannedStep | false)[] {
  if (needsStop(seen) && !allowDowntime) throw new Refusal('Conflict', DOWNTIME_NOT_ALLOWED);
  const server = named('server', goal.serverId, seen, cloud);
  const effects = effectsAhead(goal, seen);
  const text = goal.kind === 'volumeAttached' ? `Attach ${volume} to ${server}` : `Detach ${volume} from ${server}`;
  const stop = effects.filter(({ action }) => action === 'stop');
  return [
    needsStop(seen) && { text: `Stop ${server}`, effects: stop },
    ...erasureSteps(effects),
    !isReached(seen) && { text, effects: effects.filter(({ action }) => action === 'detach') },
    stop.length > 0 && { text: `Start ${server} again` },
  ];
}

/** `later` has the attach, and then the detach if another server has the volume. */
export function planMove({ cloud, volumeId, toServerId, allowDowntime }: Parsed<'moveVolume'>, found: Found): Plan {
  const { target, later: [attach, detach] = [] } = found;
  if (!target.facts.exists) throw new Refusal('NotFound', 'the volume does not exist, or belongs to another project');
  const volume = named('volume', volumeId, target);
  const steps = (goal: VolumeChange, seen?: Observation): (PlannedStep | false)[] =>
    seen ? volumeChangeSteps(goal, seen, allowDowntime, cloud, volume) : [];
  const isEffect = !found.withoutDetachEffect;
  return planOf(found, [
    ...steps({ kind: 'volumeDetached', serverId: detach?.facts.id ?? '', volumeId, isEffect }, detach),
    ...steps({ kind: 'volumeAttached', serverId: toServerId, volumeId }, attach),
  ]);
}

export function planVolumeDeletion({ cloud, volumeId, mustExist }: Parsed<'deleteVolume'>, found: Found): Plan {
  const { target } = found;
  throwIfRefused(target);
  requireExisting(target, mustExist);
  const effects = effectsAhead({ kind: 'volumeGone', volumeId }, target);
  const text = `Delete ${named('volume', volumeId, target, cloud)}${whose(target.facts.managedBy)}`;
  return warnIfMissing(planOf(found, [!isReached(target) && { text, effects }]), target, `volume ${volumeId}`, cloud);
}

export function planPower(input: Parsed<'setPower'>, found: Found): Plan {
  const { target } = found;
  const machine = named(input.serverId ? 'server' : 'host', input.serverId ?? input.hostId ?? '', target, input.cloud);
  if (isReached(target)) return planOf(found, []);
  const goal = powerOf(input);
  const effects = effectsAhead(goal, target);
  const text = `${capitalised(powerWords[input.power].verb)} ${machine}${effects.length > 0 ? howPowerGoes(input) : ''}`;
  const own = effects.filter((effect) => !isErasure(effect));
  return planOf(found, [{ text, effects: own }, ...erasureSteps(effects), ...dependentSteps(goal, target)]);
}

function erasureSteps(effects: Effect[]): PlannedStep[] {
  return effects.filter(isErasure).map((erasure) => ({
    text: `Erase ${describeResource(erasure)}, as scratch storage does not outlast a stop`,
    effects: [erasure],
  }));
}

function howPowerGoes({ force, serverId }: Parsed<'setPower'>): string {
  if (force) return ', cutting its power at once';
  if (serverId) return '';
  return `, cutting its power only if its system cannot be asked to shut down, or takes over ${SHUTDOWN_MS / MINUTE} minutes`;
}

function dependentSteps(goal: Goal, { facts }: Observation): PlannedStep[] {
  const lasting = 'power' in goal && goal.power === 'reboot' ? '' : ', and leave it off';
  return dependentStops(goal, facts).map((stop) => ({
    text: `Stop ${describeResource(stop)}, which draws its power from it${lasting}`,
    effects: [stop],
  }));
}

/** `later` has the record's details, if there is a record. */
export function planRegistration({ cloud, name, bmc, adopt }: Parsed<'registerHost'>, found: Found): Plan {
  const seen = found.later?.[0] ?? found.target;
  if (isReached(seen)) return planOf(found, []);
  return planOf(found, [
    seen.next.kind === 'step' && { text: `${seen.next.summary} (on ${cloud})` },
    { text: `Check that the BMC at ${bmc.address} answers, leaving disks and power untouched` },
    adopt && seen.facts.stage !== 'provisioned' && { text: `Adopt host ${name} as it runs` },
  ]);
}

export function planInspection({ cloud, hostId }: Parsed<'inspectHost'>, found: Found): Plan {
  const host = named('host', hostId, found.target, cloud);
  const goal = { kind: 'hostInspected', hostId } as const;
  const text = `Boot idle ${host} to read its hardware, leaving its disks untouched`;
  return planOf(found, [{ text, effects: effectsAhead(goal, found.target) }, ...dependentSteps(goal, found.target)]);
}

/** `later` has the teardown, if the host is to be reimaged. A host that is yet to be allocated does not exist. */
export function planProvisioning(input: Parsed<'provisionHost'>, found: Found): Plan {
  const { target, later: [teardown] = [] } = found;
  if (!target.facts.exists) {
    const allocate = { text: `Allocate a free host that meets the constraints (on ${input.cloud})` };
    return planOf(found, [allocate, { text: `Deploy ${input.image} on it` }]);
  }
  const hostId = target.facts.id ?? input.hostId ?? '';
  const host = named('host', hostId, target, input.cloud);
  const effects = teardown && effectsAhead(reimagingOf(input, hostId, target.facts), teardown);
  return planOf({ target: teardown ?? target }, [
    effects && { text: `Tear down and clean ${host}`, effects },
    !isReached(target) && { text: `Deploy ${input.image} on ${host}` },
    ...(isReached(target) ? [] : dependentSteps(deploymentOf(input, hostId, ''), target)),
  ]);
}

/** The input's `expectedTenancy` must be the tenancy that the run has noted, if it has noted one. */
export function planDeprovisioning(input: Parsed<'deprovisionHost'>, found: Found): Plan {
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
  const plan = planOf(found, [
    tearsDown && { text: `Tear down ${host} and clean it, ${erasing}`, effects: effectsAhead(goal, target) },
    remove && facts.exists && { text: `Power off ${host} and delete its record`, effects: removal },
    ...(tearsDown || remove ? dependentSteps(goal, target) : []),
    !remove && abandonOnFailure && tearsDown && { text: 'Delete its record if the attempts run out', effects: removal },
    waitForReservation &&
      reservationId !== undefined && {
        text: `Wait until reservation ${reservationId} is free or reclaimed`,
        readOnly: true,
      },
  ]);
  return warnIfMissing(plan, target, `host ${input.hostId}`, input.cloud);
}
