import type { Match } from '../../contract/match';
import { isFlag, isRunId, isText, isTime, listOf, oneOf, optional, shape } from '../shapes';
import type { FleetLimit } from './room';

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
  /** The fleet has `concurrencyPerGroup` or `concurrentGroups`. */
  limit?: FleetLimit;
  /** How often the member's earlier runs stood back. */
  stoodBack?: number;
  /** Its fleet sends no notifications, so it sends its own. */
  notifies?: boolean;
}

export type Selected = Match & { includeManaged?: boolean; except?: Match };

/** The outcomes of a member that has had no effect and has undone its hooks. Only fleets see them. */
export type SkipOutcome = 'protected' | 'no-longer-matches' | 'not-running' | 'outside-window' | 'stood-back';

/** A member tells its fleet, with its index, that its hold has begun. */
export const MEMBER_HOLDING_SIGNAL = 'memberHolding';

/** A member tells its fleet, in `WaitNews`, whenever what it waits for has changed. */
export const MEMBER_WAITING_SIGNAL = 'memberWaiting';
/** A fleet tells a member that is in line to go on (`true`) or to stand back (`false`). */
export const MEMBER_TURN_SIGNAL = 'memberTurn';

export interface WaitNews {
  index: number;
  runId: string;
  /** Absent once it waits for nothing. */
  wait?: MemberWait;
}

export interface MemberWait {
  phase: 'backing-off' | 'waiting-for-room' | 'frozen';
  /** Its target's. */
  name?: string;
  why?: string;
  /** When a backoff ends, in ISO 8601. */
  until?: string;
  blockedBy?: { id: string; name?: string; why: string }[];
  /** It is under a limit that most members are not, so its wait says nothing of theirs. */
  isControlPlane?: boolean;
  /** It is in line: it has had no effect, takes no slot, and goes on only when told. It is `ready` once its wait is over. */
  place?: 'waiting' | 'ready';
}

export const isWaitNews = shape<WaitNews>({
  index: Number.isInteger,
  runId: isRunId,
  wait: optional(
    shape<MemberWait>({
      phase: oneOf('backing-off', 'waiting-for-room', 'frozen'),
      name: optional(isText),
      why: optional(isText),
      isControlPlane: optional(isFlag),
      until: optional((time) => typeof time === 'string' && isTime(Date.parse(time))),
      blockedBy: optional(listOf(shape({ id: isText, name: optional(isText), why: isText }))),
      place: optional(oneOf('waiting', 'ready')),
    }),
  ),
});
