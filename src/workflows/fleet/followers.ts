import type { Effect } from '../../contract/effects';
import { plainId } from '../../contract/ids';
import { consentTo, costsOf, describeEffect, distinct, isErasure } from '../../model/effects';
import type { FleetMember, MemberEnding, RawInput } from '../../model/stored/fleet';
import { operationNamed } from '../../operations';
import type { Situation } from '../../operations/definition';
import { addTo } from '../../model/lists';
import { destinationOf, titleOf, volumeWorkOf } from '../../operations/fleet/members';
import { addToPlan } from '../../operations/fleet/plan';
import type { FleetState } from './state';

// A dry run sees things as they are now. A member that follows another on one server, host or volume will find them
// otherwise, so it is planned with every effect that its input could have.

/** Whether the dry run met a refusal that no earlier member can mend. */
export function isLasting({ errorType = '' }: MemberEnding): boolean {
  return ['Protected', 'Unauthorized', 'Unsupported'].includes(errorType);
}

export function markFollowers(members: FleetMember[]): void {
  const latest = new Map<unknown, number>();
  for (const member of members) {
    const earlier = member.resources.flatMap((key) => latest.get(key) ?? []);
    if (earlier.length > 0) member.after = Math.max(...earlier);
    if (repeatsReboot(member, members[member.after ?? -1])) member.repeats = true;
    for (const key of member.resources) latest.set(key, member.index);
  }
}

/** Other duplicates find their work done. A machine does not show that it has just been rebooted. */
function repeatsReboot(member: FleetMember, leader: FleetMember | undefined): boolean {
  const reboots = ({ workflow, input }: FleetMember): boolean =>
    operationNamed(workflow).power?.(input) === 'reboot' && !input.dryRun;
  const hooksOf = ({ input }: FleetMember): string => JSON.stringify(input.hooks ?? []);
  return !!leader && reboots(leader) && reboots(member) && hooksOf(leader) === hooksOf(member);
}

/** A follower's dry run leaves out what would refuse it only as things are now, and so hide its effects. */
export function dryRunInput(
  given: RawInput,
  { workflow, after, index }: FleetMember,
  members: FleetMember[],
): RawInput {
  if (after === undefined) return { ...given, dryRun: true };
  const isMoved = (id: string): boolean =>
    members.some((each) => each.index < index && plainId(each.input.volumeId ?? '') === plainId(id));
  const { volumes } = operationNamed(workflow);
  return { ...given, ...(volumes && volumes.without?.(given, isMoved)), dryRun: true, expect: undefined };
}

export function planFollowers({ plan, members, showsDetach = false }: FleetState): void {
  const users = new Map<unknown, FleetMember[]>();
  for (const member of members) {
    const { dryRun } = member;
    member.dryRun = undefined;
    if (dryRun) {
      const key = destinationOf(member) ? member.id : member.resources[0];
      addToPlan(plan, member, asFollower(member, dryRun, users.get(key) ?? [], members, showsDetach));
    }
    for (const key of member.resources) addTo(users, key, member);
  }
}

/** `earlier` are those on its server or host, or on the volume that it moves. */
function asFollower(
  member: FleetMember,
  dryRun: MemberEnding,
  earlier: FleetMember[],
  members: FleetMember[],
  showsDetach: boolean,
): MemberEnding {
  const leader = earlier.at(-1);
  if (member.input.hostId && leader && !dryRun.outcome) {
    member.unregistered = leader.unregistered;
    member.id = leader.unregistered ? member.id : leader.id;
  }
  if (!dryRun.outcome && member.heldTo) member.heldTo = leader?.heldTo;
  if (member.repeats)
    return { outcome: 'planned', steps: ['Repeats the reboot before it, so it is not run.'], effects: [] };
  const effects = distinct([
    ...possibleEffects(member, dryRun, earlier),
    ...(dryRun.effects ?? []).filter(isErasure),
  ]).filter(({ action }) => showsDetach || action !== 'detach');
  const may =
    effects.length > 0 ? `It may ${effects.map(describeEffect).join(', ')}.` : 'It stops and deletes nothing.';
  return {
    outcome: 'planned',
    steps: [`Runs after ${titleOf(members[member.after ?? -1] ?? member)}.`, may],
    effects,
    ...costsOf(effects),
    needsApproval: dryRun.needsApproval,
    policies: dryRun.policies,
    keptVolumeIds: dryRun.keptVolumeIds?.filter(
      (id) => !earlier.some(({ input }) => plainId(input.volumeId ?? '') === id),
    ),
  };
}

/** By its plan, or by its input in a fleet that has none. */
export function mayDisrupt(member: FleetMember): boolean {
  return (member.planned?.effects ?? possibleEffects(member, {}, [])).length > 0;
}

function possibleEffects(member: FleetMember, dryRun: Situation['dryRun'], earlier: FleetMember[]): Effect[] {
  const { workflow, input, id = '', name } = member;
  const operation = operationNamed(workflow);
  const expected = operation.tenancy ? operation.tenancy.expected(input)?.trim() : undefined;
  const tenantChanges = earlier.some((each) => operationNamed(each.workflow).tenancy);
  const own = operation.atMost(input, {
    target: { kind: operation.target(input).kind, id, name },
    dryRun,
    earlier: earlier.map((each) => ({
      serverId: destinationOf(each) ?? each.input.serverId ?? undefined,
      volume: volumeWorkOf(each),
    })),
    tenancy: expected ?? (tenantChanges ? undefined : member.heldTo),
  });
  const stopsDependentHost = (effect: Effect): boolean =>
    effect.action === 'stop' && effect.kind === 'host' && effect.id !== id;
  // Only the dry run knows the commands of its hooks.
  return [...own, ...(dryRun.effects ?? []).filter((effect) => stopsDependentHost(effect) || effect.action === 'run')];
}

/** Holds the later members on a host to what this one left there, so that none of them touches a stranger. */
export function handDown({ workflow }: FleetMember, ending: MemberEnding, later: FleetMember[]): void {
  const { hostId } = ending;
  const rules = operationNamed(workflow).tenancy;
  const left = rules && rules.after(ending);
  for (const member of later) {
    const { tenancy } = operationNamed(member.workflow);
    if (left && tenancy && tenancy.ends(member.input) && !tenancy.expected(member.input)) member.heldTo = left;
    if (member.unregistered && hostId) Object.assign(member, { id: hostId, unregistered: undefined });
    if ((member.consent ?? member.planned) && member.after !== undefined)
      member.consent = consentTo(possibleEffects(member, member.planned ?? {}, []));
  }
}
