import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { CALL_ERROR_SIGNAL, HOST_RELEASED_SIGNAL } from '../../src/model/stored/activities';
import { LEDGER_SIGNAL } from '../../src/model/stored/ledger';
import { LOCK_REQUEST_SIGNAL, LOCK_UPDATE_SIGNAL, WRITE_ENDED_SIGNAL } from '../../src/model/stored/lock';
import { MEMBER_HOLDING_SIGNAL } from '../../src/model/stored/membership';

const SIGNALS = [
  ...[LOCK_REQUEST_SIGNAL, LOCK_UPDATE_SIGNAL, WRITE_ENDED_SIGNAL, CALL_ERROR_SIGNAL, HOST_RELEASED_SIGNAL],
  ...[MEMBER_HOLDING_SIGNAL, LEDGER_SIGNAL, 'approve', 'reject', 'unheardOf'],
];
const VALUES = [-1, true, [], { ticket: 7, wants: 'release' }, { planId: 7 }];
const PAYLOADS = [
  ...VALUES.map((value) => defaultPayloadConverter.toPayload(value)),
  { ...defaultPayloadConverter.toPayload({}), data: Buffer.from('{') },
];

/** Sends every signal that Rackhand knows, each with an argument that it does not take. */
export async function sendMalformedSignals({ workflowService }: Client, workflowId: string, share: number) {
  for (const [place, signalName] of SIGNALS.entries()) {
    const payloads = [PAYLOADS[Math.floor(place + share * PAYLOADS.length) % PAYLOADS.length]!];
    const workflowExecution = { workflowId };
    await workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution,
      signalName,
      input: { payloads },
    });
  }
}

export async function resetIfRunning(client: Client, workflowId: string, share: number) {
  const { closeTime } = await client.workflow.getHandle(workflowId).describe();
  return !closeTime && reset(client, workflowId, share);
}

/** Resets a workflow to the task at this share of its history. False if it has finished none. */
export async function reset(client: Client, workflowId: string, share: number) {
  const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
  const tasks = events!.filter((event) => event.workflowTaskCompletedEventAttributes);
  const task = tasks[Math.round(share * (tasks.length - 1))];
  if (!task) return false;
  await client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId },
    workflowTaskFinishEventId: task.eventId,
    requestId: randomUUID(),
  });
  return true;
}
