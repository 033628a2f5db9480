import { setTimeout as sleep } from 'node:timers/promises';
import { scrub } from '../config/redaction';
import { messageOf, oneLine } from '../contract/text';
import { coverRequestOf } from '../model/cover';
import { dependentStops, effectsOf } from '../model/effects';
import { isStoppedByFreeze } from '../model/freeze';
import { definitionOf, REPLICA_LAG_MS } from '../model/goals';
import type { ObserveRequest, WriteRequest, WriteResult } from '../model/stored/activities';
import {
  hasMoved,
  hasOtherTenant,
  type Observation,
  type SentStep,
  showsPowerChanging,
  withStep,
} from '../model/stored/observation';
import type { LiveObservation, Call, PerformableStep, Receipt } from '../providers/cloud';
import { AttemptFailure, CallFailure, Refusal } from '../providers/errors';
import type { Clouds } from '../providers/registry';
import { holdBack, untilFrozen } from './hold-back';
import { observe } from './observe';
import type { Disrupted } from './room/last-check';
import { toObservation } from './to-observation';
import { audit } from './audit';
import { Fence } from './fence';
import type { Heartbeat } from './heartbeat';

const READ_BACK_GAPS_MS = [0, 25, 75, 150];
/** After a check for room that took this long, the target is observed again. */
const SLOW_CENSUS_MS = 1000;

/** One try of a write: observe, note the intent durably, send once. */
export async function write(
  clouds: Clouds,
  request: WriteRequest,
  heartbeat: Heartbeat,
  recent: LiveObservation | undefined,
  hasRoom = false,
): Promise<WriteResult> {
  const call: Call = { purpose: 'act', signal: heartbeat.context.cancellationSignal };
  const unanswered = heartbeat.notes.sentAfter;
  const sent = (before: Observation, known: Partial<SentStep>): WriteResult & { kind: 'sent' } => ({
    kind: 'sent',
    step: { name: request.step, stamp: before.stamp, at: Date.now(), does: doesOf(before), ...known },
    before,
  });
  const maybeSent = (before: Observation, now: Observation): WriteResult =>
    sent(before, { unconfirmed: true, ...(showsPowerChanging(now) && { seenUnderWay: true }) });

  if (!hasRoom) auditOrphanedTry(request, heartbeat);
  const live = recent ?? (await observe(clouds, request, call));
  const before = toObservation(live);
  const step = dueStep(request, live, before);
  // An earlier try got no answer. Any change since then counts as its result, so nothing is sent twice.
  if (unanswered && (!step || hasMoved(unanswered, before))) return maybeSent(unanswered, before);
  const isLate = !unanswered && Date.now() >= (request.notAfter ?? Infinity);
  if (!step || isLate) return { kind: 'skipped', reading: before };
  const observedAt = performance.now();
  const disrupted = hasRoom ? [] : disruptedByStep(request, live, step);
  // A deployment or an inspection does nothing to its own host, but cuts the power of the host's children.
  const mayWait = isStoppedByFreeze(request.goal, step) || dependentStops(request.goal, live.facts).length > 0;
  const by = mayWait ? await holdBack(clouds, request, disrupted) : undefined;
  if (by && unanswered && Date.now() < (heartbeat.notes.lastWrite?.mayLandUntil ?? 0))
    throw new CallFailure('The request is held back, but an earlier try of it got no answer and may yet land');
  if (by) return { kind: 'held-back', by };
  if (disrupted.length > 0 && performance.now() - observedAt > SLOW_CENSUS_MS)
    return write(clouds, request, heartbeat, undefined, true);

  let receipt: Receipt;
  try {
    const sending = (frozen?: AbortSignal): Promise<Receipt> => send(request, step, before, heartbeat, frozen);
    receipt = await (step.repeats ? untilFrozen(clouds, request, sending) : sending());
  } catch (error) {
    if (error instanceof AttemptFailure) {
      return { kind: 'failed', type: error.type, reason: oneLine(scrub(error.message)), requestId: error.requestId };
    }
    if (!(error instanceof Refusal)) throw error;
    // Providers refuse a repeat, or a write that lost a race, as they refuse a wrong one. Only a fresh read tells which.
    if (error.type === 'Conflict') await sleep(REPLICA_LAG_MS);
    const again = await observe(clouds, request, call);
    const now = toObservation(again);
    if (dueStep(request, again, now) && !hasMoved(before, now)) throw error;
    return unanswered ? maybeSent(unanswered, now) : { kind: 'skipped', reading: now };
  }

  const result = sent(before, { requestId: receipt.requestId, memo: receipt.memo });
  if (!request.readBack) return result;
  return {
    ...result,
    after: await readBack(clouds, { ...request, trail: withStep(request.trail, result.step) }, call),
  };
}

