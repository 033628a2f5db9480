import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { type ListInput, listInput, type Resource } from '../contract/listing';
import { parseWith } from '../contract/parse';
import { staticSummaryOf } from '../model/ui-text';
import { LIST_WORKFLOW, type ListRequest, type ListResult } from '../model/stored/listing';
import { type Packed, unpack } from '../model/stored/packed';
import { outcomeOf, validated } from './error';

/** Has a worker of this task queue list a cloud. */
export async function askWorker(client: Client, taskQueue: string, request: ListRequest): Promise<ListResult> {
  const workflowId = `rackhand-get:${randomUUID()}`;
  const result = client.workflow.execute(LIST_WORKFLOW, {
    workflowId,
    taskQueue,
    args: [request],
    workflowExecutionTimeout: '10m',
    staticSummary: staticSummaryOf(`List the ${request.kinds.join('s and ')}s of ${request.cloud}`),
  }) as Promise<Packed<ListResult>>;
  return unpack(await outcomeOf(workflowId, result));
}

export async function listResources(client: Client, taskQueue: string, input: ListInput): Promise<Resource[]> {
  const { cloud, kind, allProjects, ...match } = validated(() => parseWith(listInput, input, 'filters'));
  return (await askWorker(client, taskQueue, { cloud, kinds: [kind], match, allProjects })).resources;
}
