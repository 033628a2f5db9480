// What a fleet left unfinished, and the job that does the rest.
import type { MemberStanding } from '../model/stored/standings';
import { operationNamed } from '../operations';
import type { Input } from '../operations/schemas';

type FleetInput = Input<'runFleet'>;

export interface SetAside {
  index: number;
  /** Its name, or else its ID. */
  name: string;
  workflowId: string;
  why: string;
}

export interface Remainder {
  /** The members that have done nothing yet. */
  left: MemberStanding[];
  /** The unfinished members that must not simply run again. */
  setAside: SetAside[];
}

export function nameOf({ name, id, workflowId }: MemberStanding): string {
  return name ?? id ?? workflowId;
}

/** `obstacles` says by index why a member may not run. The later members on its resources build on it, so nor may they. */
export function remainderOf(members: MemberStanding[], obstacles: Map<number, string>, isListed: boolean): Remainder {
  const remainder: Remainder = { left: [], setAside: [] };
  const blockers = new Map<number | string, string>();
  for (const member of members.filter(({ standing }) => standing !== 'settled')) {
    const { index, workflowId, resources } = member;
    const blocker = resources.map((key) => blockers.get(key)).find(Boolean);
    const why = obstacles.get(index) ?? (blocker && `It was to follow ${blocker}, which did not finish.`);
    if (!why) remainder.left.push(member);
    else remainder.setAside.push({ index, name: nameOf(member), workflowId, why });
    if (why && isListed) for (const key of resources) blockers.set(key, blocker ?? workflowId);
  }
  return remainder;
}

/** The same job, for these members alone. */
export function narrowedTo(left: MemberStanding[], input: FleetInput): FleetInput {
  const { select, operations = [] } = input;
  if (select) {
    const ids = left.flatMap(({ id }) => id ?? []);
    return { ...input, select: { ...select, ids, max: ids.length, oldest: select.oldest && ids.length } };
  }
  const seen = new Set<number | string>();
  const narrowed = left.flatMap(({ index, id, heldTo, resources }) => {
    const entry = operations[index];
    const follows = resources.some((key) => seen.has(key));
    for (const key of resources) seen.add(key);
    // The host and the tenant that a follower meets depend on the member before it.
    if (!entry || follows) return entry ?? [];
    const bound = 'hostId' in entry.input && id ? { ...entry.input, hostId: id } : entry.input;
    const { tenancy } = operationNamed(entry.workflow);
    const limit = tenancy && heldTo !== undefined ? tenancy.limitTo(bound, heldTo) : {};
    return { ...entry, input: { ...bound, ...limit } } as typeof entry;
  });
  return { ...input, operations: narrowed };
}
