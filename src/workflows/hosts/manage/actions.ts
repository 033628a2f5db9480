import { uuid4 } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import { bareId } from '../../../contract/ids';
import type { Clearance } from '../../../model/stored/hold-back';
import { lockIdFor } from '../../../model/stored/lock';
import { deploymentOf } from '../../../operations/provision-host';
import { recordOf } from '../../../operations/register-host';
import { powerPhases } from '../../../operations/set-power';
import type { Context } from '../../engine/context';
import { AttemptsUsedUp, refusalOrRethrow } from '../../engine/failures';
import { PROTECTION_ONLY as gate } from '../../engine/gate';
import { HeldBack } from '../../engine/held-back';
import { withLock } from '../../engine/lock/with-lock';
import type { Reconcile } from '../../engine/reconcile';
import { Reconciler } from '../../engine/reconciler';
import { observeDeployment } from '../deployment';
import { hostIdFrom } from '../find-host';
import { tearDown } from '../teardown';
import { type Managed, noteOccupation } from './state';

/** One attempt only: the manager counts a failure itself, and backs off without the lock. */
const once: Reconcile = async (context, goal, options) => {
  const reconciler = new Reconciler(context, goal, options);
  const failure = await reconciler.attempt();
  if (failure) throw new AttemptsUsedUp(failure);
  return reconciler;
};

/** Finds or creates the record. One that was lost comes back under its old ID. */
export async function record(context: Context, state: Managed): Promise<string> {
  const goal = recordOf(state.host, state.hostId ?? uuid4());
  return hostIdFrom(context, (await once(context, goal, { gate, phase: 'registering' })).observation);
}

export function recordFirst(context: Context, state: Managed): Promise<string> {
  const lockId = lockIdFor('name-lock', state.scope, state.host.name);
  return withLock(context, { lockId, intent: 'work' }, () => record(context, state));
}

export async function register(context: Context, state: Managed, hostId: string): Promise<void> {
  const { running, tenancy, registration } = state;
  // `adopt` describes the host as it was handed over. Since then, only what was seen running is adopted.
  const adopt = registration === 'new' ? state.host.adopt : registration === 'record-lost' && running !== undefined;
  const host = { ...state.host, adopt };
  const restore = running && { tenancy, image: running.image };
  if (registration === 'registered') state.registration = 'verifying';
  const goal = { kind: 'hostRegistered', hostId, host, restore } as const;
  const { observation } = await once(context, goal, { gate, phase: 'registering' });
  state.registration = 'registered';
  noteOccupation(state, observation.facts);
}

/** Returns whether an image was deployed. */
export async function deploy(context: Context, state: Managed, hostId: string, isIdle: boolean): Promise<boolean> {
  if (state.reimage !== 'none') {
    if (!(await vacate(context, state, hostId))) return false;
  } else if (!state.inspected && isIdle) {
    await once(context, { kind: 'hostInspected', hostId }, { gate, phase: 'inspecting' }).catch((error: unknown) => {
      const refusal = refusalOrRethrow(error);
      if (refusal.type !== 'Unsupported') throw refusal;
    });
  }
  state.inspected = true;

  const { image } = state.desired;
  if (image === undefined) return false;
  context.progress.set({ phase: 'provisioning' });
  const wanted = deploymentOf({ ...state.desired, image }, hostId, state.ownTenancy);
  const { goal, found } = await observeDeployment(context, gate, wanted);
  state.ownTenancy = goal.tenancy;
  const { observation } = await once(context, goal, { gate, phase: 'provisioning', from: found });
  noteOccupation(state, observation.facts, goal);
  state.failedDeploys = 0;
  return true;
}

/** Tears the host down for a new image. Returns whether it is still ours to deploy on. */
async function vacate(context: Context, state: Managed, hostId: string): Promise<boolean> {
  const { desired } = state;
  const { image, imageChecksum, userDataSecret } = desired;
  const redeploying = image === undefined ? undefined : { image, imageChecksum, userDataSecret };
  const goal = { kind: 'hostReleased', hostId, tenancy: state.tenancy ?? null, redeploying } as const;
  const beforeWrite = (): void => {
    // The provider has checked only the deployment that the goal names.
    const isOutdated = state.reimage === 'requested' && state.desired !== desired && context.has('recheckedReimage');
    if (state.reimage === 'none' || isOutdated) throw new Refusal('Superseded', 'the new image was withdrawn');
    state.reimage = 'tearing-down';
  };
  const hasBegun = state.reimage === 'tearing-down';
  const clearance = (): Clearance => (hasBegun ? { isUnderWay: true, alreadyOut: [bareId(hostId)] } : {});
  const options = { gate: { ...gate, clearance }, phase: 'deprovisioning', beforeWrite } as const;
  const { observation } = await tearDown(once, context, goal, options).catch((error: unknown) => {
    // Nothing has been torn down, so the new image can still be withdrawn.
    if (error instanceof HeldBack && state.reimage === 'tearing-down') state.reimage = 'requested';
    throw error;
  });
  state.reimage = observation.facts.tenancy === undefined ? 'none' : 'reassigned';
  if (state.reimage === 'reassigned') return false;
  Object.assign(state, { running: undefined, tenancy: undefined, occupant: undefined, ownTenancy: uuid4() });
  return true;
}

/** Returns whether the power had to be changed. */
export async function holdPower(context: Context, { desired: { power } }: Managed, hostId: string): Promise<boolean> {
  return (await once(context, { kind: 'hostPower', hostId, power }, { gate, phase: powerPhases[power] })).wrote;
}
