import { createHash, randomUUID } from 'node:crypto';
import { type Client, WorkflowExecutionAlreadyStartedError, type WorkflowHandle } from '@temporalio/client';
import { z } from 'zod';
import { Refusal } from '../contract/failures';
import { label } from '../contract/fields';
import { parseWith } from '../contract/parse';
import { inputs, parseInput, type WorkflowName } from '../operations/schemas';
import type { StartOptions } from './controls';
import { RackhandError, validated } from './error';
import { inputOf } from './input-of';
import { summaryFor, workflowIdFor } from './naming';

const workflowName = z.enum(Object.keys(inputs));
const REQUEST_MEMO = 'rackhandRequest';
/** A repeated call may differ in these and still ask for the same thing. */
const INCIDENTAL = new Set(['reason', 'requestedBy', 'timeout', 'retry']);

/** Starts the workflow, or joins the one that has this ID, whether it still runs or not. `notes` go in its memo. */
export async function startOrJoin(
  client: Client,
  workflow: WorkflowName,
  input: unknown,
  options: StartOptions & { taskQueue: string },
  notes: Record<string, unknown> = {},
): Promise<WorkflowHandle> {
  validated(() => parseWith(workflowName, workflow, 'workflow name'));
  const parsed = validated(() => parseInput(workflow, input));
  const { workflowId = workflowIdFor(workflow, parsed, randomUUID()) } = options;
  validated(() => parseWith(label, workflowId, 'workflowId'));
  const taskQueue = validated(() => parseWith(label, options.taskQueue, 'taskQueue'));
  const request = requestOf(workflow, input, parsed);
  try {
    return await client.workflow.start(workflow, {
      args: [input],
      workflowId,
      taskQueue,
      workflowIdConflictPolicy: 'FAIL',
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      staticSummary: summaryFor(workflow, parsed),
      memo: { ...notes, [REQUEST_MEMO]: request },
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }

  // Temporal would join whatever has the ID, and the caller would take another server's result for its own.
  const handle = client.workflow.getHandle(workflowId);
  const { type, memo, runId } = await handle.describe();
  const theirs = async (): Promise<unknown> => requestIfValid(workflow, await inputOf(client, workflowId, runId));
  if (type === workflow && (memo?.[REQUEST_MEMO] ?? (await theirs())) === request) return handle;
  const other = type === workflow ? `a ${type} with other input` : `a ${type}`;
  const message = `Workflow ID ${workflowId} already belongs to ${other}; use another ID.`;
  throw new RackhandError({ type: 'Conflict', message, details: {}, workflowId });
}

function requestOf(workflow: WorkflowName, input: unknown, parsed = parseInput(workflow, input)): string {
  return digestOf(withoutDefaults(parsed, parseInput(workflow, withoutFalse(input))));
}

/** For a workflow that another client started, which has no memo of its request. */
function requestIfValid(workflow: WorkflowName, input: unknown): string | undefined {
  try {
    return requestOf(workflow, input);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

/**
 * Leaves out flags that are off and would be off anyway, as `defaults` shows, so that a flag added in a later version
 * does not change the digest. The digest is kept in a memo, so this is a stored format.
 */
function withoutDefaults(value: unknown, defaults: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const inner = (defaults ?? {}) as Record<string, unknown>;
  if (Array.isArray(value)) return value.map((item, index) => withoutDefaults(item, inner[index]));
  const fields = Object.entries(value)
    .filter(([key, field]) => !INCIDENTAL.has(key) && !(field === false && inner[key] === false))
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(fields.map(([key, field]) => [key, withoutDefaults(field, inner[key])]));
}

function withoutFalse(input: unknown): unknown {
  return JSON.parse(JSON.stringify(input, (_, value: unknown) => (value === false ? undefined : value)));
}

function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 32);
}
