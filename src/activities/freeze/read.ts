import type { Client } from '@temporalio/client';
import { z } from 'zod';
import type { Freeze } from '../../contract/freeze';
import { endOf } from '../../model/freeze';
import { FREEZE_MARKER_WORKFLOW, FREEZE_MEMO_KEY, freezeIdFor } from '../../model/stored/freeze';
import { describeRun } from '../runs';

const stored = z.object({
  reason: z.string(),
  requestedBy: z.string().optional(),
  cloud: z.string().optional(),
  since: z.iso.datetime(),
  until: z.iso.datetime().optional(),
});

/** The freeze of the namespace, or of one endpoint. It needs no worker, and neither does its lapse. */
async function readFreeze(client: Client, workflowId: string): Promise<Freeze | undefined> {
  const run = await describeRun(client, workflowId);
  return run?.status.name === 'RUNNING' ? freezeIn(run) : undefined;
}

/** A running workflow under a freeze's ID holds even if its memo cannot be read. */
export function freezeIn(run: {
  workflowId: string;
  startTime: Date;
  memo?: Record<string, unknown>;
}): Freeze | undefined {
  const freeze = stored.safeParse(run.memo?.[FREEZE_MEMO_KEY]).data ?? {
    reason: `workflow ${run.workflowId} is running, and its reason cannot be read`,
    since: run.startTime.toISOString(),
  };
  return Date.now() < endOf(freeze) ? freeze : undefined;
}

/** Of the freezes of the namespace and of these scopes, the one that ends last. */
export async function freezeOn(client: Client, scopes: string[]): Promise<Freeze | undefined> {
  const found = await Promise.all([undefined, ...scopes].map((scope) => readFreeze(client, freezeIdFor(scope))));
  return found.reduce((last, each) => (each && (!last || endOf(each) > endOf(last)) ? each : last));
}

/** For people. An endpoint's freeze may be missing for a moment after it was placed, so no write may rest on this. */
export async function listFreezes(client: Client): Promise<{ workflowId: string; freeze: Freeze }[]> {
  const workflowIds = new Set([freezeIdFor()]);
  const query = `WorkflowType = "${FREEZE_MARKER_WORKFLOW}" AND ExecutionStatus = "Running"`;
  for await (const { workflowId } of client.workflow.list({ query })) {
    if (workflowId.startsWith(freezeIdFor(''))) workflowIds.add(workflowId);
  }
  const found = [...workflowIds].map(async (workflowId) => {
    const freeze = await readFreeze(client, workflowId);
    return freeze ? { workflowId, freeze } : [];
  });
  return (await Promise.all(found)).flat();
}
