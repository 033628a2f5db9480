import type { WorkflowHandle } from '@temporalio/client';
import type { FleetPlan } from '../../src/contract/fleet';
import { hasFailed } from '../../src/model/member-ending';
import type { Result } from '../../src/operations/schemas';
import { eventually } from './eventually';
import { type Rig, statusOf } from './rig';
import { startReceiver } from './webhook-receiver';

export const terminating = (serverId: string, cloud = 'sandbox') => ({
  workflow: 'terminateServer',
  input: { cloud, serverId },
});

export function childOf(rig: Rig, fleet: WorkflowHandle, index: number, workflow: string) {
  return rig.client.workflow.getHandle(`${fleet.workflowId}-${index}-${workflow}`);
}

/** Fills the history with large signals until Temporal suggests continuing as new, and waits for the next run. */
export async function forceContinueAsNew(rig: Rig, fleet: WorkflowHandle) {
  const { runId } = await fleet.describe();
  const run = rig.client.workflow.getHandle(fleet.workflowId, runId);
  await eventually(async () => {
    const { status, historySize = 0, raw } = await run.describe();
    if (status.name === 'CONTINUED_AS_NEW') return true;
    // A signal that arrives during a workflow task keeps that task from closing the run.
    if (raw.pendingWorkflowTask) return false;
    const fillers = historySize < 4.3e6 ? Array(3).fill('x'.repeat(490_000)) : [''];
    await Promise.all(fillers.map((filler) => run.signal('retryNow', filler)));
    return false;
  }, 'the fleet to continue as new');
}

export async function detailsOf(handle: WorkflowHandle) {
  return (await handle.query<{ currentDetails: string }>('__temporal_workflow_metadata')).currentDetails;
}

/** Starts a fleet that needs approval, and waits for its plan. */
export async function planned(rig: Rig, input: object) {
  const fleet = await rig.start('runFleet', { ...input, requireApproval: true });
  await statusOf(fleet, ({ phase }) => phase === 'awaiting-approval');
  return { fleet, plan: await fleet.query<FleetPlan>('plan') };
}

/** The outcome or error type of each member that had its turn, by index. */
export function endingsOf({ results }: { results: { index: number; outcome?: string; errorType?: string }[] }) {
  return results.toSorted((a, b) => a.index - b.index).map(({ outcome, errorType }) => outcome ?? errorType);
}

/** If a member has failed, the difference shows its error. */
export function expectCompleted({ outcome, succeeded, results }: Result<'runFleet'>, count: number) {
  const failures = results.filter(hasFailed);
  expect({ outcome, succeeded, failures }).toEqual({ outcome: 'completed', succeeded: count, failures: [] });
}

/** A window in UTC that opens and closes at these times, to the minute. */
export function windowBetween(from: number, to: number) {
  const [opens, closes] = [from, to].map((time) => new Date(time).toISOString().slice(11, 16));
  return { from: opens, to: closes, timeZone: 'UTC' };
}

/** Serves the webhook `tickets`. Call it before `useRig`, and give that its `files`. */
export function useTickets(settings: string) {
  const tickets = { files: {} } as Awaited<ReturnType<typeof startReceiver>> & { files: Record<string, string> };
  beforeAll(async () => {
    Object.assign(tickets, await startReceiver());
    tickets.files['rackhand.yaml'] = [settings, `webhooks: { tickets: { url: '${tickets.url}' } }`].join('\n');
  });
  afterAll(() => tickets.close());
  return tickets;
}
