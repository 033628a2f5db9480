import { workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';
import { roughTime } from './clock';

/**
 * To answer a query, SDK 1.28 may hand a run the events that wait for its next task, and keep the run cached. Events that
 * then join that task come as a second batch, where a replay has only one, so the history may never replay. A failed task
 * is the one way to drop such a copy. Temporal tries the task again at once, from the history.
 */
export function interceptors(): WorkflowInterceptors {
  let last = { historyLength: 0, time: 0 };
  /** The history has grown and the time has not, so no task has started for the latest events. */
  let isAhead = false;
  let wasQueriedAhead = false;
  return {
    internals: [
      {
        activate(input, next) {
          if (input.activation.jobs?.some((job) => job.queryWorkflow)) {
            // Without a query it could be a server's clock that stood still, and every replay would fail.
            wasQueriedAhead ||= isAhead;
          } else {
            if (wasQueriedAhead) throw new Error('A query ran ahead of this task, so it is replayed. No harm is done.');
            const { historyLength, unsafe } = workflowInfo();
            if (historyLength !== last.historyLength) isAhead = unsafe.isReplaying && roughTime() === last.time;
            last = { historyLength, time: roughTime() };
          }
          next(input);
        },
      },
    ],
  };
}
