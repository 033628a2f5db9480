import type { Result } from '../contract/results';
import { lockIdFor } from '../model/lock';
import { deploy } from './hosts/deployment';
import { giveBack, giveBackAllocation, givingBackUnused } from './hosts/give-back';
import { type Order, placeOrder } from './hosts/order';
import { planProvisioning } from './hosts/plans';
import { allocate, releaseExtras } from './hosts/pool';
import { withLock } from './lock/with-lock';
import { findHost } from './steps/find-host';
import { operation } from './steps/operation';
import type { Run } from './steps/run';

type Provisioned = Result<'provisionHost'>;

export const provisionHost = operation('provisionHost', async (run, input) => {
  const { hostId, idempotencyKey, image } = input;
  run.about(`provision ${hostId ? `host ${hostId}` : 'a host from the pool'} with ${image}`, { hostId });
  const order = await placeOrder(run, input);
  if (input.dryRun) return planProvisioning(run, order);

  const provision = async (): Promise<Provisioned> =>
    order.hostId ? onHost(run, order, await findHost(run, order.hostId)) : fromPool(run, order);
  if (!idempotencyKey) return provision();
  return withLock(run, { lockId: lockIdFor('key-lock', order.scope, idempotencyKey), intent: 'work' }, provision);
});

function fromPool(run: Run, order: Order): Promise<Provisioned> {
  const provision = async (): Promise<Provisioned> => {
    const { hostId, isNew } = await allocate(run, order);
    const result = await onHost(run, order, hostId);
    if (isNew) await releaseExtras(run, order);
    return result;
  };
  return givingBackUnused(run, order, provision, () => giveBackAllocation(run, order));
}

function onHost(run: Run, order: Order, hostId: string): Promise<Provisioned> {
  const provision = (): Promise<Provisioned> => deploy(run, order, hostId);
  return withLock(run, { lockId: lockIdFor('lock', order.scope, hostId), intent: 'work' }, () =>
    givingBackUnused(run, order, provision, () => giveBack(run, order, hostId)),
  );
}
