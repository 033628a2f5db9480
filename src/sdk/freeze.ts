import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { liftFreeze, placeFreeze } from '../activities/freeze/place';
import { listFreezes } from '../activities/freeze/read';
import type { FreezeResult, ThawResult } from '../contract/freeze';
import { type FreezeInput, parseFreeze, parseThaw, type ThawInput } from '../contract/freeze-input';
import { isUnserved, noWorkerOn } from '../model/pollers';
import { freezeIdFor } from '../model/stored/freeze';
import { outcomeOf, refusal, validated } from './error';

export async function freeze(client: Client, taskQueue: string, input: FreezeInput): Promise<FreezeResult> {
  const valid = validated(() => parseFreeze(input));
  if (valid.cloud === undefined) return placeFreeze(client, { workflowId: freezeIdFor(), taskQueue }, valid);
  return onWorker(client, taskQueue, 'freeze', input, 'Nothing is frozen. A freeze of the whole namespace needs none');
}

export async function thaw(client: Client, taskQueue: string, input: ThawInput): Promise<ThawResult> {
  const valid = validated(() => parseThaw(input));
  if (valid.cloud === undefined) return liftFreeze(client, freezeIdFor(), valid);
  const [named, ...more] = (await listFreezes(client)).filter(({ freeze: { cloud } }) => cloud === valid.cloud);
  // Workers of two task queues may give one name to two endpoints.
  if (named && more.length === 0) return liftFreeze(client, named.workflowId, valid);
  return onWorker(client, taskQueue, 'thaw', valid, 'Nothing was thawed');
}

async function onWorker<Result>(
  client: Client,
  taskQueue: string,
  workflow: 'freeze' | 'thaw',
  input: ThawInput,
  otherwise: string,
): Promise<Result> {
  if (await isUnserved(client, taskQueue))
    throw refusal(
      'OperationFailed',
      `${noWorkerOn(client, taskQueue)}, and only a worker knows the cloud. ${otherwise}.`,
    );
  const workflowId = `${workflow}-${randomUUID()}`;
  // A request that found no worker must not be carried out at some later time.
  const options = { workflowId, taskQueue, args: [input], workflowExecutionTimeout: '30s' as const };
  return outcomeOf(workflowId, client.workflow.execute(workflow, options) as Promise<Result>);
}
