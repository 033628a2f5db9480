import type { Effect } from '../../contract/effects';
import { NO_TENANCY } from '../../contract/limits';
import { consentTo, costsOf, describeEffect, detachOf, distinct, isErasure } from '../../model/effects';
import { addTo, plainId } from '../../model/fleet-members';
import { addToPlan } from '../../model/fleet-plan';
import type { FleetMember, MemberEnding, RawInput } from '../../model/stored/fleet';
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
  const reboots = ({ input }: FleetMember): boolean => input.power === 'reboot' && !input.dryRun;
  const hooksOf = ({ input }: FleetMember): string => JSON.stringify(input.hooks ?? []);
  return !!leader && reboots(leader) && reboots(member) && hooksOf(leader) === hooksOf(member);
}

/** A follower's dry run leaves out what would refuse it only as things are now, and so hide its effects. */
export function dryRunInput(given: RawInput, { after, index }: FleetMember, members: FleetMember[]): RawInput {
  if (after === undefined) return { ...given, dryRun: true };
  const isMoved = (id: string): boolean =>
    members.some((each) => each.index < index && plainId(each.input.volumeId ?? '') === plainId(id));
  const listed = given.deleteVolumes;
  const deleteVolumes = Array.isArray(listed) ? listed.filter((id) => !isMoved(id)) : listed;
  return { ...given, dryRun: true, expect: undefined, deleteVolumes };
}

export function planFollowers({ plan, members, showsDetach = false }: FleetState): void {
  const users = new Map<unknown, FleetMember[]>();
  for (const member of members) {
    const { dryRun } = member;
    member.dryRun = undefined;
    if (dryRun) {
      const key = member.workflow === 'moveVolume' ? member.id : member.resources[0];
      addToPlan(plan, member, asFollower(member, dryRun, users.get(key) ?? [], showsDetach));
    }
    for (const key of member.resources) addTo(users, key, member);
  }
}

/** `earlier` are those on its server or host, or on the volume that it moves. */
function asFollower(
  member: FleetMember,
  dryRun: MemberEnding,
  earlier: FleetMember[],
  showsDetach: boolean,
): MemberEnding {
  const leader = earlier.at(-1);
  if (member.input.hostId && leader && !dryRun.outcome) {
    member.unregistered = leader.unregistered;
    member.id = leader.unregistered ? member.id : leader.id;
  }
  if (!dryRun.outcome && member.heldTo) member.heldTo = leader?.heldTo;
  if (member.repeats)
    return { outcome: 'planned', steps: [`Repeats the reboot of #${member.after}, so it is not run.`], effects: [] };
  const effects = distinct([
    ...possibleEffects(member, dryRun, earlier),
    ...(dryRun.effects ?? []).filter(isErasure),
  ]).filter(({ action }) => showsDetach || action !== 'detach');
  const may =
    effects.length > 0 ? `It may ${effects.map(describeEffect).join(', ')}.` : 'It stops and deletes nothing.';
  return {
    outcome: 'planned',
    steps: [`Runs after #${member.after}.`, may],
    effects,
    ...costsOf(effects),
    needsApproval: dryRun.needsApproval,
    keptVolumeIds: dryRun.keptVolumeIds?.filter(
      (id) => !earlier.some(({ input }) => plainId(input.volumeId ?? '') === id),
    ),
  };
}

/** By its plan, or by its input in a fleet that has none. */
export function mayDisrupt(member: FleetMember): boolean {
  return (member.planned?.effects ?? possibleEffects(member, {}, [])).length > 0;
}

