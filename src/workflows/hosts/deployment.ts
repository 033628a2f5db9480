import { Refusal } from '../../contract/failures';
import type { Result } from '../../contract/results';
import { deploymentOf } from '../../model/goals-of';
import { hasOtherTenant } from '../../model/reading';
import { converge } from '../steps/converge';
import { isReached } from '../steps/plan';
import type { Run } from '../steps/run';
import { lookAtDeployment, releaseOf, tearDown } from './tenancy';
import { type Order, reimages } from './order';

/** Deploys the order's image, after a teardown if that is needed and allowed. The caller holds the host's lock. */
export async function deploy(run: Run, order: Order, hostId: string): Promise<Result<'provisionHost'>> {
  run.progress.set({ phase: 'provisioning' });
  const { goal, found } = await lookAtDeployment(run, deploymentOf(order.input, hostId, order.tenancy));
  const reimaging = reimages(order, found);
  if (reimaging) await tearDown(converge, run, releaseOf(hostId, found), { phase: 'deprovisioning' });

  const wasEmpty = !reimaging && found.facts.tenancy === undefined;
  const { reading } = await converge(run, goal, {
    phase: 'provisioning',
    from: reimaging ? undefined : found,
    beforeWrite: ({ facts }) => {
      order.tookHost ||= wasEmpty && facts.tenancy === undefined && facts.stage !== 'failed';
      run.leftBehind.set('host', `host ${hostId} is left as it is, under tenancy ${goal.tenancy}`);
    },
  });
  order.tookHost = false;
  const { addresses = [], tenancy } = reading.facts;
  // Another tenant's host is the answer only if it was named, and ran the image before this run began.
  if (hasOtherTenant(reading.facts, goal.tenancy) && !(order.hostId && isReached(found))) {
    run.leftBehind.delete('host');
    throw new Refusal('Conflict', `another tenant has taken host ${hostId} meanwhile`);
  }
  const outcome = isReached(found) ? 'already-provisioned' : 'provisioned';
  return { outcome, ...run.where, hostId, addresses, tenancy };
}