function disruptedByStep(
  { cloud, goal, trail }: WriteRequest,
  { facts }: LiveObservation,
  step: PerformableStep,
): Disrupted[] {
  const { kind, id } = definitionOf(goal).target;
  // A server's ID may need its zone, and a host may have been given by name.
  const address = kind === 'server' ? id : (facts.id ?? id);
  const target = kind === 'server' || kind === 'host' ? { cloud, kind, id: address, name: facts.name } : undefined;
  const { disrupted } = coverRequestOf({ cloud }, target, effectsOf(goal, facts, step.does ?? [], trail), false);
  return disrupted.map((machine) => ({
    machine,
    facts: machine === target ? facts : undefined,
  }));
}

/** A worker that died in mid-write has logged nothing, so the next try does it. */
function auditOrphanedTry(request: WriteRequest, { notes, context }: Heartbeat): void {
  const step = notes.sentAfter?.next;
  if (!notes.writeInFlight || notes.lastWrite?.attempt !== context.info.attempt - 1 || step?.kind !== 'step') return;
  audit(request, step, 'unknown', undefined, 'The worker that sent it was lost before the answer');
}

/** A quick change ends sooner than a wait could begin. If these reads fail, the wait that follows reads again. */
async function readBack(clouds: Clouds, request: ObserveRequest, call: Call): Promise<Observation | undefined> {
  let after: Observation | undefined;
  for (const gapMs of READ_BACK_GAPS_MS) {
    await sleep(gapMs);
    after = await observe(clouds, request, call).then(toObservation, () => undefined);
    if (after?.next.kind !== 'wait' || after.failure) break;
  }
  return after;
}

function doesOf({ next }: Observation): SentStep['does'] {
  return next.kind === 'step' ? next.does : undefined;
}

function dueStep(
  request: WriteRequest,
  { next }: LiveObservation,
  { failure, facts }: Observation,
): PerformableStep | undefined {
  if (next.kind !== 'step' || next.name !== request.step || next.needsStop) return undefined;
  if (failure && !request.knownFailures.includes(failure.id)) return undefined;
  if ('tenancy' in request.goal && hasOtherTenant(facts, request.goal.tenancy)) return undefined;
  return next;
}

async function send(
  request: WriteRequest,
  step: PerformableStep,
  before: Observation,
  heartbeat: Heartbeat,
  frozen: AbortSignal | undefined,
): Promise<Receipt> {
  const { cancellationSignal } = heartbeat.context;
  const earlier = heartbeat.notes.sentAfter;
  let sentAfter = earlier;
  cancellationSignal.throwIfAborted();
  const fence = new Fence(request, heartbeat);
  try {
    heartbeat.notes = { ...heartbeat.notes, sentAfter: before };
    await fence.open();
    try {
      sentAfter = before;
      // No signal: once a write is on its way, only its answer makes it safe to let go of the lock.
      const receipt = await step.perform({
        purpose: 'write',
        beforeSend: fence.beforeSend,
        windDown: frozen ? AbortSignal.any([cancellationSignal, frozen]) : cancellationSignal,
        audit: (summary, requestId) => audit(request, { ...step, summary }, 'accepted', requestId),
      });
      audit(request, step, 'accepted', receipt.requestId);
      return receipt;
    } catch (error) {
      const refused = error instanceof Refusal || error instanceof AttemptFailure;
      const harmless = fence.blocked || (error instanceof CallFailure && error.options.harmless === true);
      if (harmless || error instanceof Refusal) sentAfter = earlier;
      const requestId = refused ? error.requestId : error instanceof CallFailure ? error.options.requestId : undefined;
      audit(request, step, refused ? 'refused' : harmless ? 'not-accepted' : 'unknown', requestId, messageOf(error));
      throw error;
    }
  } finally {
    heartbeat.notes = { ...heartbeat.notes, sentAfter };
    await fence.close();
  }
}
