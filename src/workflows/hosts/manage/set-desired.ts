import { ApplicationFailure, condition, setHandler } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import { setDesiredUpdate } from '../../../contract/messages';
import type { Goal } from '../../../model/stored/goal';
import { deploymentOf } from '../../../operations/provision-host';
import { recordOf } from '../../../operations/register-host';
import type { Context } from '../../engine/context';
import { refusalFrom } from '../../engine/failures';
import type { HostManager } from './manager';
import { isSameImage, type Managed } from './state';
import type * as Hosts from '../../../contract/hosts';
import type * as Parse from '../../../contract/parse';

type Change = ReturnType<typeof Hosts.setDesiredInput.parse>;

/** `current` gives nothing until the workflow's own input has been checked. */
export function handleSetDesired(context: Context, current: () => HostManager | undefined): void {
  const validator = (raw: unknown): void =>
    asFailure(() => {
      const change = parse(raw);
      const state = current()?.state;
      if (state) applied(context, state, change);
    });

  const handler = async (raw: unknown): Promise<Hosts.Desired> => {
    await condition(() => current() !== undefined);
    const manager = current() as HostManager;
    const { state } = manager;
    const changed = (): Managed => asFailure(() => applied(context, state, parse(raw)));
    // Only a worker can tell whether the secrets exist, and a validator cannot ask one.
    await context.validate({ goals: goalsOf(changed()) }).catch((error: unknown) => Promise.reject(failureOf(error)));
    Object.assign(state, changed());
    manager.disturbed = true;
    return state.desired;
  };
  setHandler(setDesiredUpdate, handler, { validator, description: 'Change the image, the power or the BMC' });
}

/** The goals that must be possible for this state to be reached. */
export function goalsOf({ host, desired, ownTenancy, hostId = ownTenancy, reimage }: Managed): Goal[] {
  const { image } = desired;
  const goals: Goal[] = [recordOf(host, hostId)];
  if (image) goals.push(deploymentOf({ ...desired, image }, hostId, ownTenancy));
  if (reimage !== 'none')
    for (const id of [hostId, host.name]) goals.push({ kind: 'hostReleased', hostId: id, tenancy: null });
  return goals;
}

function applied(context: Context, state: Managed, { bmc, reimage, ...fields }: Change): Managed {
  const before = state.desired;
  const isNewImage = fields.image !== undefined && !isSameImage(fields.image, before.image);
  const desired = { ...before, ...(isNewImage && { imageChecksum: undefined }), ...fields };
  if (/^https?:/i.test(desired.image ?? '') && !desired.imageChecksum) {
    throw new Refusal('InvalidInput', 'Invalid setDesired input: imageChecksum: is required for an HTTP image.');
  }
  if (reimage && !desired.image) throw new Refusal('InvalidInput', 'Invalid setDesired input: reimage needs an image.');

  const isOccupied = state.running !== undefined || context.progress.status.phase === 'provisioning';
  const otherImage = fields.image !== undefined && !isSameImage(fields.image, state.running?.image ?? before.image);
  if (isOccupied && otherImage && !reimage && state.reimage === 'none') {
    throw new Refusal(
      'Conflict',
      'The host is provisioned with another image; set reimage: true to wipe and redeploy it.',
    );
  }
  const deployed = state.running ?? before;
  const differs =
    !isSameImage(desired.image, deployed.image) ||
    desired.imageChecksum !== deployed.imageChecksum ||
    desired.userDataSecret !== deployed.userDataSecret;
  const namesRunningImage = fields.image !== undefined && isSameImage(fields.image, state.running?.image);
  if (state.reimage === 'tearing-down' && namesRunningImage && isNewImage && !reimage) {
    throw new Refusal('Conflict', 'The teardown has begun; set reimage: true to deploy that image afresh.');
  }
  const isWithdrawn = namesRunningImage && state.reimage === 'requested' && !(reimage && differs);
  const isUndecided = state.reimage === 'none' || isWithdrawn;
  const seen = context.progress.lastObservation?.facts;
  // Something that does not run can still be in the way, such as a host in rescue or a teardown that failed.
  const clearsTheWay = reimage && !isOccupied && (seen?.tenancy !== undefined || seen?.stage === 'failed');
  // A deployment that never came up has no data, so it is replaced without asking.
  const redeploy = clearsTheWay || (differs && (isOccupied ? reimage : state.tenancy !== undefined));
  return {
    ...state,
    tenancy: state.tenancy ?? (clearsTheWay ? seen.tenancy : undefined),
    desired,
    host: { ...state.host, bmc: bmc ?? state.host.bmc },
    reimage: isUndecided ? (redeploy ? 'requested' : 'none') : state.reimage,
    failedDeploys: 0,
    retryAt: undefined,
  };
}

/** zod keeps state, so runs cannot share it as they share our modules. Only a run that needs it loads it. */
function parse(raw: unknown): Change {
  /* eslint-disable @typescript-eslint/no-require-imports */
  const { setDesiredInput } = require('../../../contract/hosts') as typeof Hosts;
  const { parseWith } = require('../../../contract/parse') as typeof Parse;
  /* eslint-enable @typescript-eslint/no-require-imports */
  return parseWith(setDesiredInput, raw, 'setDesired input');
}

function asFailure<T>(check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw failureOf(error);
  }
}

function failureOf(error: unknown): ApplicationFailure {
  const { type, message } = refusalFrom(error);
  return ApplicationFailure.nonRetryable(message, type);
}
