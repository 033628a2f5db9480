import type { FleetMember, MemberEnding, RawInput } from '../../model/stored/fleet';
import type { OperationName } from '../../operations';
import { newMember } from '../../operations/fleet/members';
import type { FleetState } from '../fleet/state';

type UnpackedOperation = [number, number, OperationName, RawInput, string, string?, string?];

/** What a fleet of release 0.1.0 handed to its next run. */
interface UnpackedState extends Omit<FleetState, 'members' | 'children' | 'steering'> {
  /** Once the fleet runs, only those not yet started. */
  operations: UnpackedOperation[];
  children: { index: number; server: number; workflow: OperationName; runId?: string }[];
  steering?: FleetState['steering'];
}

export function fromUnpackedState(argument: unknown): FleetState | undefined {
  const { carried } = (argument ?? {}) as { carried?: UnpackedState };
  if (!carried) return undefined;
  const { operations, children, steering = { paused: false }, ...state } = carried;
  const members = new Map<number, FleetMember>();
  for (const { index, server, workflow } of children)
    members.set(index, newMember(index, server, workflow, { cloud: '' }));
  for (const [index, server, workflow, input, taskQueue, heldTo, refusedAs] of operations) {
    members.set(index, {
      ...newMember(index, server, workflow, input),
      taskQueue,
      heldTo: heldTo || undefined,
      refusedAs,
    });
  }
  return asUnboundFleet({
    ...state,
    members: [...members.values()].sort((a, b) => a.index - b.index),
    children,
    steering,
    rollout: {},
  });
}

/** Such a fleet orders its members by server alone, binds them only to their tenancies, and has no `planId`. */
export function asUnboundFleet(state: FleetState): FleetState {
  const members = state.members.map((member) => ({ ...member, resources: member.resources.slice(0, 1) }));
  return { ...state, members, legacy: true };
}

/** A fleet of 0.2.0 started a member again if a worker of 0.1.0 had refused its second argument. */
export function refusedMembership({ errorType, errorMessage }: MemberEnding): boolean {
  return errorType === 'InvalidInput' && /^\w+ takes one JSON object, not 2\.$/.test(errorMessage ?? '');
}

/** With an index and a workflow's name, even four-byte characters stayed within Temporal's 1,000 bytes. */
export function longPrefixOf(workflowId: string, firstRunId: string): string {
  const head = [...workflowId].slice(0, 200).join('');
  return head === workflowId ? head : `${head}-${firstRunId}`;
}
