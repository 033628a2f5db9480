import { defineSignal } from '@temporalio/workflow';
import { isFailureType } from '../../../contract/failures';
import type { Freeze } from '../../../contract/freeze';
import { jsonBytes } from '../../../contract/text';
import { isClaim } from '../../../model/claims';
import { definitionOf } from '../../../model/goals';
import {
  type Check,
  isFlag,
  isName,
  isRunId,
  isText,
  isTime,
  listOf,
  oneOf,
  optional,
  shape,
} from '../../../model/shapes';
import type { Goal } from '../../../model/stored/goal';
import {
  type Answer,
  type LockRequest,
  LOCK_REQUEST_SIGNAL,
  type LockUpdate,
  LOCK_UPDATE_SIGNAL,
  WRITE_ENDED_SIGNAL,
} from '../../../model/stored/lock';

export const lockRequestSignal = defineSignal<[unknown]>(LOCK_REQUEST_SIGNAL);
export const lockUpdateSignal = defineSignal<[unknown]>(LOCK_UPDATE_SIGNAL);
export const writeEndedSignal = defineSignal<[unknown]>(WRITE_ENDED_SIGNAL);

/** Requests go into the lock's memo, which Temporal limits. */
const MAX_BYTES = { request: 200_000, goal: 10_000 };

function isGoal(value: unknown): boolean {
  try {
    return isName(definitionOf(value as Goal).target.id) && jsonBytes(value) <= MAX_BYTES.goal;
  } catch {
    return false;
  }
}

const isTenancy: Check = (value) => value === null || isText(value);
const isUnfinishedWork = shape({ cloud: isName, goal: isGoal });
const server = {
  cloud: isName,
  serverId: isName,
  reason: optional(isText),
  requestedBy: optional(isText),
  approvedBy: optional(isText),
};
const isOwedStart = shape({ ...server, since: isTime });

const hasRequestShape = shape<LockRequest>({
  ticket: isName,
  sequence: Number.isSafeInteger,
  wants: oneOf('turn', 'server-down', 'server-up', 'release'),
  workflowId: isName,
  runId: isRunId,
  operation: isName,
  intent: oneOf('work', 'volume', 'power', 'teardown'),
  tenancy: optional(isTenancy),
  since: isTime,
  sentAt: optional(isTime),
  looseEnd: optional(isUnfinishedWork),
  lockRunId: optional(isRunId),
  server: optional(shape(server)),
  clearance: optional(
    shape({
      isUnderWay: optional(isFlag),
      alreadyOut: optional(listOf(isText)),
      ignoreFreeze: optional(isFlag),
      roomOf: optional(isRunId),
    }),
  ),
  finished: optional(isFlag),
  awaitsRestart: optional(isFlag),
  powerDecided: optional(isFlag),
  lostStart: optional(isOwedStart),
});

export function isLockRequest(value: unknown): value is LockRequest {
  return hasRequestShape(value) && jsonBytes(value) <= MAX_BYTES.request;
}

const isFreeze = shape<Freeze>({
  reason: isText,
  requestedBy: optional(isText),
  cloud: optional(isText),
  since: isText,
  until: optional(isText),
});
const isHoldBack: Check = (value) =>
  shape({ cause: oneOf('freeze'), freeze: isFreeze })(value) ||
  shape({ cause: oneOf('room'), why: isText, claims: optional(listOf(isClaim)), isRecount: optional(isFlag) })(value);

const isAnswer = shape<Answer>({
  sequence: Number.isSafeInteger,
  lockRunId: optional(isRunId),
  serverDown: isFlag,
  owedStart: optional(isOwedStart),
  cycle: optional(
    shape({
      stopped: isFlag,
      after: optional(shape({ state: isText, power: optional(isText) })),
      sharedWith: optional(listOf(isName)),
    }),
  ),
  settle: optional(listOf(isUnfinishedWork)),
  failure: optional(shape({ type: isFailureType, message: isText, final: isFlag, heldBack: optional(isHoldBack) })),
});

export const isLockUpdate = shape<LockUpdate>({
  lockId: isName,
  ticket: isName,
  at: isTime,
  holding: isFlag,
  answer: optional(isAnswer),
  ahead: optional(isName),
  holder: optional(isName),
  teardownWaiting: optional(isFlag),
  teardownTenancies: optional(listOf(isTenancy)),
  trouble: optional(isText),
});
