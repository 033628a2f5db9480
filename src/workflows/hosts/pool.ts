import { isCancellation } from '@temporalio/workflow';
import type { Phase } from '../../contract/messages';
import type { Next, Reading } from '../../model/reading';
import { converge } from '../steps/converge';
import { hostIdFrom } from '../steps/find-host';
import type { Run } from '../steps/run';
import { allocationOf, type Order } from './order';

/** Takes a host from the pool, or finds the one that an earlier run with this tenancy took. */
export async function allocate(run: Run, order: Order): Promise<{ hostId: string; isNew: boolean }> {
  const goal = allocationOf(order);
  const from = await run.look(goal);
  order.tookHost = !from.facts.exists;
  try {
    const { reading, wrote } = await converge(run, goal, { phase: 'allocating', from });
    const hostId = hostIdFrom(run, reading);
    run.leftBehind.set('host', `host ${hostId} stays allocated under tenancy ${order.tenancy}`);
    return { hostId, isNew: wrote };
  } catch (error) {
    if (isCancellation(error) && run.progress.status.phase === 'allocating') {
      run.leftBehind.set('host', `a host may be allocated under tenancy ${order.tenancy}`);
    }
    throw error;
  }
}

/** An allocation whose reply was lost can land late. This releases all but one host, and never takes any. */
export async function releaseExtras(run: Run, order: Order, phase: Phase = 'provisioning'): Promise<Reading> {
  const judge = ({ facts }: Reading): Next | undefined => (facts.exists ? undefined : { kind: 'reached' });
  return (await converge(run, allocationOf(order), { phase, judge })).reading;
}
