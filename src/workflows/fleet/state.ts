import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { Approval } from '../../contract/fleet';
import type { FleetSettings, Selection } from '../../contract/fleet-input';
import type { FleetMember, Plan, RawInput } from '../../model/stored/fleet';
import { type Packed, unpack } from '../../model/stored/packed';
import type { Reporting } from '../../model/stored/reporting';
import type { LedgerState } from './ledger';
import { stateLeftByRelease, UNREADABLE_TO_RELEASE } from './legacy';
import type { Rollout } from './schedule';

export type Stage = 'planning' | 'awaiting-approval' | 'running';

/** What the signals have said. */
export interface Steering {
  paused: boolean;
  decision?: 'approved' | 'rejected';
  approval?: Approval;
  /** Why the latest decision did not count. */
  ignored?: string;
  /** The running members whose hold has begun. */
  holding?: number[];
}

/** What one run of a fleet hands to the next. A stored format: only add to it. */
export interface FleetState extends Reporting {
  settings: FleetSettings;
  select?: Selection;
  /** The `each.input` of a selected fleet. */
  shared?: Partial<RawInput>;
  clouds: string;
  stage: Stage;
  members: FleetMember[];
  /** The members that are running. `runId` is absent until one has started. */
  children: { index: number; runId?: string }[];
  ledger: LedgerState;
  plan: Plan;
  rollout: Rollout;
  steering: Steering;
  /** Why it has halted, whatever `maxFailures` says. */
  haltedBecause?: string;
  /** Temporal has retried or reset the fleet, so some members may have run without its knowing. */
  repeated?: boolean;
  /** Its plan shows each move's `detach`, which one of release 0.2.0 does not. */
  showsDetach?: boolean;
  /** Release 0.1.0 began the fleet. */
  legacy?: boolean;
}

/** What the run before this one handed over. A caller cannot pass this, as a first run continues from none. */
export function carriedState([first, packed]: unknown[]): FleetState | undefined {
  if (!workflowInfo().continuedFromExecutionRunId) return undefined;
  return ArrayBuffer.isView(packed) ? unpack(packed as Packed<FleetState>) : stateLeftByRelease(first);
}

export function carryOn(packed: Packed<FleetState>): Promise<never> {
  return continueAsNew(UNREADABLE_TO_RELEASE, packed);
}
