// The members that wait for room or a thaw, and what that says of those yet to start. Pure, like the scheduler.
import { bareId } from '../../contract/ids';
import type { FleetMember, RawInput } from '../../model/stored/fleet';
import type { MemberWait } from '../../model/stored/membership';
import { operationNamed } from '../../operations';
import type { Room } from './schedule';

export interface Waiter {
  member: FleetMember;
  runId: string;
  wait: MemberWait;
}

/** One member waits for all that are like it, so a fleet keeps its place with few workflows, and starts the others. */
export function roomGiven(
  line: Waiter[],
  inputOf: (member: FleetMember) => RawInput & { ignoreFreeze?: unknown },
): (member: FleetMember) => Room | undefined {
  const kindOf = (member: FleetMember, phase: MemberWait['phase']): string => {
    const { workflow, taskQueue, planned, group, quotas } = member;
    const input = inputOf(member);
    const work = [
      input.cloud.trim(),
      taskQueue,
      workflow,
      operationNamed(workflow).power?.(input),
      !planned?.effects.length,
    ];
    return JSON.stringify([phase, work, phase === 'frozen' ? !!input.ignoreFreeze : [group, quotas]]);
  };
  const places = new Map(line.map(({ member, wait }) => [member.index, wait.place]));
  const stuck = line.filter(
    ({ wait }) => wait.place === 'waiting' && (wait.phase === 'frozen' || !wait.isControlPlane),
  );
  const kinds = new Set(stuck.map(({ member, wait }) => kindOf(member, wait.phase)));
  const blockers = new Set(stuck.flatMap(({ wait }) => wait.blockedBy ?? []).map(({ id }) => bareId(id)));
  return (member) => {
    if (places.has(member.index)) return places.get(member.index) === 'ready' ? 'granted' : 'none';
    if (kinds.size === 0) return undefined;
    // A machine that is in the others' way may be mended by its own turn.
    const lacksRoom = kinds.has(kindOf(member, 'waiting-for-room')) && !blockers.has(bareId(member.id ?? ''));
    return lacksRoom || kinds.has(kindOf(member, 'frozen')) ? 'none' : undefined;
  };
}
