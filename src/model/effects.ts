import { sha256 } from '@noble/hashes/sha2';
import type { Action, Effect } from '../contract/effects';
import { bareId } from '../contract/ids';
import { NO_TENANCY } from '../contract/limits';
import { actionsOf, definitionOf, destroys } from './goals';
import type { Goal, ServerGone } from './stored/goal';
import type { AttachedVolume, Facts, Observation, SentSteps } from './stored/observation';

/** What these actions on a goal's target come to, as things stand. */
export function effectsOf(goal: Goal, facts: Facts, actions: readonly Action[], sent: SentSteps = []): Effect[] {
  const { target, inUse } = definitionOf(goal);
  const { kind } = target;
  if (!facts.exists || kind === 'other') return [];
  const resource = { kind, id: facts.id ?? bareId(target.id), name: facts.name || undefined };
  // A teardown boots what it cleans, and a failed deletion leaves the power unknown. Neither stops anything anew.
  const runs = mayBeRunning(facts) && inUse(facts) && !sent.some(({ does }) => does?.some(destroys));
  const effects: Effect[] = [];
  const script = facts.rebootDigest ? { digest: facts.rebootDigest } : {};
  if (actions.includes('stop') && runs) effects.push({ action: 'stop', ...resource, ...script });
  if (actions.includes('detach') && goal.kind === 'volumeDetached') effects.push(detachOf(goal.volumeId, resource.id));
  if (actions.includes('wipe')) {
    effects.push({ action: 'wipe', ...resource, tenancy: ('tenancy' in goal && goal.tenancy) || undefined });
  }
  if (actions.includes('delete')) effects.push({ action: 'delete', ...resource });
  if (actions.includes('delete') && goal.kind === 'serverGone') {
    effects.push(...(facts.volumes ?? []).filter((volume) => goesWithServer(volume)).flatMap(deletionOf));
  }
  return [...effects, ...erasuresOf(goal, facts, actions), ...dependentStops(goal, facts)];
}

/** What a server's stop does to its scratch storage. A termination has the deletion of those volumes instead. */
export function erasuresOf(
  goal: Goal,
  { power, scratchVolumes = [] }: Facts,
  actions: readonly Action[] = actionsOf(goal),
): Effect[] {
  const isReboot = goal.kind === 'serverPower' && goal.power === 'reboot';
  if (!actions.includes('stop') || power === 'off' || isReboot || goal.kind === 'serverGone') return [];
  return scratchVolumes.map(({ id }) => ({ action: 'wipe', kind: 'volume', id }));
}

/** A machine's stop, by the reboot script that these planned effects show, if any. */
export function stopOf(machine: Pick<Effect, 'kind' | 'id' | 'name'>, planned: Effect[] = []): Effect {
  const digest = planned.find(({ action }) => action === 'stop')?.digest;
  return { action: 'stop', ...machine, ...(digest ? { digest } : {}) };
}

export function isErasure({ action, kind }: Effect): boolean {
  return action === 'wipe' && kind === 'volume';
}

export function dependentStops(goal: Goal, { dependents = [] }: Facts): Effect[] {
  return definitionOf(goal).cutsPower
    ? dependents.map(({ id, name }) => ({ action: 'stop', kind: 'host', id, name }))
    : [];
}

/** Every effect that is still ahead on the way to a goal. */
export function effectsAhead(goal: Goal, { facts, next }: Observation, sent: SentSteps = []): Effect[] {
  if (next.kind === 'reached' || next.kind === 'refuse') return [];
  const step = next.kind === 'step' ? next : undefined;
  const own = effectsOf(goal, { ...facts, volumes: [] }, actionsOf(goal, step), sent);
  const volumes = goal.kind === 'serverGone' ? doomedVolumes(goal, facts).flatMap(deletionOf) : [];
  return distinct([...own, ...volumes, ...effectsOf(goal, facts, step?.does ?? [], sent)]);
}

/** Whether the provider has anything running here, as far as it can tell. */
export function mayBeRunning({ exists, power }: Facts): boolean {
  return exists && power !== 'off' && power !== 'standby';
}

/** What becomes of each volume when its server is terminated. */
export interface VolumeFates {
  kept: AttachedVolume[];
  withServer: AttachedVolume[];
  /** Those that `deleteVolumes` asks for, whether the server has them or not. */
  asked: AttachedVolume[];
}

/** Whether `deleteVolumes: true` asks for this volume of the server. */
export function wildcardCovers(
  { deleteVolumes, includeManaged }: ServerGone,
  { shared, managedBy }: Partial<AttachedVolume>,
): boolean {
  return deleteVolumes === true && !shared && (!managedBy || includeManaged === true);
}

