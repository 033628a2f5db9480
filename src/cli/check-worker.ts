import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { status as grpcStatus } from '@grpc/grpc-js';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { formatDuration, SECOND } from '../contract/duration';
import { oneLine } from '../contract/text';
import { CHECK_WORKFLOW, type Finding } from '../model/stored/check';
import { grpcCodeOf, reasonOf } from '../runtime/temporal-client';

const PICK_UP_LIMIT_MS = 20 * SECOND;
const POLL_MS = 200;

export interface WorkerAnswer {
  /** Such as "Worker 12@host". */
  subject: string;
  findings: Finding[];
}

/** Has one worker of the queue check its own clouds. Returns a finding if none did. */
export async function askWorker(client: Client, taskQueue: string, clouds: string[]): Promise<WorkerAnswer | Finding> {
  let handle: WorkflowHandle | undefined;
  try {
    handle = await client.workflow.start(CHECK_WORKFLOW, {
      workflowId: `rackhand-check:${randomUUID()}`,
      taskQueue,
      args: [{ clouds }],
      workflowExecutionTimeout: '4m',
      staticSummary: 'Has a worker log in to its clouds, for rackhand check',
    });
    return await answerOf(handle);
  } catch (error) {
    const verdict = grpcCodeOf(error) === grpcStatus.PERMISSION_DENIED ? 'note' : 'FAIL';
    return [verdict, 'Worker', `could not be asked: ${reasonOf(error)}`];
  } finally {
    // Fails if it has ended, as it usually has.
    await handle?.terminate('rackhand check has ended').catch(() => undefined);
  }
}

/** Reads the history, since a worker that cannot run the workflow fails only its task, again and again. */
async function answerOf(handle: WorkflowHandle): Promise<WorkerAnswer | Finding> {
  for (const giveUpAt = Date.now() + PICK_UP_LIMIT_MS; ; await sleep(POLL_MS)) {
    const { status } = await handle.describe();
    const events = (await handle.fetchHistory()).events ?? [];
    const identity = events.flatMap((event) => event.workflowTaskStartedEventAttributes?.identity || []).at(-1);
    const subject = identity ? `Worker ${identity}` : 'Worker';
    if (status.name !== 'RUNNING') return { subject, findings: (await handle.result()) as Finding[] };
    const [failure] = events.flatMap((event) => event.workflowTaskFailedEventAttributes?.failure?.message ?? []);
    if (failure) return ['FAIL', subject, `cannot run workflows; is its payload codec the same? ${oneLine(failure)}`];
    if (!identity && Date.now() > giveUpAt) {
      return ['FAIL', subject, `none took a workflow within ${formatDuration(PICK_UP_LIMIT_MS)}`];
    }
  }
}
