import { type Operation, volumeOf } from './operations';

/** Past `concurrency` by this much, a fleet is still well below Temporal's 2,000 pending children. */
const MAX_GROUP = 100;

export interface Room {
  /** Operations that may start before `concurrency` is reached. */
  slots: number;
  /** Groups that may start in this workflow task. */
  groups: number;
  busyServers: Set<number>;
}

/**
 * What may start now. A group is the next operation of an idle server; a volume operation brings along those that
 * follow it on other volumes, so that they share a power window.
 */
export function nextGroups(operations: Operation[], isWaiting: (index: number) => boolean, room: Room): Operation[][] {
  const groups: Operation[][] = [];
  const busy = new Set(room.busyServers);
  for (
    let place = 0, { slots } = room;
    place < operations.length && slots > 0 && groups.length < room.groups;
    place++
  ) {
    const first = operations[place] as Operation;
    if (!isWaiting(first.index) || busy.has(first.server)) continue;
    const group = volumeOf(first) === undefined ? [first] : volumeGroup(operations.slice(place), first.server);
    busy.add(first.server);
    slots -= group.length;
    groups.push(group);
  }
  return groups;
}

function volumeGroup(operations: Operation[], server: number): Operation[] {
  const byVolume = new Map<string, Operation>();
  for (const operation of operations) {
    if (operation.server !== server) continue;
    const volume = volumeOf(operation);
    if (volume === undefined || byVolume.has(volume) || byVolume.size === MAX_GROUP) break;
    byVolume.set(volume, operation);
  }
  return [...byVolume.values()];
}
