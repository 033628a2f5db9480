import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowHandle } from '@temporalio/client';
import type { Environment } from '../config/environment';
import { SECOND } from '../contract/duration';
import { approveSignal, rejectSignal, type Status, statusQuery } from '../contract/messages';
import { isUnserved, noWorkerOn } from '../model/pollers';
import { queryRun } from '../model/query';
import { capitalised } from '../model/ui-text';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { validDecision } from '../sdk/decision';
import { wholePlan } from '../sdk/plan';
import { exitCodes } from './exit-codes';
import { confirm, loginName, requireTerminal } from './person';
import { fleetPlanLines } from './plan-text';
import { type CommandLine, harmless, print } from './terminal';
import { describeExisting } from './workflow-reads';

export interface DecideOptions {
  by?: string;
  comment?: string;
  yes?: boolean;
  commandLine: CommandLine;
}

const verbs = {
  approve: { signal: approveSignal, question: 'Approve exactly this plan?', decision: 'approved' },
  reject: { signal: rejectSignal, question: 'Reject this plan?', decision: 'rejected' },
};

export async function decide(
  env: Environment,
  verb: keyof typeof verbs,
  workflowId: string,
  { yes, commandLine, ...given }: DecideOptions,
): Promise<number> {
  const { signal, question, decision } = verbs[verb];
  const { by, comment } = validDecision({ by: given.by ?? loginName(), comment: given.comment });
  if (!yes) requireTerminal(`Add --yes to ${verb} it unasked.`);
  return withClient(temporalSettings(env), async (client) => {
    const handle = client.workflow.getHandle(workflowId);
    await requireAwaitingApproval(client, handle);
    const plan = await wholePlan(handle);
    print(...fleetPlanLines(plan));
    if (!yes && !(await confirm(question))) {
      print('Not confirmed. The fleet goes on waiting.');
      return exitCodes.stopped;
    }
    // Reading takes time, in which somebody else may have decided.
    await requireAwaitingApproval(client, handle);
    await handle.signal(signal, { by, comment, planId: plan.planId });
    const status = await queryRun(handle, statusQuery);
    if (status.decision !== decision || status.approval?.by !== by) {
      const overtaken = `Your decision did not count: ${stateOf(status)}.`;
      print(harmless(status.notCounted ? `The fleet goes on waiting: ${status.notCounted}.` : overtaken));
      return exitCodes.failed;
    }
    const next = verb === 'approve' ? `To follow it: ${commandLine('watch', workflowId)}` : 'Nothing was changed.';
    print(harmless(`${capitalised(decision)} by ${by}. ${next}`));
    return exitCodes.ok;
  });
}

/** Waits while the fleet plans. */
async function requireAwaitingApproval(client: Client, handle: WorkflowHandle): Promise<void> {
  const { workflowId } = handle;
  for (; ; await sleep(SECOND / 2)) {
    const { type, taskQueue, status: execution } = await describeExisting(client, workflowId);
    if (type !== 'runFleet') throw new Error(`${workflowId} is a ${type}, and only a fleet awaits approval.`);
    if (execution.name !== 'RUNNING') throw new Error(`${workflowId} is not awaiting approval: it has ended.`);
    if (await isUnserved(client, taskQueue)) throw new Error(`${noWorkerOn(client, taskQueue)} to show the plan.`);
    const status = await queryRun(handle, statusQuery);
    if (['starting', 'planning'].includes(status.phase)) continue;
    if (status.phase !== 'awaiting-approval') {
      throw new Error(`${workflowId} is not awaiting approval: ${stateOf(status)}.`);
    }
    if (!status.planId) throw new Error(`${workflowId} has no plan to show; send the signal with the Temporal CLI.`);
    return;
  }
}

function stateOf({ phase, approval }: Status): string {
  return `its phase is ${phase}${approval ? `, as decided by ${approval.by ?? 'somebody'} at ${approval.at}` : ''}`;
}
