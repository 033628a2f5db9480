import { CancellationScope, ChildWorkflowFailure, condition, executeChild } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import type { HookEvent } from '../../contract/hooks';
import { messageOf, oneLine } from '../../contract/text';
import { staticSummaryOf } from '../../model/ui-text';
import { locally } from '../../workflows/engine/activities';
import { inBackground, pause, stopIfCancelled } from '../../workflows/engine/scopes';
import type { HookSpec } from '..';
import type { HookSteps } from '../definition';
import type { HookRun } from '../run';
import { noWorker, planWorkflow, workflowSentences } from './plan';

const GRACE_MS = 10_000;
/** A cancelled workflow that has a worker usually ends before the first check. */
const ASK_FOR_WORKER_MS = { first: 1000, later: 15_000 };

type WorkerCheck = Promise<{ began: boolean } | null>;

/** Runs the user's own workflows as children. */
export function workflowSteps(run: HookRun, spec: HookSpec<'workflow'>): HookSteps {
  const { taskQueue, timeout } = spec;
  /** The latest check for a worker. Not null if it ended the half because there was none. */
  let ended: WorkerCheck | undefined;

  /** Without a worker a half cannot hear of a cancellation, and would hold up the other hooks' after halves. */
  const endIfUnserved = async (workflowId: string): Promise<void> => {
    await condition(() => run.isCancelled());
    for (let waitMs = ASK_FOR_WORKER_MS.first; ; waitMs = ASK_FOR_WORKER_MS.later) {
      await pause(waitMs, `Wait for ${workflowId}, unless it has no worker`);
      const ask = locally('End the hook if it has no worker', (activities) =>
        activities.endIfUnserved({ workflowId, taskQueue }),
      );
      if (await (ended = ask.catch(() => null))) return;
    }
  };

  const runHalf = async (event: HookEvent): Promise<void> => {
    const type = spec[event.event];
    if (!type) return;
    const workflowId = `rackhand-hook:${run.id}-${event.event}`;
    run.show({ activity: `Waiting for workflow ${type} (${workflowId}) on task queue ${taskQueue}` });
    ended = undefined;
    const stopWatching = run.has('unservedHooks')
      ? inBackground(() => endIfUnserved(workflowId), new CancellationScope({ cancellable: false }))
      : undefined;
    try {
      await executeChild(type, {
        args: [event],
        workflowId,
        taskQueue,
        staticSummary: staticSummaryOf(`Hook ${event.event} ${event.workflowId}`),
        // The after half must not overtake a before half that is still at work, nor wait for ever on a queue with no worker.
        cancellationType: 'WAIT_CANCELLATION_COMPLETED',
        workflowExecutionTimeout: timeout + Math.min(timeout, GRACE_MS),
        parentClosePolicy: 'REQUEST_CANCEL',
      });
    } catch (error) {
      await stopIfCancelled();
      // The watcher may have set it since, which the compiler does not see.
      const check = ended as WorkerCheck | undefined;
      if (check && (await check))
        throw new Refusal('HookFailed', `${type} did not run to its end, as ${noWorker(spec)}`);
      const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
      throw new Refusal('HookFailed', `${type} (${workflowId}) ended with: ${oneLine(messageOf(cause))}`);
    } finally {
      stopWatching?.();
    }
  };

  return {
    plan: () => (run.dryRun && run.has('unservedHooks') ? planWorkflow(run, spec) : workflowSentences(spec)),
    before: ({ event }) => runHalf(event),
    async after({ event }) {
      // A before half that never ran has left nothing to undo.
      if (!ended || (await ended)?.began !== false) await runHalf(event);
    },
  };
}