function possibleEffects(member: FleetMember, dryRun: MemberEnding, earlier: FleetMember[]): Effect[] {
  const { workflow, input, id = '', name } = member;
  const stopsOf = (servers: (string | null | undefined)[]): Effect[] =>
    servers.flatMap((server) => (server ? [{ action: 'stop', kind: 'server', id: plainId(server) } as const] : []));
  const stop: Effect = { action: 'stop', kind: input.serverId ? 'server' : 'host', id, name };
  switch (workflow) {
    case 'terminateServer':
      return [stop, { ...stop, action: 'delete' }, ...volumeDeletions(member, dryRun, earlier)];
    case 'attachVolume':
    case 'detachVolume':
      return input.allowDowntime ? [stop] : [];
    case 'moveVolume': {
      const holder = earlier.at(-1)?.input;
      const sources = [dryRun.fromServerId, holder?.toServerId ?? holder?.serverId];
      const detaches = sources.flatMap((source) =>
        source && plainId(source) !== plainId(input.toServerId ?? '') ? [detachOf(id, source)] : [],
      );
      return [...(input.allowDowntime ? stopsOf([input.toServerId, ...sources]) : []), ...detaches];
    }
    case 'deleteVolume':
      return [{ action: 'delete', kind: 'volume', id, name }];
    case 'setPower':
    case 'provisionHost':
    case 'deprovisionHost':
    case 'registerHost':
    case 'inspectHost': {
      const tenantChanges = earlier.some((each) => each.workflow.toLowerCase().endsWith('provisionhost'));
      return [...machineEffects(member, tenantChanges ? undefined : member.heldTo), ...onOtherHosts(member, dryRun)];
    }
  }
}

function machineEffects({ workflow, input, id = '', name }: FleetMember, heldTo: string | undefined): Effect[] {
  const machine = { kind: input.serverId ? 'server' : 'host', id, name } as const;
  const tenancy = input.expectedTenancy?.trim() ?? heldTo;
  const wipes = workflow === 'deprovisionHost' || input.reimage;
  const effects: (Effect | false | null | undefined)[] = [
    (wipes || (workflow === 'setPower' && input.power !== 'on')) && { action: 'stop', ...machine },
    wipes && { action: 'wipe', ...machine, tenancy: tenancy === NO_TENANCY ? undefined : tenancy },
    (input.remove || input.abandonOnFailure) && { action: 'delete', ...machine },
  ];
  return effects.filter((effect) => !!effect);
}

/** The stops of the hosts that draw their power from its own. */
function onOtherHosts(member: FleetMember, { effects = [] }: Pick<MemberEnding, 'effects'> = {}): Effect[] {
  return effects.filter(({ action, kind, id }) => action === 'stop' && kind === 'host' && id !== member.id);
}

/** Those that it would delete now, less those that leave the server first, and with those that come. */
function volumeDeletions(
  { id, input: { deleteVolumes } }: FleetMember,
  dryRun: MemberEnding,
  earlier: FleetMember[],
): Effect[] {
  const seen = new Map(dryRun.effects?.filter(({ kind }) => kind === 'volume').map((each) => [each.id, each.name]));
  const doomed = new Set(seen.keys());
  for (const { workflow, input } of earlier) {
    if (!input.volumeId) continue;
    const comes = workflow !== 'detachVolume' && plainId(input.toServerId ?? input.serverId ?? '') === id;
    if (!comes) doomed.delete(plainId(input.volumeId));
    else if (deleteVolumes === true) doomed.add(plainId(input.volumeId));
  }
  const ids = [...doomed, ...(Array.isArray(deleteVolumes) ? deleteVolumes.map(plainId) : [])];
  return ids.map((volumeId) => ({ action: 'delete', kind: 'volume', id: volumeId, name: seen.get(volumeId) }));
}

/** Holds the later members on a host to what this one left there, so that none of them touches a stranger. */
export function handDown(
  { workflow }: FleetMember,
  { outcome, hostId, tenancy }: MemberEnding,
  later: FleetMember[],
): void {
  const left = workflow === 'deprovisionHost' ? NO_TENANCY : outcome === 'provisioned' ? tenancy : undefined;
  for (const member of later) {
    if (left && !member.input.expectedTenancy && (member.workflow === 'deprovisionHost' || member.input.reimage))
      member.heldTo = left;
    if (member.unregistered && hostId) Object.assign(member, { id: hostId, unregistered: undefined });
    if ((member.consent ?? member.planned) && member.after !== undefined)
      member.consent = consentTo([...machineEffects(member, member.heldTo), ...onOtherHosts(member, member.planned)]);
  }
}
