import { Client } from '@temporalio/client';
import { type InjectedSinks, type NativeConnection, Runtime } from '@temporalio/worker';
import { SECOND } from '../contract/duration';
import { messageOf } from '../contract/text';
import { type AuditSinks, cancellerOf } from '../model/audit';

/** The workflow's task waits for this. */
const READ_LIMIT_MS = 3 * SECOND;
const EVENTS_PER_PAGE = 50;

export function auditSinks(connection: NativeConnection, namespace: string): InjectedSinks<AuditSinks> {
  const client = new Client({ connection, namespace });

  async function canceller(execution: { workflowId: string; runId: string }): Promise<object> {
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace, execution, maximumPageSize: EVENTS_PER_PAGE, nextPageToken };
      const page = await client.workflowService.getWorkflowExecutionHistoryReverse(request);
      for (const { workflowExecutionCancelRequestedEventAttributes: cancel } of page.history?.events ?? [])
        if (cancel) return cancellerOf(cancel);
      ({ nextPageToken } = page);
    } while (nextPageToken?.length);
    throw new Error('its history has no such request');
  }

  return {
    audit: {
      cancelled: {
        async fn({ workflowId, runId, workflowType }) {
          const actor = await client
            .withDeadline(Date.now() + READ_LIMIT_MS, () => canceller({ workflowId, runId }))
            .catch((error: unknown) => ({ error: `Who cancelled could not be read: ${messageOf(error)}` }));
          const fields = { audit: true, action: 'cancel', namespace, workflowId, runId, workflowType, ...actor };
          Runtime.instance().logger.info('Workflow cancelled', fields);
        },
      },
    },
  };
}
