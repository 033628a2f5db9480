// A caller's own workflows.
import { condition } from '@temporalio/workflow';
import { type Input, RackhandFailure, setPower, start, type StartOptions, terminateServer } from 'rackhand/workflow';

type Termination = Input<'terminateServer'>;

export async function retire(input: Termination, options: StartOptions) {
  await setPower({ cloud: input.cloud, serverId: input.serverId, power: 'off' }, options);
  return (await terminateServer(input, options)).outcome;
}

export async function unguarded(input: Termination, options: StartOptions) {
  return terminateServer(input, options);
}

export async function guarded(input: Termination, options: StartOptions) {
  try {
    return await terminateServer(input, options);
  } catch (error) {
    if (!(error instanceof RackhandFailure)) throw error;
    return { type: error.type, serverId: error.details[0].serverId, workflowId: error.workflowId };
  }
}

export async function oversized(input: Termination, options: StartOptions) {
  const operations = Array(100_000).fill({ workflow: 'terminateServer', input });
  await start('runFleet', { operations }, options);
}

export async function linger(input: Termination, options: StartOptions) {
  await start('terminateServer', input, options);
  await condition(() => false);
}

export async function rejectFleet(input: Input<'runFleet'>, options: StartOptions) {
  const fleet = await start('runFleet', input, options);
  await fleet.reject();
  return (await fleet.result()).outcome;
}
