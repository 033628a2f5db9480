import { uuid4 } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import { deploymentOf, recordOf } from '../../model/goals-of';
import { lockIdFor } from '../../model/lock';
import { withLock } from '../lock/with-lock';
import type { Converge } from '../steps/converge';
import { AttemptsUsedUp, refusalOrRethrow } from '../steps/failures';
import { hostIdFrom } from '../steps/find-host';
import { powerWords } from '../steps/power-words';
import { Pursuit } from '../steps/pursuit';
import type { Run } from '../steps/run';
import { lookAtDeployment, tearDown } from '../hosts/tenancy';
import { type Managed, noteOccupation } from './state';

/** One attempt only: the manager counts a failure itself, and backs off without the lock. */
const once: Converge = async (run, goal, options) => {
  const pursuit = new Pursuit(run, goal, options);
  const failure = await pursuit.attempt();
  if (failure) throw new AttemptsUsedUp(failure);
  return pursuit;
};

/** Finds or creates the record. One that was lost comes back under its old ID. */
export async function record(run: Run, state: Managed): Promise<string> {
  const goal = recordOf(state.host, state.hostId ?? uuid4());
  return hostIdFrom(run, (await once(run, goal, { phase: 'registering' })).reading);
}

export function recordFirst(run: Run, state: Managed): Promise<string> {
  const lockId = lockIdFor('name-lock', state.scope, state.host.name);
  return withLock(run, { lockId, intent: 'work' }, () => record(run, state));
}

export async function register(run: Run, state: Managed, hostId: string): Promise<void> {
  const { running, tenancy } = state;
  // `adopt` describes the host as it was handed over. Since then, only what was seen running is adopted.
  const host = {
    ...state.host,
    adopt: state.established ? running !== undefined && !state.registered : state.host.adopt,
  };
  const restore = running && { tenancy, image: running.image };
  state.verifying = true;
  const { reading } = await once(run, { kind: 'hostRegistered', hostId, host, restore }, { phase: 'registering' });
  state.registered = state.established = true;
  state.verifying = false;
  noteOccupation(state, reading.facts);
}

/** Returns whether an image was deployed. */
export async function deploy(run: Run, state: Managed, hostId: string, isIdle: boolean): Promise<boolean> {
  if (state.reimage) {
    if (!(await vacate(run, state, hostId))) return false;
  } else if (!state.inspected && isIdle) {
    await once(run, { kind: 'hostInspected', hostId }, { phase: 'inspecting' }).catch((error: unknown) => {
      const refusal = refusalOrRethrow(error);
      if (refusal.type !== 'Unsupported') throw refusal;
    });
  }
  state.inspected = true;

  const { image } = state.desired;
  if (image === undefined) return false;
  run.progress.set({ phase: 'provisioning' });
  const wanted = deploymentOf({ ...state.desired, image }, hostId, state.ownTenancy);
  const { goal, found } = await lookAtDeployment(run, wanted);
  state.ownTenancy = goal.tenancy;
  const { reading } = await once(run, goal, { phase: 'provisioning', from: found });
  noteOccupation(state, reading.facts, goal);
  state.failedDeploys = 0;
  return true;
}

/** Tears the host down for a new image. Returns whether it is still ours to deploy on. */
async function vacate(run: Run, state: Managed, hostId: string): Promise<boolean> {
  const goal = { kind: 'hostReleased', hostId, tenancy: state.tenancy ?? null } as const;
  const beforeWrite = (): void => {
    if (!state.reimage) throw new Refusal('Superseded', 'the new image was withdrawn');
    state.tearingDown = true;
  };
  const { reading } = await tearDown(once, run, goal, { phase: 'deprovisioning', beforeWrite });
  state.handedOn = reading.facts.tenancy !== undefined;
  if (state.handedOn) return false;
  const vacant = { running: undefined, tenancy: undefined, occupant: undefined, ownTenancy: uuid4(), inspected: true };
  Object.assign(state, vacant, { reimage: false, tearingDown: false });
  return true;
}

/** Returns whether the power had to be changed. */
export async function holdPower(run: Run, { desired: { power } }: Managed, hostId: string): Promise<boolean> {
  return (await once(run, { kind: 'hostPower', hostId, power }, { phase: powerWords[power].phase })).wrote;
}
