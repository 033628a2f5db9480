import type { OperationName } from '../../contract/inputs';
import { newMember } from '../../model/fleet-members';
import type { FleetMember, MemberEnding, RawInput } from '../../model/stored/fleet';
import type { FleetState } from './state';

// What exists only for fleets that release 0.1.0 began, and for its workers. Once none is left, this file goes, and
// with it every branch on `legacy`. Such a fleet keeps its released behaviour to its end: it orders its members by
// server alone, binds them only to their tenancies, and has no `planId`.

type ReleasedOperation = [number, number, OperationName, RawInput, string, string?, string?];

interface ReleasedState extends Omit<FleetState, 'members' | 'children' | 'steering'> {
  /** Once the fleet runs, only those not yet started. */
  operations: ReleasedOperation[];
  children: { index: number; server: number; workflow: OperationName; runId?: string }[];
  steering?: FleetState['steering'];
}

export function stateLeftByRelease(argument: unknown): FleetState | undefined {
  const { carried } = (argument ?? {}) as { carried?: ReleasedState };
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
  return asReleased({
    ...state,
    members: [...members.values()].sort((a, b) => a.index - b.index),
    children,
    steering,
    rollout: {},
  });
}

export function asReleased(state: FleetState): FleetState {
  const members = state.members.map((member) => ({ ...member, resources: member.resources.slice(0, 1) }));
  return { ...state, members, legacy: true };
}

/**
 * The first argument of a continued run. A worker of 0.1.0 must neither run the fleet unbound nor end it. This `reason`
 * is no text, so that worker fails its workflow task, and Temporal offers the task again until a later worker takes it.
 */
export const UNREADABLE_TO_RELEASE = {
  carried: {
    settings: { reason: 1 },
    operations: [],
    children: [],
    ledger: { standings: '', failures: [] },
    searchAttributes: [],
  },
};

/** A worker of 0.1.0 took the member's first task, and refused its membership before doing anything. */
export function bouncedOffRelease({ errorType, errorMessage }: MemberEnding): boolean {
  return errorType === 'InvalidInput' && /^\w+ takes one JSON object, not 2\.$/.test(errorMessage ?? '');
}

/** With one later worker among ten, one member in 30,000 is refused this often. */
export const MAX_BOUNCES = 100;

export const ONLY_RELEASED_WORKERS: MemberEnding = {
  errorType: 'Unsupported',
  errorMessage:
    'Only workers of release 0.1.0 took it, and they cannot hold it to a plan. Upgrade those of its task queue.',
};

export function releaseCanRun(input: RawInput): boolean {
  return !['approvedEffects', 'expect', 'hooks', 'hold', 'keepVolumes', 'resourceClass'].some((key) => key in input);
}

/** With an index and a workflow's name, even four-byte characters stayed within Temporal's 1,000 bytes. */
export function releasedPrefix(workflowId: string, firstRunId: string): string {
  const head = [...workflowId].slice(0, 200).join('');
  return head === workflowId ? head : `${head}-${firstRunId}`;
}
