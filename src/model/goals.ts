import { MINUTE, SECOND } from '../contract/duration';
import type { Action, ResourceKind } from '../contract/effects';
import type { Goal, GoalKind, GoalOf, PowerRequest } from './stored/goal';
import type { Facts, Step } from './stored/observation';

/** All that Rackhand knows of a goal, apart from each provider's way to it. */
export interface GoalDefinition {
  /** Completes "This cloud cannot …". */
  offer: string;
  /** What its observations are about. A hook's goals are about something `other` than the operation's resources. */
  target: { kind: ResourceKind | 'other'; id: string };
  /** The most that the way to it does to the target. `next` is the step that is due, if that is known. */
  does: Action[] | ((next?: Step) => Action[]);
  /** Whether a target that is powered on runs anything of anybody's. Left out, it does. */
  inUse?: (facts: Facts) => boolean;
  /** The way to it takes a host's power away, if only for a while, and so stops the hosts that draw theirs from it. */
  cutsPower?: boolean;
  /** For people, if the target alone does not say it. */
  noun?: string;
  /** Completes "Waiting for …" between a write and the first sign of it. */
  awaited?: string;
}

const server = (id: string): GoalDefinition['target'] => ({ kind: 'server', id });
const volume = (id: string): GoalDefinition['target'] => ({ kind: 'volume', id });
const host = (id: string): GoalDefinition['target'] => ({ kind: 'host', id });
const hasTenant = ({ tenancy }: Facts): boolean => tenancy !== undefined;
const stopIfNeeded = (next?: Step): Action[] => (next?.needsStop ? ['stop'] : []);

const goals: { [Kind in GoalKind]: (goal: GoalOf<Kind>) => GoalDefinition } = {
  serverGone: ({ serverId }) => ({
    offer: 'terminate servers',
    target: server(serverId),
    does: ['stop', 'delete'],
    awaited: `server ${serverId} to go`,
  }),
  volumeGone: ({ volumeId }) => ({
    offer: 'delete volumes',
    target: volume(volumeId),
    does: ['delete'],
    awaited: `volume ${volumeId} to go`,
  }),
  volumeObserved: ({ volumeId }) => ({ offer: 'work with volumes', target: volume(volumeId), does: [] }),
  volumeAttached: ({ serverId, volumeId }) => ({
    offer: 'attach volumes',
    target: server(serverId),
    does: stopIfNeeded,
    noun: `volume ${volumeId} on server ${serverId}`,
    awaited: `volume ${volumeId} to attach to server ${serverId}`,
  }),
  volumeDetached: ({ serverId, volumeId, isEffect }) => ({
    offer: 'detach volumes',
    target: server(serverId),
    does: (next) => [...stopIfNeeded(next), ...(isEffect ? ['detach' as const] : [])],
    noun: `volume ${volumeId} on server ${serverId}`,
    awaited: `volume ${volumeId} to detach from server ${serverId}`,
  }),
  serverPower: ({ serverId, power }) => ({
    offer: 'set the power of servers (a bare-metal host takes hostId)',
    ...powering(server(serverId), power),
  }),
  hostPower: ({ hostId, power }) => ({
    offer: 'set the power of hosts (a virtual server takes serverId)',
    ...powering(host(hostId), power),
    cutsPower: power !== 'on',
  }),
  hostRecorded: ({ host: { name } }) => ({
    offer: 'register hosts',
    target: host(name),
    does: [],
    awaited: `the new record of host ${name} to show`,
  }),
  hostRegistered: ({ hostId }) => ({ offer: 'register hosts', target: host(hostId), does: [] }),
  hostInspected: ({ hostId }) => ({
    offer: 'inspect hosts',
    target: host(hostId),
    does: (next) => (next?.does?.includes('stop') ? ['stop'] : []),
    cutsPower: true,
  }),
  hostAllocated: ({ tenancy }) => ({
    offer: 'choose a host by constraints',
    target: host(tenancy),
    does: [],
    noun: 'the pool of hosts',
  }),
  hostProvisioned: ({ hostId }) => ({ offer: 'provision hosts', target: host(hostId), does: [], cutsPower: true }),
  hostReleased: ({ hostId }) => ({
    offer: 'deprovision hosts',
    target: host(hostId),
    does: ['stop', 'wipe'],
    cutsPower: true,
    inUse: hasTenant,
  }),
  hostRemoved: ({ hostId }) => ({
    offer: 'remove hosts',
    target: host(hostId),
    does: ['stop', 'delete'],
    cutsPower: true,
    inUse: hasTenant,
  }),
  hostObserved: ({ hostId }) => ({ offer: 'work with hosts', target: host(hostId), does: [] }),
  reservationObserved: ({ reservationId }) => ({
    offer: 'watch hardware reservations',
    target: { kind: 'other', id: reservationId },
    does: [],
    noun: `reservation ${reservationId}`,
  }),
  computeServiceFound: ({ names: [name = ''] }) => draining('compute service', name),
  computeServiceDisabled: ({ computeHost }) => draining('compute service', computeHost),
  computeServiceReported: ({ computeHost }) => draining('compute service', computeHost),
  computeServiceEnabled: ({ computeHost }) => draining('compute service', computeHost),
  computeHostSettled: ({ computeHost }) => draining('the servers on', computeHost),
  serverMoved: ({ serverId }) => draining('server', serverId),
  migrationConfirmed: ({ serverId }) => draining('server', serverId),
  nodeFound: ({ machine, nodeName }) => onNode(nodeName ?? `of ${machine.name ?? machine.id}`),
  nodeCordoned: ({ node }) => onNode(node.name),
  nodeDrained: ({ node }) => onNode(node.name),
  nodeReady: ({ node }) => onNode(node.name),
  nodeUncordoned: ({ node }) => onNode(node.name),
  nodeGone: ({ node }) => onNode(node.name),
  controlPlaneObserved: () => ({ ...onNode(''), noun: 'the control plane' }),
};

