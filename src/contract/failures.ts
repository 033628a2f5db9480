import type { Effect } from './effects';

export const failureTypes = [
  'InvalidInput',
  'Unsupported',
  'NotFound',
  'Unauthorized',
  'Protected',
  'Conflict',
  'NoCapacity',
  'OperationFailed',
  'TimedOut',
  'Superseded',
  'PlanChanged',
  'HookFailed',
] as const;

export type FailureType = (typeof failureTypes)[number];

export function isFailureType(value: unknown): value is FailureType {
  return failureTypes.some((type) => type === value);
}

/** `details[0]` of a workflow's failure. */
export interface FailureDetails {
  cloud?: string;
  serverId?: string;
  /** Of a move: the server that had the volume. */
  fromServerId?: string;
  volumeId?: string;
  hostId?: string;
  reservationId?: string;
  /** The target's name at the provider. */
  name?: string;
  providerState?: string;
  providerMessage?: string;
  /** The provider's ID for the last write or refused call. */
  requestId?: string;
  errorCount?: number;
  lastCallError?: string;
  /** What an operator may have to clean up, in plain words. */
  leftBehind?: string[];
  /** What the run set going. */
  effects?: Effect[];
  /** The run left its machine down, or a hook not undone. */
  outOfService?: boolean;
  /** Why its machine is unhealthy, if it is. */
  unhealthy?: string;
  /** A `maintainMachine` began its work and did not finish it. */
  halfDone?: boolean;
}

/** A final failure that retrying cannot mend. Its message is one sentence for an operator. */
export class Refusal extends Error {
  override readonly name = 'Refusal';

  constructor(
    readonly type: FailureType,
    message: string,
    readonly requestId?: string,
  ) {
    super(message);
  }
}

/** For a run that Temporal has retried or reset, where going on might act twice. */
export function unsafeToRepeat(why: string): Refusal {
  return new Refusal('Conflict', `${why}. Check the resource, and start a new workflow for what is still wanted.`);
}