export function volumeFates(goal: ServerGone, { volumes = [] }: Facts): VolumeFates {
  const { deleteVolumes, keepVolumes } = goal;
  const listed = new Map((Array.isArray(deleteVolumes) ? deleteVolumes : []).map((id) => [bareId(id), id]));
  const fates: VolumeFates = { kept: [], withServer: [], asked: [] };
  for (const volume of volumes) {
    if (listed.delete(bareId(volume.id)) || wildcardCovers(goal, volume)) fates.asked.push(volume);
    else fates[goesWithServer(volume, keepVolumes) ? 'withServer' : 'kept'].push(volume);
  }
  for (const id of listed.values()) fates.asked.push({ id, goesWithServer: false, shared: false });
  return fates;
}

/** The server's own volumes that its termination deletes. */
export function doomedVolumes(goal: ServerGone, facts: Facts): AttachedVolume[] {
  const { withServer, asked } = volumeFates(goal, facts);
  return [...withServer, ...asked].filter((volume) => facts.volumes?.includes(volume));
}

function goesWithServer(volume: AttachedVolume, keepVolumes = false): boolean {
  return volume.goesWithServer && !volume.shared && (!keepVolumes || volume.rootDisk === 'local');
}

export function deletionOf({ id, name, rootDisk }: AttachedVolume): Effect[] {
  return rootDisk === 'local' ? [] : [{ action: 'delete', kind: 'volume', id: bareId(id), name: name || undefined }];
}

export function detachOf(volumeId: string, serverId: string): Effect {
  return { action: 'detach', kind: 'volume', id: bareId(volumeId), serverId: bareId(serverId) };
}

/** The effects of ending a host's tenancy. */
export function wipeOf(host: Pick<Effect, 'kind' | 'id' | 'name'>, tenancy: string | undefined): Effect[] {
  return [
    { action: 'stop', ...host },
    { action: 'wipe', ...host, tenancy: tenancy === NO_TENANCY ? undefined : tenancy },
  ];
}

export function distinct(effects: Effect[]): Effect[] {
  return [...new Map(effects.map((effect) => [keyOf(effect), effect])).values()];
}

/** Equal for two effects that differ at most in their names. */
export function keyOf({ action, kind, id, tenancy, serverId, command, digest }: Effect): string {
  if (action === 'run') return JSON.stringify([action, kind, bareId(id), command, digest]);
  if (action === 'stop' && digest) return JSON.stringify([action, kind, bareId(id), undefined, digest]);
  return JSON.stringify([action, kind, bareId(id), serverId ? bareId(serverId) : tenancy?.toLowerCase()]);
}

/** Eight characters that stand for an effect in a `Consent`, so that a plan of 10,000 fits in a payload. Stored. */
export function digestOf(effect: Effect): string {
  const alphabet = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
  return Array.from(sha256(keyOf(effect)).subarray(0, 8), (byte) => alphabet[byte % 64]).join('');
}

/** The digests that these effects consent to. Who may wipe a tenant may also clean the host once it has left. */
export function consentTo(effects: Effect[]): string[] {
  return [...new Set(effects.flatMap((effect) => [effect, { ...effect, tenancy: undefined }]).map(digestOf))];
}

/** Why these effects go beyond the consent, if they do. */
export function planChange(effects: Effect[], approved: string[] | undefined): string | undefined {
  if (!approved) return undefined;
  const has = (effect: Effect): boolean => approved.includes(digestOf(effect));
  // Who may delete a volume may also erase it.
  const outside = effects.filter(
    (effect) => !has(effect) && !(isErasure(effect) && has({ ...effect, action: 'delete' })),
  );
  return outside[0] && `It would now ${outside.map(describeEffect).join(' and ')}, which was not approved.`;
}

/** Such as `delete volume 1234 ("db-data")`. */
export function describeEffect(effect: Effect): string {
  const { action, tenancy, serverId, command, digest } = effect;
  if (action === 'run')
    return `run command "${command}"${digest ? ` (digest ${digest})` : ''} on ${describeResource(effect)}`;
  const whose = serverId ? ` from server ${serverId}` : tenancy ? ` of tenancy ${tenancy}` : '';
  return `${action} ${describeResource(effect)}${whose}${digest ? ` with its reboot script (digest ${digest})` : ''}`;
}

export function describeResource({ kind, id, name }: Pick<Effect, 'kind' | 'id' | 'name'>, cloud?: string): string {
  const beside = [name && name !== id && `"${name}"`, cloud && `on ${cloud}`].filter(Boolean).join(' ');
  return `${kind} ${id}${beside && ` (${beside})`}`;
}

export function losesData({ action, kind }: Effect): boolean {
  return action === 'wipe' || (action === 'delete' && kind !== 'host');
}

export function costsOf(effects: Effect[]): { downtime: boolean; dataLoss: boolean } {
  return { downtime: effects.some(({ action }) => action === 'stop'), dataLoss: effects.some(losesData) };
}
