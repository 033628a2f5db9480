import type { Match } from '../../contract/match';

/** What a fleet tells one of its operations, as the second argument `{ membership }`. */
export interface Membership {
  index: number;
  /** From `consentTo`: the effects that the plan showed. */
  effects?: string[];
  /** The plan showed each move's `detach`. An older fleet's did not. */
  showsDetach?: boolean;
  approvedBy?: string;
  /** The approver is not the one who asked, which `protectedUnlessApproved` requires. */
  secondPerson?: boolean;
  /** What the target was selected by. One that is protected, or no longer matches, is skipped. */
  select?: Selected;
  /** It is skipped if its machine is off, where a reboot would start it. */
  onlyIfRunning?: boolean;
  /** When the maintenance window closes, in epoch milliseconds. */
  startBy?: number;
}

export type Selected = Match & { includeManaged?: boolean };

/** The outcomes of a member that has had no effect and has undone its hooks. Only fleets see them. */
export type SkipOutcome = 'protected' | 'no-longer-matches' | 'not-running' | 'outside-window';

/** A member tells its fleet, with its index, that its hold has begun. */
export const MEMBER_HOLDING_SIGNAL = 'memberHolding';
