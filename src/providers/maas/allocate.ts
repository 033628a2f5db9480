import type { Constraints } from '../../contract/hosts';
import type { HostAllocated } from '../../model/stored/goal';
import type { Refuse } from '../../model/stored/observation';
import type { LiveObservation, PerformableStep, Read } from '../cloud';
import { AttemptFailure } from '../errors';
import type { Reply } from '../http/reply';
import type { Query } from '../http/url';
import { noEffects, reached, refuseKeyInUse, step } from '../next';
import type { MaasApi } from './api';
import { inputErrorOf, reasonOf } from './errors';
import { allocationComment } from './event-log';
import { annotationOf, hasTenant, type Machine } from './machine';
import { ObservedMachine } from './observed';
import { unlessImageExists } from './preconditions';
import type { Status } from './status';
import { releaseStep } from './steps';

/** Of several machines with one marker, the one that is furthest along is kept. */
const PROGRESS: Partial<Record<Status, number>> = {
  Deployed: 4,
  Deploying: 3,
  Allocated: 1,
  'Disk erasing': 0,
  'Failed disk erasing': 0,
};
const OTHERWISE_USED = 2;

export async function hostAllocated(api: MaasApi, goal: HostAllocated, read: Read): Promise<LiveObservation> {
  const held = (await api.machines({ agent_name: goal.tenancy }, read)).filter(hasTenant);
  const [kept, ...extras] = held.sort((one, other) => rank(other) - rank(one) || one.id.localeCompare(other.id));
  if (!kept) {
    const { image, userDataSecret, constraints } = goal;
    if (userDataSecret !== undefined) await api.secrets.userData(userDataSecret);
    const refusal = image && (await unlessImageExists(api, { image, architecture: constraints.arch }, read));
    return { state: 'unallocated', stamp: '', facts: { exists: false }, next: refusal || allocateStep(api, goal) };
  }

  // A late allocation is never more than Allocated. Anything further along may hold somebody's data.
  const extra = extras.find((machine) => machine.status === 'Allocated');
  const next = extra
    ? await releaseStep(new ObservedMachine(api, extra, read), { does: noEffects, name: `release-extra-${extra.id}` })
    : reached;
  const observation = new ObservedMachine(api, kept, read).observation(next, { facts: { tenancy: goal.tenancy } });
  if (extras.length === 0) return observation;
  return { ...observation, message: `Also held under this tenancy: ${extras.map(({ id }) => id).join(', ')}` };
}

/** MAAS would let two machines share a tenancy, and their key would then name neither for sure. */
export async function unlessTenancyIsFree(
  { api, machine, read }: ObservedMachine,
  tenancy: string,
): Promise<Refuse | undefined> {
  const holders = (await api.machines({ agent_name: tenancy }, read)).filter(hasTenant);
  if (holders.some(({ id }) => id === machine.id)) return undefined;
  return holders[0] && refuseKeyInUse(`machine ${holders[0].id}`);
}

function rank(machine: Machine): number {
  return (PROGRESS[machine.status] ?? OTHERWISE_USED) + (annotationOf(machine) ? 0.5 : 0);
}

function allocateStep(api: MaasApi, { constraints, tenancy }: HostAllocated): PerformableStep {
  return step('allocate', 'Allocate a machine that matches the constraints', noEffects, (call) =>
    api.allocate({ ...fieldsOf(constraints), ...markedWith(tenancy) }, call, allocationErrorOf),
  );
}

export function markedWith(tenancy: string): Query {
  return { agent_name: tenancy, comment: allocationComment(tenancy) };
}

function fieldsOf(constraints: Constraints): Query {
  const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return Object.fromEntries(Object.entries(constraints).map(([name, value]) => [snakeCase(name), value]));
}

function allocationErrorOf(reply: Reply): Error {
  const reason = reasonOf(reply);
  const noMatch = reply.status === 409 && /^No .*machine/i.test(reason ?? '');
  return noMatch ? new AttemptFailure('NoCapacity', reply.describe(reason), reply.requestId) : inputErrorOf(reply);
}
