import { uuid4, workflowInfo } from '@temporalio/workflow';
import type { HookRun } from '../../hooks/run';
import type { Consent } from '../../model/stored/activities';
import { MAX_LISTED } from '../../model/stored/observation';
import { locally } from './activities';
import { planWork, runCommand } from './commands';
import type { Context } from './context';
import { PROTECTION_ONLY } from './gate';
import type { LedgerLink } from './ledger-link';
import { reconcile } from './reconcile';

/** All that a hook may use of the run that it belongs to. */
export function hookRun(context: Context, consent: Consent, ledger: LedgerLink): HookRun {
  const { progress, report } = context;
  const { workflowId, namespace } = workflowInfo();
  const gate = { ...PROTECTION_ONLY, consent };
  return {
    id: uuid4(),
    workflowId,
    namespace,
    maxNamed: MAX_LISTED,
    dryRun: progress.dryRun,
    isCancelled: () => context.cancelled,
    has: (change) => context.has(change),
    observe: (goal, cloud) => context.observe(goal, gate, cloud),
    reach: async (goal, options) =>
      (await reconcile(context, goal, { gate, phase: progress.status.phase, ...options })).observation,
    // A run that has left the machine out may stay open for long, as through a freeze.
    hasLetGo: async (workflowId) =>
      workflowId === ledger.leftOut?.by.workflowId ||
      locally(`Check whether workflow ${workflowId} has closed`, (activities) =>
        activities.isWorkflowClosed({ workflowId }),
      ),
    isUnserved: (taskQueue) =>
      locally('Look for a worker for the hook', (activities) => activities.isUnserved({ taskQueue })),
    planWork: (request) => planWork(context, request),
    runCommand: (call) => runCommand(context, call),
    show: (status) => progress.set(status),
    leftBehind: report.leftBehind,
  };
}
