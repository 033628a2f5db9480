import type { Freeze } from '../../contract/freeze';

// Everything here is in histories: only add to it.

/** Why an activity has not sent a disruption. */
export type HoldBack = { cause: 'freeze'; freeze: Freeze } | { cause: 'room'; why: string };

/** What lets a write or a command pass where others are held back. */
export interface Clearance {
  /** It finishes an effect that has been set going, or undoes the run's own work. */
  isUnderWay?: boolean;
  ignoreFreeze?: boolean;
  /** The operation's cloud, which is not the request's where a hook writes. */
  ownCloud?: string;
}
