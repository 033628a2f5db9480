import { arrayFromPayloads, defaultPayloadConverter } from '@temporalio/common';
import type { ActivateInput, WorkflowInterceptors } from '@temporalio/workflow';

type Signal = NonNullable<NonNullable<ActivateInput['activation']['jobs']>[number]['signalWorkflow']>;

/** The SDK decodes a signal before any handler can check it, and fails the workflow task for ever if it cannot. */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next) {
          const jobs = input.activation.jobs?.filter(
            ({ signalWorkflow }) => !signalWorkflow || isReadable(signalWorkflow),
          );
          next({ ...input, activation: { ...input.activation, jobs } });
        },
      },
    ],
  };
}

function isReadable({ signalName, input }: Signal): boolean {
  try {
    arrayFromPayloads(defaultPayloadConverter, input);
    // The SDK also throws on one of its reserved names.
    return !signalName?.startsWith('__temporal_');
  } catch {
    return false;
  }
}
