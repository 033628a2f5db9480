import {
  allHandlersFinished,
  condition,
  ContinueAsNew,
  continueAsNew,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { hostRetry, retryPolicy } from '../../../model/backoff';
import type { CarriedHost } from '../../../model/stored/managed-host';
import type { Input, Parsed, Result } from '../../../operations/schemas';
import { endReads } from '../../engine/activities';
import { Context } from '../../engine/context';
import { HostManager } from './manager';
import { goalsOf, handleSetDesired } from './set-desired';
import { fromCarried, type Managed, toCarried } from './state';

/**
 * Registers or adopts a host, inspects it, provisions it and maintains its power state: `needOf` says what each turn
 * does.
 */
export async function manageHost(input: Input<'manageHost'>, carried?: CarriedHost): Promise<Result<'manageHost'>> {
  const context = new Context();
  try {
    const manager = await takeUp(context, input, carried);
    while (!manager.released && !manager.historyIsLong) await manager.turn();
    await endReads(context);
    await condition(allHandlersFinished);

    const { state, released } = manager;
    if (!released) return await continueAsNew<typeof manageHost>(input, handOver(context, state));
    context.report.succeed({ outcome: 'released' });
    return { outcome: 'released', ...context.where, hostId: state.hostId ?? state.host.name };
  } catch (error) {
    if (error instanceof ContinueAsNew) throw error;
    await endReads(context);
    throw context.report.fail(error, context.cancelled);
  } finally {
    await context.notifier.ended();
  }
}

/** Checks the input, and goes on where the last run left off. A caller who passes `carried` is refused. */
async function takeUp(context: Context, input: unknown, carried: CarriedHost | undefined): Promise<HostManager> {
  const continued = workflowInfo().continuedFromExecutionRunId === undefined ? undefined : carried;
  context.progress.set({ ...continued?.errors });
  let manager = continued && new HostManager(context, fromCarried(continued));
  handleSetDesired(context, () => (context.caller.cloud ? manager : undefined));

  const parsed = await context.validateInput(
    'manageHost',
    carried && !continued ? [input, carried] : [input],
    !!continued,
  );
  context.about(`manage host ${parsed.host.name}`, { hostId: continued?.hostId });
  context.progress.concerns(parsed.host.name);
  context.retry.policy = retryPolicy(hostRetry, parsed.retry);
  return (manager ??= new HostManager(context, await begin(context, parsed)));
}

async function begin(context: Context, { host, desired }: Parsed<'manageHost'>): Promise<Managed> {
  const blank = { registration: 'new', reimage: 'none', failedDeploys: 0, scope: '' } as const;
  const state: Managed = { ...blank, host, desired, ownTenancy: uuid4() };
  const { scope } = await context.validate({ goals: goalsOf(state), manages: true });
  return { ...state, scope };
}

function handOver(context: Context, state: Managed): CarriedHost {
  const { errorCount, errorType, errorMessage } = context.progress.status;
  const woken = context.retry.requested && { retryAt: undefined, failedDeploys: 0 };
  return toCarried({ ...state, ...woken, errors: { errorCount, errorType, errorMessage } });
}
