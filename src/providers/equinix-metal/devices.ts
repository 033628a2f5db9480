import type { HostObserved, HostReleased, HostRemoved } from '../../model/stored/goal';
import { type Facts, sentStep } from '../../model/stored/observation';
import type { LiveNext, LiveObservation, Read } from '../cloud';
import { gone, reached, refuse, step, waitFor } from '../next';
import type { MetalApi } from './api';
import type { Device } from './schemas';

const POWER = new Map<string, Facts['power']>([
  ['active', 'on'],
  ['inactive', 'off'],
  ['powering_on', 'changing'],
  ['powering_off', 'changing'],
]);
/** The states in which a device can be deleted. Any other is waited through. */
const SETTLED = new Map<string, Facts['stage']>([
  ['active', 'provisioned'],
  ['inactive', 'provisioned'],
  ['failed', 'failed'],
]);

const ALWAYS_ERASES = 'Equinix Metal always erases a deleted device, so erase: false cannot be enforced.';

export async function hostObserved(api: MetalApi, goal: HostObserved, read: Read): Promise<LiveObservation> {
  const device = await api.device(goal.hostId.toLowerCase(), undefined, read);
  return device ? observationOf(device, reached) : gone(reached);
}

export async function hostReleased(api: MetalApi, goal: HostReleased, read: Read): Promise<LiveObservation> {
  const device = await api.device(goal.hostId.toLowerCase(), goal.location?.project, read);
  if (!device) return gone(reached, { location: goal.location });
  if (device.id !== goal.tenancy) return observationOf(device, reached);
  if (goal.erase === false) return observationOf(device, refuse('Unsupported', ALWAYS_ERASES));
  if (device.locked)
    return observationOf(device, refuse('Protected', `Device ${device.id} is locked at Equinix Metal.`));
  if (!SETTLED.has(device.state)) {
    return observationOf(device, waitFor(`device ${device.id} to leave the state "${device.state}"`));
  }
  const deletion = step('delete', `Delete device ${device.id}, which erases its disks`, ['stop', 'wipe'], (call) =>
    api.deleteDevice(device.id, call),
  );
  const sent = sentStep(read.sentSteps, 'delete');
  if (!sent) return observationOf(device, deletion);
  const event = await api.latestEvent(device.id, read);
  const message = `The device is still "${device.state}" after its deletion was accepted${event ? `; its latest event is: ${event}` : ''}`;
  // A device that is unchanged since its deletion may be a stale read. If it has changed, the deletion failed.
  const failure = revisionOf(device) === sent.stamp ? undefined : { id: revisionOf(device), reason: message };
  return { ...observationOf(device, deletion), message, failure };
}

export async function hostRemoved(api: MetalApi, goal: HostRemoved, read: Read): Promise<LiveObservation> {
  const device = await api.device(goal.hostId.toLowerCase(), goal.location?.project, read);
  if (!device) return gone(reached, { location: goal.location });
  if (device.id !== goal.tenancy) return observationOf(device, reached);
  if (!goal.abandon) return observationOf(device, waitFor(`device ${device.id} to be gone`));
  const why = (await api.latestEvent(device.id, read)) ?? `it is "${device.state}"`;
  const message = `Device ${device.id} is still there (${why}), and Equinix Metal has no way to abandon a device.`;
  return observationOf(device, refuse('OperationFailed', message));
}

function revisionOf({ state, updated_at: changed }: Device): string {
  return `${state}@${changed ?? ''}`;
}

function observationOf(device: Device, next: LiveNext): LiveObservation {
  const { id, state } = device;
  const facts: Facts = {
    exists: true,
    id,
    name: device.hostname === null ? '' : device.hostname,
    tags: device.tags === null ? [] : device.tags,
    zone: device.facility?.code ?? undefined,
    createdAt: device.created_at ?? undefined,
    location: {
      project: device.project ?? undefined,
      region: device.metro?.code ?? undefined,
      zone: device.facility?.code ?? undefined,
    },
    power: POWER.get(state) ?? 'unknown',
    // A device is one occupation of its hardware: the next tenant gets another ID.
    tenancy: id,
    stage: SETTLED.get(state) ?? 'busy',
    image: device.operating_system?.slug ?? undefined,
    reservationId: device.hardware_reservation ?? undefined,
  };
  return { state, stamp: revisionOf(device), facts, next };
}
