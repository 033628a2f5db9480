import { allHandlersFinished, condition, ContinueAsNew, continueAsNew } from '@temporalio/workflow';
import type { Input } from '../contract/inputs';
import type { Result } from '../contract/results';
import { handOver, takeUp } from './manage/continuity';
import type { Managed } from './manage/state';
import { endingFor } from './steps/failures';
import { succeed } from './steps/operation';
import { Run } from './steps/run';

/**
 * Registers or adopts a host, inspects it, provisions it and holds its power: `needOf` says what each turn does.
 * `carried` is for its own next run.
 */
export async function manageHost(input: Input<'manageHost'>, carried?: Managed): Promise<Result<'manageHost'>> {
  const run = new Run();
  try {
    const manager = await takeUp(run, input, carried);
    while (!manager.released && !manager.historyIsLong) await manager.turn();
    await condition(allHandlersFinished);

    const { state, released } = manager;
    if (!released) return await continueAsNew<typeof manageHost>(input, handOver(run, state));
    succeed(run, { outcome: 'released' });
    return { outcome: 'released', ...run.where, hostId: state.hostId ?? state.host.name };
  } catch (error) {
    throw error instanceof ContinueAsNew ? error : endingFor(run, error);
  }
}
