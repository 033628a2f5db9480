import { allHandlersFinished, condition, ContinueAsNew, continueAsNew } from '@temporalio/workflow';
import type { Input } from '../../../contract/inputs';
import type { Result } from '../../../contract/results';
import { handOver, takeUp } from './continuity';
import type { Managed } from './state';
import { endingFor } from '../../engine/failures';
import { succeed } from '../../engine/operation';
import { Context } from '../../engine/context';

/**
 * Registers or adopts a host, inspects it, provisions it and holds its power: `needOf` says what each turn does.
 * `carried` is for its own next run.
 */
export async function manageHost(input: Input<'manageHost'>, carried?: Managed): Promise<Result<'manageHost'>> {
  const context = new Context();
  try {
    const manager = await takeUp(context, input, carried);
    while (!manager.released && !manager.historyIsLong) await manager.turn();
    await condition(allHandlersFinished);

    const { state, released } = manager;
    if (!released) return await continueAsNew<typeof manageHost>(input, handOver(context, state));
    succeed(context, { outcome: 'released' });
    return { outcome: 'released', ...context.where, hostId: state.hostId ?? state.host.name };
  } catch (error) {
    throw error instanceof ContinueAsNew ? error : endingFor(context, error);
  }
}
