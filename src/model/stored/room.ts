import type { QueryDefinition } from '@temporalio/common';
import type { ControlPlaneLimit } from './kubernetes';
import type { LedgerMachine } from './ledger-parties';
import type { Packed } from './packed';

// Everything here is in histories: only add to it.

export type Limit = PolicyLimit | FleetLimit | ControlPlaneLimit;

/** Its numbers are read from rackhand.yaml for each census. */
export interface PolicyLimit {
  type: 'policy';
  name: string;
}

/** Its numbers and its members are asked of the fleet. */
export interface FleetLimit {
  type: 'fleet';
  workflowId: string;
}

/** Equal for all machines under one limit. */
export function limitKey(limit: Limit): string {
  return `${limit.type}:${limit.type === 'policy' ? limit.name : limit.type === 'fleet' ? limit.workflowId : limit.cluster}`;
}

/** A machine that waits or is out, and the limits that it asked under. */
export interface Claim {
  machine: LedgerMachine;
  limits: Limit[];
}

/** What the providers show of the machines under one limit. Those that are out or left out are the ledger's to add. */
export interface Census {
  /** Why availability cannot be read. There is then no room, and the rest is empty. */
  unreadable?: string;
  /** The claims' machines that the limit covers now, by bare ID, each with its present group. No group is `''`. */
  groups: Record<string, string>;
  /** How many machines may be unavailable, for each group in `groups`. */
  allowances: Record<string, number>;
  /** How many groups may have any that is. Left out, all. */
  maxGroups?: number;
  unavailable: Unavailable[];
}

export interface Unavailable {
  /** The bare ID. For a control-plane Node that is no claim's, the Node's UID. */
  id: string;
  name?: string;
  group: string;
  /** Such as "it is off". */
  why: string;
}

/** What a fleet's limit goes by. */
export interface Roster {
  groupBy?: string;
  concurrencyPerGroup?: number;
  concurrentGroups?: number;
  /** As in its `select`. */
  allProjects?: boolean;
  /** The members' `kubernetes` and `hypervisor` hooks say what else is unavailable. */
  hookLists: RosterHooks[];
  members: RosterMember[];
  /** The fleet gives hosts back. Each then leaves the roster, since its next tenant may keep it busy for ever. */
  shrinks?: boolean;
}

/** As in the input. */
export type RosterHooks = unknown[];

export interface RosterMember extends Omit<LedgerMachine, 'name'> {
  /** The group that `operations` gives it, whatever `groupBy` says. */
  group?: string;
  /** Its place in `hookLists`. */
  hooks?: number;
  /** It was off in the plan, or the fleet turns it off or gives it back. While it is so, it does not count. */
  mayBeOff?: boolean;
}

export const rosterQuery = { type: 'query', name: 'roster' } as QueryDefinition<Packed<Roster>>;
