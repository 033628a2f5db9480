import { ChildWorkflowFailure, executeChild } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import type { HookEvent, HookSpecOf } from '../../../contract/hooks';
import { messageOf, oneLine } from '../../../contract/text';
import { staticSummaryOf } from '../../../model/ui-text';
import { stopIfCancelled } from '../scopes';
import type { HookType } from './hook';

const GRACE_MS = 10_000;

export const userWorkflow: HookType<HookSpecOf<'workflow'>> = ({ progress }, spec, { id }) => {
  const { taskQueue, timeout } = spec;
  const sentence = (type?: string): string[] => (type ? [`Run workflow ${type} on task queue ${taskQueue}.`] : []);
  const run = async (event: HookEvent): Promise<void> => {
    const type = spec[event.event];
    if (!type) return;
    const workflowId = `rackhand-hook:${id}-${event.event}`;
    progress.set({ activity: `Waiting for workflow ${type} (${workflowId}) on task queue ${taskQueue}` });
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
      const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
      throw new Refusal('HookFailed', `${type} (${workflowId}) ended with: ${oneLine(messageOf(cause))}`);
    }
  };
  return {
    title: `workflow ${[spec.before, spec.after].filter(Boolean).join('/')}`,
    plan: () => ({ before: sentence(spec.before), after: sentence(spec.after) }),
    before: run,
    after: run,
  };
};
