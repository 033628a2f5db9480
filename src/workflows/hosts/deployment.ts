import { Refusal } from '../../contract/failures';
import { NO_TENANCY } from '../../contract/limits';
import { type Found, isReached } from '../../model/plans';
import type { HostProvisioned } from '../../model/stored/goal';
import { hasOtherTenant, type Observation } from '../../model/stored/observation';
import { deploymentOf, reimagingOf } from '../../operations/provision-host';
import type { Context } from '../engine/context';
import type { Gate, WriteGate } from '../engine/gate';
import { HeldBack } from '../engine/held-back';
import type { OwnResult } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { giveBack, giveBackIfUnused, type Order } from './pool';
import { tearDown } from './teardown';

export async function observeProvisioning(context: Context, gate: Gate, order: Order, hostId: string): Promise<Found> {
  const wanted = deploymentOf(order.input, hostId, order.tenancy);
  const { goal, found: target } = await observeDeployment(context, gate, wanted);
  order.deployment = goal;
  if (!order.tookHost && target.facts.tenancy !== order.tenancy) context.report.leftBehind.delete('host');
  // A pool's host is chosen before its lock is taken, and may have changed hands by then.
  const takesOver = hasOtherTenant(target.facts, order.tenancy) && (goal !== wanted || reimages(order, target));
  if (takesOver && !order.input.hostId && context.has('recheckedPoolHost')) throw takenMeanwhile(hostId);
  if (!reimages(order, target) || (!context.has('planFirst') && !order.input.dryRun)) return { target };
  return { target, later: [await context.observe(reimagingOf(order.input, hostId, target.facts, goal.tenancy), gate)] };
}

/** Deploys the order's image, after a teardown if that is needed and allowed. The caller holds the host's lock. */
export async function deploy(
  context: Context,
  gate: WriteGate,
  order: Order,
  hostId: string,
  found: Observation,
): Promise<OwnResult<'provisionHost'>> {
  const { input, deployment: goal = deploymentOf(input, hostId, order.tenancy) } = order;
  giveBackIfUnused(context, order, () => giveBack(context, order, hostId));
  const reimaging = reimages(order, found);
  if (reimaging)
    await tearDown(reconcile, context, reimagingOf(input, hostId, found.facts, goal.tenancy), {
      gate,
      phase: 'deprovisioning',
    });

  const wasEmpty = !reimaging && found.facts.tenancy === undefined;
  const { observation } = await reconcile(context, goal, {
    gate,
    phase: 'provisioning',
    from: reimaging ? undefined : found,
    beforeWrite: ({ facts }) => {
      order.tookHost ||= wasEmpty && facts.tenancy === undefined && facts.stage !== 'failed';
      context.report.leftBehind.set('host', `host ${hostId} is left as it is, under tenancy ${goal.tenancy}`);
    },
  }).catch((error: unknown) => {
    const isVacant = context.progress.lastObservation?.facts.tenancy === undefined;
    if (error instanceof HeldBack && isVacant) context.report.leftBehind.delete('host');
    throw error;
  });
  order.tookHost = false;
  context.report.leftBehind.delete('host');
  const { addresses = [], tenancy } = observation.facts;
  // Another tenant's host is the answer only if it was named, and ran the image before this run began.
  if (hasOtherTenant(observation.facts, goal.tenancy) && !(input.hostId && isReached(found)))
    throw takenMeanwhile(hostId);
  context.report.leftBehind.set('host', `host ${hostId} is provisioned, under tenancy ${tenancy}`);
  return { outcome: isReached(found) ? 'already-provisioned' : 'provisioned', hostId, addresses, tenancy };
}

function takenMeanwhile(hostId: string): Refusal {
  return new Refusal('Conflict', `another tenant has taken host ${hostId} meanwhile`);
}

/** Whether the order replaces what was found. With `expectedTenancy`, it replaces that occupation and no other. */
function reimages({ input: { reimage, expectedTenancy } }: Order, { next, facts }: Observation): boolean {
  const isOccupied = next.kind === 'refuse' && next.type === 'Conflict' && facts.obstacle !== undefined;
  const tenancy = facts.tenancy ?? NO_TENANCY;
  return reimage && isOccupied && (expectedTenancy ?? tenancy) === tenancy;
}

/**
 * Observes a deployment. One that an earlier run left unfinished is taken up under that run's tenancy, so that
 * running the workflow again, perhaps with corrected input, is the way to retry it.
 */
export async function observeDeployment(
  context: Context,
  gate: Gate,
  wanted: HostProvisioned,
): Promise<{ goal: HostProvisioned; found: Observation }> {
  const found = await context.observe(wanted, gate);
  const { obstacle, tenancy } = found.facts;
  if (obstacle !== 'unfinished' || tenancy === undefined) return { goal: wanted, found };
  const goal = { ...wanted, tenancy };
  return { goal, found: await context.observe(goal, gate) };
}
