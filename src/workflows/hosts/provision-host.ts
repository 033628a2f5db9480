import { Refusal } from '../../contract/failures';
import type { Found } from '../../model/plans';
import { lockIdFor } from '../../model/stored/lock';
import { allocationOf } from '../../operations/provision-host';
import type { Context } from '../engine/context';
import type { Gate } from '../engine/gate';
import type { LockOptions } from '../engine/lock/handle';
import { withLock } from '../engine/lock/with-lock';
import { operation, type OwnResult, type Story } from '../engine/operation';
import { deploy, observeProvisioning } from './deployment';
import { findHost, hostIdFrom } from './find-host';
import { allocate, giveBackAllocation, giveBackIfUnused, type Order, releaseExtrasOnceDeployed } from './pool';

type Provisioned = OwnResult<'provisionHost'>;

export const provisionHost = operation('provisionHost', (context, input, { scope, id, marker, keyMarker, gate }) => {
  context.evidence.rebuilds = true;
  const order: Order = { input, scope, tenancy: keyMarker ?? marker, tookHost: false };
  const story = input.hostId ? onNamedHost(context, gate, order, id) : fromPool(context, gate, order);
  const { idempotencyKey } = input;
  if (!idempotencyKey) return story;
  const keyLock = { lockId: lockIdFor('key-lock', scope, idempotencyKey), intent: 'work' } as const;
  return { ...story, around: (turn) => withLock(context, keyLock, () => story.around?.(turn) ?? turn()) };
});

function onNamedHost(context: Context, gate: Gate, order: Order, nameOrId: string): Story<'provisionHost'> {
  let hostId: string | undefined;
  const find = async (): Promise<string> => (hostId ??= await findHost(context, gate, nameOrId));
  return {
    phase: 'provisioning',
    around: async (turn) => turn(lockOf(order, await find())),
    observe: async () => observeProvisioning(context, gate, order, await find()),
    planned,
    apply: async ({ target }, { gate }) => deploy(context, gate, order, await find(), target),
  };
}

function fromPool(context: Context, gate: Gate, order: Order): Story<'provisionHost'> {
  const allocation = allocationOf(order.input, order.tenancy);
  let held: Found['target'];
  return {
    async observe() {
      held = await context.observe(allocation, gate);
      if (!held.facts.exists || (!context.has('planFirst') && !order.input.dryRun)) return { target: held };
      return observeProvisioning(context, gate, order, hostIdFrom(context, held));
    },
    planned,

    async apply({ later: plannedTeardown }, { gate }) {
      giveBackIfUnused(context, order, () => giveBackAllocation(context, order));
      // No plan shows the release of a key's extra hosts, so it cannot depend on the hooks.
      const { hostId, isNew } = await allocate(context, { ...gate, admit: undefined }, order, held);
      const result = await withLock(context, lockOf(order, hostId), async (): Promise<Provisioned> => {
        context.progress.set({ phase: 'provisioning' });
        const { target, later: teardown } = await observeProvisioning(context, gate, order, hostId);
        if (teardown && !plannedTeardown && context.has('recheckedPoolHost'))
          throw new Refusal('PlanChanged', `it would now wipe host ${hostId}, which its plan did not`);
        return deploy(context, gate, order, hostId, target);
      });
      if (isNew) await releaseExtrasOnceDeployed(context, order);
      return result;
    },
  };
}

function lockOf({ scope }: Order, hostId: string): LockOptions {
  return { lockId: lockIdFor('lock', scope, hostId), intent: 'work' };
}

function planned({ target: { facts } }: Found): Omit<Provisioned, 'outcome'> {
  return { hostId: facts.exists ? facts.id : undefined, addresses: facts.addresses ?? [], tenancy: facts.tenancy };
}
