import type { Parsed } from '../../contract/inputs';
import type { Result } from '../../contract/results';
import { allocationOf, deploymentOf } from '../../model/goals-of';
import { hasOtherTenant } from '../../model/stored/observation';
import { findHost, hostIdFrom } from './find-host';
import { isReached, mayBeRunning, plan } from '../engine/plan';
import type { Context } from '../engine/context';
import { lookAtDeployment, releaseOf } from './tenancy';
import { type Order, reimages } from './order';
import type { Target } from './target';

export async function planProvisioning(context: Context, order: Order): Promise<Result<'provisionHost'>> {
  context.progress.set({ phase: 'planning' });
  if (order.hostId) return planDeployment(context, order, await findHost(context, order.hostId));
  const held = await context.observe(allocationOf(order.input, order.tenancy));
  if (held.facts.exists) return planDeployment(context, order, hostIdFrom(context, held));
  const steps = [
    { text: 'Allocate a free host that meets the constraints' },
    { text: `Deploy ${order.input.image} on it` },
  ];
  return { ...plan(context, held, steps), addresses: [] };
}

async function planDeployment(context: Context, order: Order, hostId: string): Promise<Result<'provisionHost'>> {
  const { found } = await lookAtDeployment(context, deploymentOf(order.input, hostId, order.tenancy));
  const reimaging = reimages(order, found);
  const { addresses = [], tenancy } = found.facts;
  const planned = plan(context, reimaging ? await context.observe(releaseOf(hostId, found)) : found, [
    reimaging && { text: `Tear down and clean host ${hostId}`, downtime: mayBeRunning(found), dataLoss: true },
    !isReached(found) && { text: `Deploy ${order.input.image} on host ${hostId}` },
  ]);
  return { ...planned, hostId, addresses, tenancy };
}

export function planTeardown(
  context: Context,
  { erase, remove }: Parsed<'deprovisionHost'>,
  { goal: { hostId, tenancy }, found, reservationId }: Target,
): ReturnType<typeof plan> {
  if (hasOtherTenant(found.facts, tenancy)) {
    const untouched = { text: `Leave host ${hostId} alone: it has another tenancy by now` };
    return plan(context, { ...found, next: { kind: 'reached' } }, [untouched]);
  }
  const erasing = erase === undefined ? "as the site's policy says" : erase ? 'erasing its disks' : 'without erasing';
  const downtime = found.facts.tenancy !== undefined && mayBeRunning(found);
  return plan(context, found, [
    !isReached(found) && { text: `Tear down host ${hostId} and clean it, ${erasing}`, downtime, dataLoss: true },
    remove && found.facts.exists && { text: `Power off host ${hostId} and delete its record` },
    reservationId !== undefined && { text: `Wait until reservation ${reservationId} is free or reclaimed` },
  ]);
}
