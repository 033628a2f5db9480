import { uuid4, workflowInfo } from '@temporalio/workflow';
import type { Parsed } from '../../contract/inputs';
import { hostRetry, retryPolicy } from '../../model/backoff';
import { admit } from '../steps/operation';
import type { Run } from '../steps/run';
import { HostManager } from './manager';
import { goalsOf, handleSetDesired } from './set-desired';
import type { Managed } from './state';

/** Checks the input, and goes on where the last run left off. A caller who passes `carried` is refused. */
export async function takeUp(run: Run, input: unknown, carried: Managed | undefined): Promise<HostManager> {
  const continued = workflowInfo().continuedFromExecutionRunId === undefined ? undefined : carried;
  run.progress.set({ ...continued?.errors });
  let manager = continued && new HostManager(run, continued);
  handleSetDesired(
    run,
    () => (run.caller.cloud ? manager?.state : undefined),
    () => void (manager && (manager.disturbed = true)),
  );

  const parsed = await admit(run, 'manageHost', carried && !continued ? [input, carried] : [input]);
  run.about(`manage host ${parsed.host.name}`, { hostId: continued?.hostId });
  run.progress.concerns(parsed.host.name);
  run.policy = retryPolicy(hostRetry, parsed.retry);
  manager ??= new HostManager(run, await begin(run, parsed));
  return manager;
}

/** What the next run takes up. */
export function handOver(run: Run, state: Managed): Managed {
  const { errorCount, errorType, errorMessage } = run.progress.status;
  const woken = run.retryRequested && { retryAt: undefined, failedDeploys: 0 };
  return { ...state, ...woken, errors: { errorCount, errorType, errorMessage } };
}

async function begin(run: Run, { host, desired }: Parsed<'manageHost'>): Promise<Managed> {
  const blank = { registered: false, established: false, inspected: false, reimage: false, failedDeploys: 0 };
  const state: Managed = { ...blank, host, desired, ownTenancy: uuid4(), scope: '' };
  const { scope } = await run.vet({ goals: goalsOf(state), manages: true });
  return { ...state, scope };
}
