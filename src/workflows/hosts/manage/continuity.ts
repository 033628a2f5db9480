import { uuid4, workflowInfo } from '@temporalio/workflow';
import type { Parsed } from '../../../contract/inputs';
import { hostRetry, retryPolicy } from '../../../model/backoff';
import { validateInput } from '../../engine/operation';
import type { Context } from '../../engine/context';
import { HostManager } from './manager';
import { goalsOf, handleSetDesired } from './set-desired';
import type { Managed } from './state';

/** Checks the input, and goes on where the last run left off. A caller who passes `carried` is refused. */
export async function takeUp(context: Context, input: unknown, carried: Managed | undefined): Promise<HostManager> {
  const continued = workflowInfo().continuedFromExecutionRunId === undefined ? undefined : carried;
  context.progress.set({ ...continued?.errors });
  let manager = continued && new HostManager(context, continued);
  handleSetDesired(
    context,
    () => (context.caller.cloud ? manager?.state : undefined),
    () => void (manager && (manager.disturbed = true)),
  );

  const parsed = await validateInput(context, 'manageHost', carried && !continued ? [input, carried] : [input]);
  context.about(`manage host ${parsed.host.name}`, { hostId: continued?.hostId });
  context.progress.concerns(parsed.host.name);
  context.retry.policy = retryPolicy(hostRetry, parsed.retry);
  manager ??= new HostManager(context, await begin(context, parsed));
  return manager;
}

/** What the next run takes up. */
export function handOver(context: Context, state: Managed): Managed {
  const { errorCount, errorType, errorMessage } = context.progress.status;
  const woken = context.retry.requested && { retryAt: undefined, failedDeploys: 0 };
  return { ...state, ...woken, errors: { errorCount, errorType, errorMessage } };
}

async function begin(context: Context, { host, desired }: Parsed<'manageHost'>): Promise<Managed> {
  const blank = { registered: false, established: false, inspected: false, reimage: false, failedDeploys: 0 };
  const state: Managed = { ...blank, host, desired, ownTenancy: uuid4(), scope: '' };
  const { scope } = await context.validate({ goals: goalsOf(state), manages: true });
  return { ...state, scope };
}
