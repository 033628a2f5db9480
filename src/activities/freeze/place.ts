import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Freeze, FreezeResult, ThawResult } from '../../contract/freeze';
import type { ThawInput, ValidFreeze } from '../../contract/freeze-input';
import { describeFreeze, endOf } from '../../model/freeze';
import {
  FREEZE_AUDIT_WORKFLOW,
  FREEZE_MARKER_WORKFLOW,
  FREEZE_MEMO_KEY,
  type PlacedFreeze,
} from '../../model/stored/freeze';
import { capitalised, staticSummaryOf } from '../../model/ui-text';
import { describeRun, unlessGone, unless } from '../runs';
import { freezeIn } from './read';

// Both take effect in Temporal itself, so neither waits for a worker.

/** Of two freezes under one ID, the one that ends later holds. */
export async function placeFreeze(
  client: Client,
  to: { workflowId: string; taskQueue: string },
  { for: duration, ...said }: ValidFreeze,
): Promise<FreezeResult> {
  const { workflowId, taskQueue } = to;
  const now = Date.now();
  const until = duration === undefined ? undefined : new Date(now + duration).toISOString();
  const freeze: Freeze = { ...said, since: new Date(now).toISOString(), until };
  for (;;) {
    const run = await describeRun(client, workflowId);
    const isRunning = run?.status.name === 'RUNNING';
    const earlier = isRunning ? freezeIn(run) : undefined;
    if (run && earlier && endOf(earlier) >= endOf(freeze)) {
      // Whoever placed it may have died before this step.
      await startAudit(client, taskQueue, { workflowId, runId: run.runId, freeze: earlier });
      return { outcome: 'already-frozen', freeze: earlier };
    }
    const marker = await client.workflow
      .start(FREEZE_MARKER_WORKFLOW, {
        ...to,
        args: [freeze],
        memo: { [FREEZE_MEMO_KEY]: freeze },
        staticSummary: staticSummaryOf(capitalised(describeFreeze(freeze))),
        // Temporal replaces the run in one step, so nothing slips through between the two.
        workflowIdConflictPolicy: isRunning ? 'TERMINATE_EXISTING' : 'FAIL',
      })
      .catch(unless(WorkflowExecutionAlreadyStartedError));
    if (!marker) continue;
    await startAudit(client, taskQueue, { workflowId, runId: marker.firstExecutionRunId, freeze });
    return { outcome: 'frozen', freeze };
  }
}

export async function liftFreeze(
  client: Client,
  workflowId: string,
  { reason, requestedBy }: ThawInput,
): Promise<ThawResult> {
  const run = await describeRun(client, workflowId);
  const freeze = run?.status.name === 'RUNNING' ? freezeIn(run) : undefined;
  if (!freeze) return { outcome: 'not-frozen' };
  const { namespace, identity } = client.options;
  // A handle's `terminate` cannot say who asks.
  await client.workflowService
    .terminateWorkflowExecution({
      namespace,
      workflowExecution: { workflowId },
      // Temporal's own default is "terminated by user via frontend".
      reason: reason || 'No reason was given',
      identity: requestedBy ?? identity,
    })
    .catch(unlessGone);
  return { outcome: 'thawed', freeze };
}

async function startAudit(client: Client, taskQueue: string, placed: PlacedFreeze): Promise<void> {
  await client.workflow
    .start(FREEZE_AUDIT_WORKFLOW, {
      workflowId: `rackhand-audit-freeze:${placed.runId}`,
      taskQueue,
      args: [placed],
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      staticSummary: 'Writes the audit lines of a freeze and of its end',
    })
    .catch(unless(WorkflowExecutionAlreadyStartedError));
}
