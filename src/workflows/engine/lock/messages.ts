import { defineSignal } from '@temporalio/workflow';
import { isFailureType } from '../../../contract/failures';
import { isUuid } from '../../../contract/ids';
import { jsonBytes } from '../../../contract/text';
import { definitionOf } from '../../../model/goals';
import type { Goal } from '../../../model/stored/goal';
import {
  type Answer,
  type LockRequest,
  LOCK_REQUEST_SIGNAL,
  type LockUpdate,
  LOCK_UPDATE_SIGNAL,
  WRITE_ENDED_SIGNAL,
} from '../../../model/stored/lock';

// Anybody can send a signal, and one that throws fails its workflow's task for ever. So each is checked in full.
// zod is not used here: every run would have to load its own copy.

export const lockRequestSignal = defineSignal<[unknown]>(LOCK_REQUEST_SIGNAL);
export const lockUpdateSignal = defineSignal<[unknown]>(LOCK_UPDATE_SIGNAL);
export const writeEndedSignal = defineSignal<[unknown]>(WRITE_ENDED_SIGNAL);

type Check = (value: unknown) => boolean;

/** Requests go into the lock's memo, which Temporal limits. */
const MAX_BYTES = { request: 200_000, goal: 10_000 };
const LAST_DATE = 8.64e15;

const isText: Check = (value) => typeof value === 'string';
const isFlag: Check = (value) => typeof value === 'boolean';
const isTime: Check = (value) => typeof value === 'number' && Math.abs(value) <= LAST_DATE;
const isRunId: Check = (value) => typeof value === 'string' && isUuid(value);
const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const oneOf =
  (...values: unknown[]): Check =>
  (value) =>
    values.includes(value);
const listOf =
  (check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(check);

/** Further keys are allowed, since a later release may add some. */
function shape<T = Record<string, unknown>>(fields: Record<keyof T, Check>): (value: unknown) => value is T {
  return (value): value is T =>
    typeof value === 'object' &&
    value !== null &&
    Object.entries<Check>(fields).every(([key, check]) => check((value as Record<string, unknown>)[key]));
}

/** Short enough for Temporal to take it as a workflow ID, which it counts in bytes. */
export function isName(value: unknown): value is string {
  return typeof value === 'string' && value !== '' && jsonBytes(value) <= 1000;
}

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
  finished: optional(isFlag),
  awaitsRestart: optional(isFlag),
  powerDecided: optional(isFlag),
  lostStart: optional(isOwedStart),
});

export function isLockRequest(value: unknown): value is LockRequest {
  return hasRequestShape(value) && jsonBytes(value) <= MAX_BYTES.request;
}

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
  failure: optional(shape({ type: isFailureType, message: isText, final: isFlag })),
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
