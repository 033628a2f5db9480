import type { Goal } from '../../model/stored/goal';

export function nounFor(goal: Goal): string {
  if (goal.kind === 'volumeGone') return `volume ${goal.volumeId}`;
  if ('volumeId' in goal) return `volume ${goal.volumeId} on server ${goal.serverId}`;
  if ('serverId' in goal) return `server ${goal.serverId}`;
  if ('hostId' in goal) return `host ${goal.hostId}`;
  if ('reservationId' in goal) return `reservation ${goal.reservationId}`;
  return 'host' in goal ? `host ${goal.host.name}` : 'the pool of hosts';
}

/** Completes "Waiting for …" between a write and the first sign of it. */
export function awaitedAfterWrite(goal: Goal): string {
  switch (goal.kind) {
    case 'serverGone':
    case 'volumeGone':
      return `${nounFor(goal)} to go`;
    case 'volumeAttached':
      return `volume ${goal.volumeId} to attach to server ${goal.serverId}`;
    case 'volumeDetached':
      return `volume ${goal.volumeId} to detach from server ${goal.serverId}`;
    case 'hostRecorded':
      return `the new record of ${nounFor(goal)} to show`;
    case 'serverPower':
    case 'hostPower':
      return `${nounFor(goal)} to ${goal.power === 'reboot' ? 'reboot' : `power ${goal.power}`}`;
    default:
      return `${nounFor(goal)} to act on the request`;
  }
}
