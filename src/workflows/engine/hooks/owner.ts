import { locally } from '../activities';

/** Whether the workflow that a cordon or a disabled service names has ended, so that a later run may take it over. */
export function isClosed(workflowId: string): Promise<boolean> {
  return locally(`Check whether workflow ${workflowId} has closed`, (activities) =>
    activities.isWorkflowClosed({ workflowId }),
  );
}
