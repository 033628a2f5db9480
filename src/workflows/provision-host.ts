import { uuid4 } from '@temporalio/workflow';
import type { Parsed } from '../contract/inputs';
import type { Result } from '../contract/results';
import type { HostAllocated, HostProvisioned } from '../model/goal';
import { lockIdFor } from '../model/lock';
import { withLock } from './lock/with-lock';
import { givingBackOnCancel } from './steps/clean-up';
import { converge } from './steps/converge';
import { findHost, hostIdFrom } from './steps/find-host';
import { operation } from './steps/operation';
import { isReached, mayBeRunning, plan } from './steps/plan';
import type { Run } from './steps/run';
import { lookAtDeployment, runsSomethingElse, tearDown } from './steps/tenancy';

type Provisioned = Result<'provisionHost'>;

/** One request on its way. `tookHost` is whether cancelling has a host to give back. */
interface Order {
  input: Parsed<'provisionHost'>;
  scope: string;
  tenancy: string;
  tookHost: boolean;
}

export const provisionHost = operation('provisionHost', async (run, input) => {
  const { hostId, constraints, idempotencyKey, image } = input;
  run.about(`provision ${hostId ? `host ${hostId}` : 'a host from the pool'} with ${image}`, { hostId });
  const marker = uuid4();
  const pool = (tenancy: string): HostAllocated => ({ kind: 'hostAllocated', constraints: constraints ?? {}, tenancy });
  const goals = [deployment(input, hostId ?? marker, marker), ...(constraints ? [pool(marker)] : [])];
  const { scope, canonicalId, keyMarker } = await run.vet({ goals, id: hostId, idempotencyKey });
  const order: Order = { input, scope, tenancy: keyMarker ?? marker, tookHost: false };

  const provision = async (): Promise<Provisioned> =>
    canonicalId ? onHost(run, order, await findHost(run, canonicalId)) : fromPool(run, order, pool(order.tenancy));
  if (!idempotencyKey || input.dryRun) return provision();
  return withLock(run, { lockId: lockIdFor('key-lock', scope, idempotencyKey), intent: 'work' }, provision);
});

async function fromPool(run: Run, order: Order, pool: HostAllocated): Promise<Provisioned> {
  const held = await run.look(pool);
  if (order.input.dryRun) {
    if (isReached(held)) return planProvisioning(run, order, hostIdFrom(run, held));
    const steps = [{ text: 'Allocate a free host that meets the constraints' }, deployStep(order, 'it')];
    return { ...plan(run, held, steps), addresses: [] };
  }

  order.tookHost = !held.facts.exists;
  const provision = async (): Promise<Provisioned> => {
    const allocation = await converge(run, pool, { phase: 'allocating', from: held });
    const result = await onHost(run, order, hostIdFrom(run, allocation.reading));
    // An allocation whose reply was lost can land late. Looking once more releases any extra host.
    if (allocation.wrote) await converge(run, pool, { phase: 'provisioning', judge: neverAllocates });
    return result;
  };
  return givingBackOnCancel(run, provision, async () => {
    if (!order.tookHost) return;
    const { reading } = await converge(run, pool, { phase: 'cleaning-up', judge: neverAllocates });
    if (!reading.facts.exists) return;
    const hostId = hostIdFrom(run, reading);
    await withLock(run, { lockId: lockIdFor('lock', order.scope, hostId), intent: 'teardown' }, () =>
      giveBack(run, order, hostId),
    );
  });
}

async function onHost(run: Run, order: Order, hostId: string): Promise<Provisioned> {
  if (order.input.dryRun) return planProvisioning(run, order, hostId);
  if (order.tookHost) run.leftBehind.set('host', `host ${hostId} stays allocated under tenancy ${order.tenancy}`);
  return withLock(run, { lockId: lockIdFor('lock', order.scope, hostId), intent: 'work' }, () =>
    givingBackOnCancel(
      run,
      () => deploy(run, order, hostId),
      () => giveBack(run, order, hostId),
    ),
  );
}

async function deploy(run: Run, order: Order, hostId: string): Promise<Provisioned> {
  run.progress.set({ phase: 'provisioning' });
  const { goal, found } = await lookAtDeployment(run, deployment(order.input, hostId, order.tenancy));
  const reimaging = order.input.reimage && runsSomethingElse(found);
  if (reimaging) {
    const tenancy = found.facts.tenancy ?? null;
    await tearDown(converge, run, { kind: 'hostReleased', hostId, tenancy }, { phase: 'deprovisioning' });
  }

  const { reading } = await converge(run, goal, {
    phase: 'provisioning',
    from: reimaging ? undefined : found,
    beforeWrite: ({ facts }) => {
      order.tookHost ||= facts.tenancy === undefined && !reimaging && found.facts.tenancy === undefined;
      run.leftBehind.set('host', `host ${hostId} is left as it is, under tenancy ${goal.tenancy}`);
    },
  });
  order.tookHost = false;
  const { addresses = [], tenancy } = reading.facts;
  return {
    outcome: isReached(found) ? 'already-provisioned' : 'provisioned',
    ...run.where,
    hostId,
    addresses,
    tenancy,
  };
}

async function giveBack(run: Run, order: Order, hostId: string): Promise<void> {
  if (!order.tookHost) return;
  order.tookHost = false;
  await tearDown(converge, run, { kind: 'hostReleased', hostId, tenancy: order.tenancy }, { phase: 'cleaning-up' });
  run.leftBehind.delete('host');
}

async function planProvisioning(run: Run, order: Order, hostId: string): Promise<Provisioned> {
  run.progress.set({ phase: 'planning' });
  const { found } = await lookAtDeployment(run, deployment(order.input, hostId, order.tenancy));
  const reimaging = order.input.reimage && runsSomethingElse(found);
  const { addresses = [], tenancy } = found.facts;
  const start = reimaging ? await run.look({ kind: 'hostReleased', hostId, tenancy: tenancy ?? null }) : found;
  const planned = plan(run, start, [
    reimaging && { text: `Tear down and clean host ${hostId}`, downtime: mayBeRunning(found), dataLoss: true },
    !isReached(found) && deployStep(order, `host ${hostId}`),
  ]);
  return { ...planned, hostId, addresses, tenancy };
}

function deployStep({ input }: Order, target: string): { text: string } {
  return { text: `Deploy ${input.image} on ${target}` };
}

function deployment(
  { image, imageChecksum, userDataSecret }: Order['input'],
  hostId: string,
  tenancy: string,
): HostProvisioned {
  return { kind: 'hostProvisioned', hostId, tenancy, image, imageChecksum, userDataSecret };
}

function neverAllocates({ facts }: { facts: { exists: boolean } }): { kind: 'reached' } | undefined {
  return facts.exists ? undefined : { kind: 'reached' };
}
