import type { LedgerRun } from './ledger-parties';
import type { Claim } from './room';

// Everything here is in histories: only add to it.

/** The ledger's answer to a run that has asked for room. */
export const ROOM_SIGNAL = 'roomAnswer';

/** It runs while a run has one of the cluster's control-plane Nodes out. */
export function controlPlaneMarkerId(cluster: string): string {
  return `rackhand-control-plane:${cluster.slice(0, 200)}`;
}

/** One run's request for room. A run has one at a time. */
export interface RoomRequest {
  by: LedgerRun;
  /** Counts the run's requests. To ask again with the same number keeps the place in line. */
  number: number;
  claims: Claim[];
  /** The machines go down one after another, as in a move, so each needs room only for itself. */
  inTurns?: boolean;
}

export interface Booking extends RoomRequest {
  /** It is `asked` until a census has placed its machines. */
  state: 'asked' | 'waiting' | 'granted';
  /** The bare IDs of the machines that were granted for being unavailable already. */
  repairs?: string[];
}

/** One machine under one limit, as of the last census. */
export interface Tallied {
  group: string;
  /** How many of its group may be unavailable. Only a machine that is in the ledger has it. */
  allowance?: number;
  name?: string;
  /** Why it is unavailable. While a run has it out, this stays as it was before. */
  why?: string;
  /** A run has had it since the last census, and may have left it down. It counts until the next. */
  isStale?: boolean;
}

/** What the ledger keeps of a census: the machines that are unavailable or in the ledger, by bare ID. */
export interface Tally {
  unreadable?: string;
  maxGroups?: number;
  machines: Record<string, Tallied>;
}

/** Null removes a machine. */
export interface TallyChange extends Omit<Tally, 'machines'> {
  machines: Record<string, Tallied | null>;
}

export type RoomEnding = 'untouched' | 'healthy';

export type RoomMessage =
  | { type: 'ask'; request: RoomRequest }
  /** Without an `ending`, only a census can tell how the machines were left. */
  | { type: 'give-back'; runIds: string[]; ending?: RoomEnding }
  /** `changes` go by the limit's key. `placed` has the run ID and number of each request that is now counted. */
  | { type: 'census'; changes: Record<string, TallyChange>; placed: [string, number][] };

export interface Blocker {
  id: string;
  name?: string;
  why: string;
}

export interface NoRoom {
  blockedBy: Blocker[];
  /** There would be no room even if every running operation ended well. */
  needsPerson?: boolean;
}

/** `lost` goes to a run that was reset, whose request was its earlier run's. */
export type RoomAnswer = { number: number } & ({ state: 'granted' | 'lost' } | ({ state: 'waiting' } & NoRoom));
