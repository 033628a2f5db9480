import type { Freeze } from '../../contract/freeze';
import type { Claim } from './room';

// Everything here is in histories: only add to it.

/** Why an activity has not sent a disruption. `claims` are what it found that room is needed for. */
export type HoldBack =
  { cause: 'freeze'; freeze: Freeze } | { cause: 'room'; why: string; claims?: Claim[]; isRecount?: boolean };

/** What lets a write or a command pass where others are held back. */
export interface Clearance {
  /** It finishes an effect that has been set going, or undoes the run's own work. */
  isUnderWay?: boolean;
  /** By bare ID. If given, work that is under way still needs room for any other machine that it takes down. */
  alreadyOut?: string[];
  ignoreFreeze?: boolean;
  /** The operation's cloud, which is not the request's where a hook writes. */
  ownCloud?: string;
  /** The ID of the run whose room it uses. */
  roomOf?: string;
  /** It deletes a server whose hold is over. */
  needsNoRoom?: boolean;
}
