import { allHandlersFinished, condition, continueAsNew, uuid4, workflowInfo } from '@temporalio/workflow';
import type { Input, Parsed } from '../contract/inputs';
import type { Result } from '../contract/results';
import { hostRetry, retryPolicy } from '../model/backoff';
import { HostManager } from './manage/manager';
import { goalsOf, handleSetDesired } from './manage/set-desired';
import type { Managed } from './manage/state';
import { endingFor } from './steps/failures';
import { admit, succeed } from './steps/operation';
import { Run } from './steps/run';

/** Registers or adopts a host, inspects it, provisions it and holds its power. `carried` is for its own next run. */
export async function manageHost(input: Input<'manageHost'>, carried?: Managed): Promise<Result<'manageHost'>> {
  const run = new Run();
  const continued = workflowInfo().continuedFromExecutionRunId === undefined ? undefined : carried;
  run.progress.set({ ...continued?.errors });
  let manager: HostManager | undefined = continued && new HostManager(run, continued);
  handleSetDesired(
    run,
    () => (run.caller.cloud ? manager?.state : undefined),
    () => void (manager && (manager.disturbed = true)),
  );

  try {
    const parsed = await admit(run, 'manageHost', carried && !continued ? [input, carried] : [input]);
    run.about(`manage host ${parsed.host.name}`, { hostId: continued?.hostId });
    run.progress.concerns(parsed.host.name);
    run.policy = retryPolicy(hostRetry, parsed.retry);
    manager ??= new HostManager(run, await begin(run, parsed));
    while (!manager.released && !manager.historyIsLong) await manager.turn();
    await condition(allHandlersFinished);
  } catch (error) {
    throw endingFor(run, error);
  }

  const { state, released } = manager;
  if (released) {
    succeed(run, { outcome: 'released' });
    return { outcome: 'released', ...run.where, hostId: state.hostId ?? state.host.name };
  }
  const { errorCount, errorType, errorMessage } = run.progress.status;
  const woken = run.retryRequested && { retryAt: undefined, failedDeploys: 0 };
  return continueAsNew<typeof manageHost>(input, {
    ...state,
    ...woken,
    errors: { errorCount, errorType, errorMessage },
  });
}

async function begin(run: Run, { host, desired }: Parsed<'manageHost'>): Promise<Managed> {
  const blank = { registered: false, established: false, inspected: false, reimage: false, failedDeploys: 0 };
  const state: Managed = { ...blank, host, desired, claim: uuid4(), scope: '' };
  const { scope } = await run.vet({ goals: goalsOf(state), manages: true });
  return { ...state, scope };
}
