import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import type { Attribution } from '../contract/fleet';

/** Temporal's own request records who asked and why, though its handle cannot pass them. */
export async function cancelAs({ client, workflowId }: WorkflowHandle, { by, comment }: Attribution): Promise<void> {
  await client.workflowService.requestCancelWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId },
    identity: by ?? client.options.identity,
    reason: comment,
    requestId: randomUUID(),
  });
}
