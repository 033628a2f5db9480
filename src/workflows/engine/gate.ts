import type { Effect } from '../../contract/effects';
import type { Consent, Expectation } from '../../model/stored/activities';
import type { Clearance } from '../../model/stored/hold-back';

/** What the worker's gate checks an observation against, besides the lists of protection. */
export interface Gate {
  readonly consent: Consent;
  /** Applies only to the run's target. */
  readonly expectation?: Expectation;
  /** Writes count as no effect. */
  readonly exempt?: boolean;
}

/** Reconciling needs one of these, and a story gets its own only in `apply`. */
export interface WriteGate extends Gate {
  /** When a first effect comes too late, in epoch milliseconds. */
  readonly startBy?: number;
  /** May refuse any write, also one that has no effects. */
  readonly admit?: (effects: Effect[]) => Promise<void>;
  /** May refuse, just before each write that has effects. */
  lastCheck(): Promise<void> | void;
  /** Overrides the run's own, where what it has set going so far says nothing about this write. */
  clearance?(): Clearance;
}

/** For work that is held to no plan. */
export const PROTECTION_ONLY: WriteGate = { consent: {}, lastCheck: () => undefined };

/** For undoing the run's own work, or finishing an effect that has already passed the gate. */
export const EXEMPT: WriteGate = {
  ...PROTECTION_ONLY,
  consent: { secondPerson: true },
  exempt: true,
  clearance: () => ({ isUnderWay: true }),
};
