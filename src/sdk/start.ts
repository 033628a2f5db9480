import { createHash, randomUUID } from 'node:crypto';
import { type Client, WorkflowExecutionAlreadyStartedError, type WorkflowHandle } from '@temporalio/client';
import { z } from 'zod';
import { label } from '../contract/fields';
import { inputs, type WorkflowName } from '../contract/inputs';
import { parseInput, parseWith } from '../contract/parse';
import type { StartOptions } from './controls';
import { RackhandError, validated } from './error';
import { summaryFor, workflowIdFor } from './naming';

const workflowName = z.enum(Object.keys(inputs));
const REQUEST_MEMO = 'rackhandRequest';
/** A repeated call may differ in these and still ask for the same thing. */
const INCIDENTAL = new Set(['reason', 'requestedBy', 'timeout', 'retry']);

/** Starts the workflow, or joins the one that has this ID, whether it still runs or not. */
export async function startOrJoin(
  client: Client,
  workflow: WorkflowName,
  input: unknown,
  options: StartOptions & { taskQueue: string },
): Promise<WorkflowHandle> {
  validated(() => parseWith(workflowName, workflow, 'workflow name'));
  const parsed = validated(() => parseInput(workflow, input));
  const { workflowId = workflowIdFor(workflow, parsed, randomUUID()), taskQueue } = options;
  validated(() => parseWith(label, workflowId, 'workflowId'));
  validated(() => parseWith(label, taskQueue, 'taskQueue'));
  const request = digestOf(parsed);
  try {
    return await client.workflow.start(workflow, {
      args: [input],
      workflowId,
      taskQueue,
      workflowIdConflictPolicy: 'FAIL',
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      staticSummary: summaryFor(workflow, parsed),
      memo: { [REQUEST_MEMO]: request },
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }

  // Temporal would join whatever has the ID, and the caller would take another server's result for its own.
  const handle = client.workflow.getHandle(workflowId);
  const { type, memo } = await handle.describe();
  if (type === workflow && (memo?.[REQUEST_MEMO] ?? request) === request) return handle;
  const other = type === workflow ? `a ${type} with other input` : `a ${type}`;
  const message = `Workflow ID ${workflowId} already belongs to ${other}; use another ID.`;
  throw new RackhandError({ type: 'Conflict', message, details: {}, workflowId });
}

/** Leaves out flags that are off, so that a flag added in a later version does not change the digest. */
function digestOf(parsed: unknown): string {
  const canonical = JSON.stringify(parsed, (_, value: unknown) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    const meant = Object.entries(value).filter(([key, field]) => !INCIDENTAL.has(key) && field !== false);
    return Object.fromEntries(meant.sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return createHash('sha256').update(canonical).digest('hex').slice(0, 32);
}
