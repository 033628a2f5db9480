import type { Approval } from '../../contract/fleet';
import type { FleetSettings, Selection } from '../../contract/fleet-input';
import type { Freeze } from '../../contract/freeze';
import type { FleetMember, Plan, RawInput } from '../../model/stored/fleet';
import type { WaitNews } from '../../model/stored/membership';
import type { Reporting } from '../../model/stored/reporting';
import type { FleetOrigin } from '../replay/changes';
import type { ScoreboardState } from './scoreboard';
import type { Rollout } from './schedule';

export type Stage = 'planning' | 'awaiting-approval' | 'running';

/** What the signals have said. */
export interface Steering {
  paused: boolean;
  decision?: 'approved' | 'rejected';
  approval?: Approval;
  /** Temporal's identity of the client that decided. */
  decider?: string;
  /** Why the latest decision did not count. */
  ignored?: string;
  /** The running members whose hold has begun. */
  holding?: number[];
  /** What running members have said that they wait for. */
  waits?: WaitNews[];
}

/** What one run of a fleet hands to the next. A stored format: only add to it. */
export interface FleetState extends Reporting, FleetOrigin {
  settings: FleetSettings;
  select?: Selection;
  /** The `each.input` of a selected fleet. */
  shared?: Partial<RawInput>;
  clouds: string;
  /** Those that bound its clouds when it began, for its plan. */
  freezes?: Freeze[];
  stage: Stage;
  members: FleetMember[];
  /** The members that are running. `runId` is absent until one has started. */
  children: { index: number; runId?: string }[];
  /** The scoreboard, under the key that released fleets carry to their next run. */
  ledger: ScoreboardState;
  plan: Plan;
  rollout: Rollout;
  steering: Steering;
  /** Why it has halted, whatever `maxFailures` says. */
  haltedBecause?: string;
  /** Temporal has retried or reset the fleet, so some members may have run without its knowing. */
  repeated?: boolean;
  /** Its plan shows each move's `detach`. An older fleet's does not. */
  showsDetach?: boolean;
  /** It has yet to look up what the policies on its endpoints allow. */
  hasPolicies?: boolean;
}
