import type { Result } from '../../contract/results';
import { lockIdFor } from '../../model/stored/lock';
import { deploy } from './deployment';
import { giveBack, giveBackAllocation, givingBackUnused } from './give-back';
import { type Order, placeOrder } from './order';
import { planProvisioning } from './plans';
import { allocate, releaseExtras } from './pool';
import { withLock } from '../engine/lock/with-lock';
import { findHost } from './find-host';
import { operation } from '../engine/operation';
import type { Context } from '../engine/context';

type Provisioned = Result<'provisionHost'>;

export const provisionHost = operation('provisionHost', async (context, input) => {
  const { hostId, idempotencyKey, image } = input;
  context.about(`provision ${hostId ? `host ${hostId}` : 'a host from the pool'} with ${image}`, { hostId });
  const order = await placeOrder(context, input);
  if (input.dryRun) return planProvisioning(context, order);

  const provision = async (): Promise<Provisioned> =>
    order.hostId ? onHost(context, order, await findHost(context, order.hostId)) : fromPool(context, order);
  if (!idempotencyKey) return provision();
  return withLock(context, { lockId: lockIdFor('key-lock', order.scope, idempotencyKey), intent: 'work' }, provision);
});

function fromPool(context: Context, order: Order): Promise<Provisioned> {
  const provision = async (): Promise<Provisioned> => {
    const { hostId, isNew } = await allocate(context, order);
    const result = await onHost(context, order, hostId);
    if (isNew) await releaseExtras(context, order);
    return result;
  };
  return givingBackUnused(context, order, provision, () => giveBackAllocation(context, order));
}

function onHost(context: Context, order: Order, hostId: string): Promise<Provisioned> {
  const provision = (): Promise<Provisioned> => deploy(context, order, hostId);
  return withLock(context, { lockId: lockIdFor('lock', order.scope, hostId), intent: 'work' }, () =>
    givingBackUnused(context, order, provision, () => giveBack(context, order, hostId)),
  );
}
