import type { WorkflowHandle } from '@temporalio/client';
import type { FleetPlan } from '../contract/fleet';
import { planQuery } from '../contract/messages';
import { queryRun } from '../model/query';
import { outcomeOf, RackhandError } from './error';
import { progressOf } from './progress';

/** Waits while the fleet plans. */
export async function planOf(handle: WorkflowHandle): Promise<FleetPlan> {
  const { workflowId } = handle;
  for await (const { planId, phase } of progressOf(handle)) {
    // A selection has its ID before its limits have been read, and takes no approval until then.
    if (planId && phase !== 'planning') return wholePlan(handle);
    if (phase === 'failed' || phase === 'cancelled') await outcomeOf(workflowId, handle.result());
    if (phase !== 'starting' && phase !== 'planning') break;
  }
  const message = `Fleet ${workflowId} has no plan; one is made with select, dryRun or requireApproval.`;
  throw new RackhandError({ type: 'NotFound', message, details: {}, workflowId });
}

/** Every page of the query `plan`. */
export async function wholePlan(handle: WorkflowHandle): Promise<FleetPlan> {
  const plan = await queryRun(handle, planQuery);
  for (let last = plan.members.at(-1); last && plan.members.length < plan.total;) {
    const { members } = await queryRun(handle, planQuery, { from: last.index + 1 });
    plan.members.push(...members);
    last = members.at(-1);
  }
  return plan;
}