function onNode(name: string): GoalDefinition {
  return { offer: 'drain Kubernetes Nodes', target: { kind: 'other', id: name }, does: [], noun: `Node ${name}` };
}

function draining(noun: string, id: string): GoalDefinition {
  return { offer: 'drain hypervisors', target: { kind: 'other', id }, does: [], noun: `${noun} ${id}` };
}

function powering(target: GoalDefinition['target'], power: PowerRequest): Omit<GoalDefinition, 'offer'> {
  const awaited = `${target.kind} ${target.id} to ${power === 'reboot' ? 'reboot' : `power ${power}`}`;
  return { target, does: power === 'on' ? [] : ['stop'], awaited };
}

export function definitionOf(goal: Goal): Required<GoalDefinition> {
  const definition = goals[goal.kind](goal as never);
  const { noun = `${definition.target.kind} ${definition.target.id}` } = definition;
  return { inUse: () => true, cutsPower: false, awaited: `${noun} to act on the request`, ...definition, noun };
}

export function actionsOf(goal: Goal, next?: Step): Action[] {
  const { does } = definitionOf(goal);
  return typeof does === 'function' ? does(next) : does;
}

/** Only its facts are wanted. */
export function observingOf(kind: 'server' | 'host' | 'volume', id: string): Goal {
  if (kind === 'volume') return { kind: 'volumeObserved', volumeId: id };
  return kind === 'host' ? { kind: 'hostObserved', hostId: id } : { kind: 'serverPower', serverId: id, power: 'on' };
}

/** The volumes that a termination names by ID for deletion, as the caller spelt them. */
export function listedVolumes(goal: Goal): string[] {
  return goal.kind === 'serverGone' && Array.isArray(goal.deleteVolumes) ? goal.deleteVolumes : [];
}

export function destroys(action: Action): boolean {
  return action === 'delete' || action === 'wipe';
}

/** How long an accepted write may show no effect at all before it counts as quietly dropped. */
export function patienceMsFor(goal: Goal): number {
  return (actionsOf(goal).some(destroys) ? 30 : 10) * SECOND;
}

/** How long a host's system has to shut down before its power is cut. */
export const SHUTDOWN_MS = 5 * MINUTE;

export function isShutdownOverdue(askedAt = 0): boolean {
  // eslint-disable-next-line no-restricted-syntax -- Only planners ask.
  return Date.now() - askedAt >= SHUTDOWN_MS;
}

/** For this long after a write, a read may still miss it. */
export const REPLICA_LAG_MS = 500;
