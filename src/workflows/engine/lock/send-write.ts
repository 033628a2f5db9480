import {
  ActivityFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { WriteNotes, WriteRequest, WriteResult } from '../../../model/stored/activities';
import { ORPHANED_WRITE_LIMIT_MS } from '../../../model/stored/lock';
import { isLock, locally, withoutFailedCalls, writing } from '../activities';
import type { Context } from '../context';
import { INTERRUPTED, pause, stopIfCancelled, until } from '../scopes';

/** Makes one write under the lock that the run holds. It ends only once the write has, even if it is cancelled. */
export function sendWrite(context: Context, summary: string, request: WriteRequest): Promise<WriteResult> {
  // Only a lock writes without holding one, and it does so under itself.
  const { lockId = workflowInfo().workflowId, ticket } = context.locks.held ?? {};
  const write = (): Promise<WriteResult> => writing(context, summary, { ...request, lockId, ticket });
  return withoutFailedCalls(
    !isLock() && context.has('carefulInterrupts') ? awaitingOrphanedWrite(context, write) : write(),
  );
}

/** A cancelled activity whose worker has died ends within seconds, while the provider may still be at its request. */
async function awaitingOrphanedWrite(context: Context, write: () => Promise<WriteResult>): Promise<WriteResult> {
  await stopIfCancelled();
  const outer = CancellationScope.current();
  let mayLandUntil: number | null = null;

  async function cancellation(): Promise<void> {
    await condition(() => outer.consideredCancelled);
    // Between two tries, cancelling would throw away the notes of the one that died.
    const found = locally('Check for a write without a worker', (activities) => activities.findOrphanedWrite());
    mayLandUntil = await found.catch(() => null);
  }

  return CancellationScope.nonCancellable(async () => {
    try {
      const result = await until(cancellation, write);
      if (result === INTERRUPTED) throw new CancelledFailure('Cancelled');
      return result;
    } catch (error) {
      mayLandUntil = writeInFlightUntil(error) ?? mayLandUntil;
      throw error;
    } finally {
      if (mayLandUntil && context.clock.isRecorded) await context.clock.read();
      const leftMs = Math.min((mayLandUntil ?? 0) - context.clock.time, ORPHANED_WRITE_LIMIT_MS);
      if (leftMs > 0) {
        const activity = 'Waiting for a request whose worker died to end';
        context.progress.set({ phase: 'settling', activity });
        await pause(leftMs, activity);
      }
    }
  });
}

function writeInFlightUntil(error: unknown): number | undefined {
  if (!(error instanceof ActivityFailure && error.cause instanceof TimeoutFailure)) return undefined;
  const notes = error.cause.lastHeartbeatDetails as WriteNotes | undefined;
  return notes?.writeInFlight ? notes.lastWrite?.mayLandUntil : undefined;
}
