import { CancellationScope, ChildWorkflowFailure, condition, executeChild } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import type { HookEvent, HookSpecOf } from '../../../contract/hooks';
import { messageOf, oneLine } from '../../../contract/text';
import { staticSummaryOf } from '../../../model/ui-text';
import { locally } from '../activities';
import { inBackground, pause, stopIfCancelled } from '../scopes';
import type { HookPlan, HookType } from './hook';

const GRACE_MS = 10_000;
/** A workflow that has a worker ends sooner than the first, and needs no question. */
const ASK_FOR_WORKER_MS = { first: 1000, later: 15_000 };

export const userWorkflow: HookType<HookSpecOf<'workflow'>> = (context, spec, { id }) => {
  const { progress } = context;
  const { taskQueue, timeout } = spec;
  const sentence = (type?: string): string[] => (type ? [`Run workflow ${type} on task queue ${taskQueue}.`] : []);
  const noWorker = `no worker polls task queue ${taskQueue}`;
  /** The latest question about a half, which answers if it has ended that half for lack of a worker. */
  let ended: Promise<{ began: boolean } | null> | undefined;

  /** Without a worker a half cannot hear of a cancellation, and would hold up the other hooks' after halves. */
  const endIfUnserved = async (workflowId: string): Promise<void> => {
    await condition(() => context.cancelled);
    for (let waitMs = ASK_FOR_WORKER_MS.first; ; waitMs = ASK_FOR_WORKER_MS.later) {
      await pause(waitMs, `Wait for ${workflowId}, unless it has no worker`);
      const ask = locally('End the hook if it has no worker', (activities) =>
        activities.endIfUnserved({ workflowId, taskQueue }),
      );
      if (await (ended = ask.catch(() => null))) return;
    }
  };

  const run = async (event: HookEvent): Promise<void> => {
    const type = spec[event.event];
    if (!type) return;
    const workflowId = `rackhand-hook:${id}-${event.event}`;
    progress.set({ activity: `Waiting for workflow ${type} (${workflowId}) on task queue ${taskQueue}` });
    ended = undefined;
    const stopWatching = context.has('unservedHooks')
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
      if (ended && (await ended)) throw new Refusal('HookFailed', `${type} did not run to its end, as ${noWorker}`);
      const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
      throw new Refusal('HookFailed', `${type} (${workflowId}) ended with: ${oneLine(messageOf(cause))}`);
    } finally {
      stopWatching?.();
    }
  };

  const steps = { before: sentence(spec.before), after: sentence(spec.after) };
  const planWithWarning = async (): Promise<HookPlan> => {
    const isUnserved = await locally('Look for a worker for the hook', (activities) =>
      activities.isUnserved({ taskQueue }),
    );
    return { ...steps, warning: isUnserved ? `A hook would wait: ${noWorker}.` : undefined };
  };

  return {
    title: `workflow ${[spec.before, spec.after].filter(Boolean).join('/')}`,
    plan: () => (progress.dryRun && context.has('unservedHooks') ? planWithWarning() : steps),
    before: run,
    async after(event) {
      // A before half that never ran has left nothing to undo.
      if (!ended || (await ended)?.began !== false) await run(event);
    },
  };
};
