import type { HostSpec, Parsed } from '../contract/inputs';
import { NO_TENANCY } from '../contract/limits';
import type {
  Goal,
  HostAllocated,
  HostPower,
  HostProvisioned,
  HostRecorded,
  HostReleased,
  ServerGone,
  ServerPower,
} from './stored/goal';
import type { Facts } from './stored/observation';

// The goals that an input asks for. A workflow and the fleet that holds it check the same ones.

export function terminationOf(input: Parsed<'terminateServer'>): ServerGone {
  const { serverId, force, deleteVolumes, keepVolumes, includeManaged } = input;
  return { kind: 'serverGone', serverId, force, deleteVolumes, keepVolumes, includeManaged };
}

export const powerWords = {
  on: { verb: 'power on', phase: 'powering-on' },
  off: { verb: 'power off', phase: 'powering-off' },
  reboot: { verb: 'reboot', phase: 'rebooting' },
} as const;

/** Only its facts are wanted. */
export function observingOf(kind: 'server' | 'host' | 'volume', id: string): Goal {
  if (kind === 'volume') return { kind: 'volumeObserved', volumeId: id };
  return kind === 'host' ? { kind: 'hostObserved', hostId: id } : { kind: 'serverPower', serverId: id, power: 'on' };
}

export function powerOf({ serverId, hostId = '', power, force }: Parsed<'setPower'>): ServerPower | HostPower {
  return serverId ? { kind: 'serverPower', serverId, power, force } : { kind: 'hostPower', hostId, power, force };
}

export function recordOf(
  { name, bmc, bootMac, architecture, resourceClass, adopt }: HostSpec,
  marker: string,
): HostRecorded {
  return { kind: 'hostRecorded', host: { name, bmc, bootMac, architecture, resourceClass, adopt }, marker };
}

export function allocationOf(input: Parsed<'provisionHost'>, tenancy: string): HostAllocated {
  const { constraints = {}, image, userDataSecret } = input;
  return { kind: 'hostAllocated', constraints, tenancy, image, userDataSecret };
}

export function deploymentOf(
  { image, imageChecksum, userDataSecret }: Pick<HostProvisioned, 'image' | 'imageChecksum' | 'userDataSecret'>,
  hostId: string,
  tenancy: string,
): HostProvisioned {
  return { kind: 'hostProvisioned', hostId, tenancy, image, imageChecksum, userDataSecret };
}

/** The tenancy stands in for the ID of a host that is yet to be chosen. */
export function provisioningOf(input: Parsed<'provisionHost'>, tenancy: string): Goal[] {
  const deployment = deploymentOf(input, input.hostId ?? tenancy, tenancy);
  return input.constraints ? [deployment, allocationOf(input, tenancy)] : [deployment];
}

/** The teardown of whatever is on the host, for the sake of this deployment. */
export function reimagingOf(
  { image, imageChecksum, userDataSecret }: Parsed<'provisionHost'>,
  hostId: string,
  facts: Facts,
  nextTenancy?: string,
): HostReleased {
  const redeploying = { image, imageChecksum, userDataSecret, tenancy: nextTenancy };
  return { kind: 'hostReleased', hostId, tenancy: facts.tenancy ?? null, redeploying };
}

/** Without `expectedTenancy`, it ends the tenancy that `facts` show. */
export function deprovisioningOf(input: Parsed<'deprovisionHost'>, facts?: Facts): [HostReleased, ...Goal[]] {
  const { hostId, erase, remove, reservationId, expectedTenancy = facts?.tenancy ?? NO_TENANCY } = input;
  const tenancy = expectedTenancy === NO_TENANCY ? null : expectedTenancy;
  const release: HostReleased = { kind: 'hostReleased', hostId, tenancy, erase, removing: remove };
  return reservationId ? [release, { kind: 'reservationObserved', reservationId }] : [release];
}
