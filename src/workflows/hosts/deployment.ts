import { Refusal } from '../../contract/failures';
import type { Result } from '../../contract/results';
import { deploymentOf } from '../../model/goals-of';
import { hasOtherTenant } from '../../model/stored/observation';
import { reconcile } from '../engine/reconcile';
import { isReached } from '../engine/plan';
import type { Context } from '../engine/context';
import { lookAtDeployment, releaseOf, tearDown } from './tenancy';
import { type Order, reimages } from './order';

/** Deploys the order's image, after a teardown if that is needed and allowed. The caller holds the host's lock. */
export async function deploy(context: Context, order: Order, hostId: string): Promise<Result<'provisionHost'>> {
  context.progress.set({ phase: 'provisioning' });
  const { goal, found } = await lookAtDeployment(context, deploymentOf(order.input, hostId, order.tenancy));
  const reimaging = reimages(order, found);
  if (reimaging) await tearDown(reconcile, context, releaseOf(hostId, found), { phase: 'deprovisioning' });

  const wasEmpty = !reimaging && found.facts.tenancy === undefined;
  const { reading } = await reconcile(context, goal, {
    phase: 'provisioning',
    from: reimaging ? undefined : found,
    beforeWrite: ({ facts }) => {
      order.tookHost ||= wasEmpty && facts.tenancy === undefined && facts.stage !== 'failed';
      context.report.leftBehind.set('host', `host ${hostId} is left as it is, under tenancy ${goal.tenancy}`);
    },
  });
  order.tookHost = false;
  const { addresses = [], tenancy } = reading.facts;
  // Another tenant's host is the answer only if it was named, and ran the image before this run began.
  if (hasOtherTenant(reading.facts, goal.tenancy) && !(order.hostId && isReached(found))) {
    context.report.leftBehind.delete('host');
    throw new Refusal('Conflict', `another tenant has taken host ${hostId} meanwhile`);
  }
  const outcome = isReached(found) ? 'already-provisioned' : 'provisioned';
  return { outcome, ...context.where, hostId, addresses, tenancy };
}
