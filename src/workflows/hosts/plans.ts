import type { Parsed } from '../../contract/inputs';
import type { Result } from '../../contract/results';
import { allocationOf, deploymentOf } from '../../model/goals-of';
import { hasOtherTenant } from '../../model/reading';
import { findHost, hostIdFrom } from '../steps/find-host';
import { isReached, mayBeRunning, plan } from '../steps/plan';
import type { Run } from '../steps/run';
import { lookAtDeployment, releaseOf } from './tenancy';
import { type Order, reimages } from './order';
import type { Target } from './target';

export async function planProvisioning(run: Run, order: Order): Promise<Result<'provisionHost'>> {
  run.progress.set({ phase: 'planning' });
  if (order.hostId) return planDeployment(run, order, await findHost(run, order.hostId));
  const held = await run.look(allocationOf(order.input, order.tenancy));
  if (held.facts.exists) return planDeployment(run, order, hostIdFrom(run, held));
  const steps = [
    { text: 'Allocate a free host that meets the constraints' },
    { text: `Deploy ${order.input.image} on it` },
  ];
  return { ...plan(run, held, steps), addresses: [] };
}

async function planDeployment(run: Run, order: Order, hostId: string): Promise<Result<'provisionHost'>> {
  const { found } = await lookAtDeployment(run, deploymentOf(order.input, hostId, order.tenancy));
  const reimaging = reimages(order, found);
  const { addresses = [], tenancy } = found.facts;
  const planned = plan(run, reimaging ? await run.look(releaseOf(hostId, found)) : found, [
    reimaging && { text: `Tear down and clean host ${hostId}`, downtime: mayBeRunning(found), dataLoss: true },
    !isReached(found) && { text: `Deploy ${order.input.image} on host ${hostId}` },
  ]);
  return { ...planned, hostId, addresses, tenancy };
}

export function planTeardown(
  run: Run,
  { erase, remove }: Parsed<'deprovisionHost'>,
  { goal: { hostId, tenancy }, found, reservationId }: Target,
): ReturnType<typeof plan> {
  if (hasOtherTenant(found.facts, tenancy)) {
    const untouched = { text: `Leave host ${hostId} alone: it has another tenancy by now` };
    return plan(run, { ...found, next: { kind: 'reached' } }, [untouched]);
  }
  const erasing = erase === undefined ? "as the site's policy says" : erase ? 'erasing its disks' : 'without erasing';
  const downtime = found.facts.tenancy !== undefined && mayBeRunning(found);
  return plan(run, found, [
    !isReached(found) && { text: `Tear down host ${hostId} and clean it, ${erasing}`, downtime, dataLoss: true },
    remove && found.facts.exists && { text: `Power off host ${hostId} and delete its record` },
    reservationId !== undefined && { text: `Wait until reservation ${reservationId} is free or reclaimed` },
  ]);
}
