import type { HostSpec, Parsed } from '../contract/inputs';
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

// The goals that an input asks for. A workflow and the fleet that holds it check the same ones.

export function terminationOf({ serverId, force, deleteVolumes }: Parsed<'terminateServer'>): ServerGone {
  return { kind: 'serverGone', serverId, force, deleteVolumes };
}

export function powerOf({ serverId, hostId = '', power }: Parsed<'setPower'>): ServerPower | HostPower {
  return serverId ? { kind: 'serverPower', serverId, power } : { kind: 'hostPower', hostId, power };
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

export function deprovisioningOf(input: Parsed<'deprovisionHost'>): [HostReleased, ...Goal[]] {
  const { hostId, erase, remove, reservationId } = input;
  const release: HostReleased = { kind: 'hostReleased', hostId, tenancy: null, erase, removing: remove };
  return reservationId ? [release, { kind: 'reservationObserved', reservationId }] : [release];
}
