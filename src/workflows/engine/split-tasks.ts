import type { WorkflowInterceptors } from '@temporalio/workflow';
import { RAN_AHEAD } from '../../model/query';

/**
 * To answer a query, SDK 1.28 may hand a run the events that wait for its next task, and keep the run cached. Events that
 * then join that task come as a second batch, where a replay has only one, so the history may never replay. Failing is the
 * one way to drop such a copy. Temporal tries the task again, and local activities may repeat, as after a worker's crash.
 */
export function interceptors(): WorkflowInterceptors {
  let replayedTo: number | null | undefined;
  let hasRunAhead = false;
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, historyLength, isReplaying } = input.activation;
          if (jobs?.some((job) => job.queryWorkflow)) {
            // A completed task's commands would follow it. One with none looks the same, and costs a needless replay.
            hasRunAhead ||= historyLength === replayedTo;
          } else {
            if (hasRunAhead) throw new Error(RAN_AHEAD);
            replayedTo = isReplaying ? historyLength : undefined;
          }
          next(input);
        },
      },
    ],
  };
}
