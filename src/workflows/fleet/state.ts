import type { OperationName } from '../../contract/inputs';
import type { FleetSettings } from '../../model/stored/fleet';
import type { LedgerState } from './ledger';
import type { PackedOperation } from './operations';
import type { Plan } from './plan';

export type Stage = 'planning' | 'awaiting-approval' | 'running';

export interface Child {
  index: number;
  server: number;
  workflow: OperationName;
  /** Absent until it has started. */
  runId?: string;
}

/** What the signals have said. */
export interface Steering {
  paused: boolean;
  decision?: 'approved' | 'rejected';
  /** An `approve` came before there was a plan to approve. */
  approvedEarly?: boolean;
}

/** What one run of a fleet hands to the next. A stored format: only add to it. */
export interface FleetState {
  settings: FleetSettings;
  clouds: string;
  searchAttributes: string[];
  stage: Stage;
  /** All of them until the fleet runs, and from then on those not yet started. */
  operations: PackedOperation[];
  children: Child[];
  ledger: LedgerState;
  plan: Plan;
  steering?: Steering;
}
