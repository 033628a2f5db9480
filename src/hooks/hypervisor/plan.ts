import { Refusal } from '../../contract/failures';
import type { Guest } from '../../model/stored/hypervisor';
import type { HookSpec } from '..';
import type { HookPlan, Machine } from '../definition';
import type { HookReader } from '../run';
import { isOurs, observeOrRefuse, ownReason, serviceIn } from './service';

/** Nova's limit for a service's `disabled_reason`. */
const MAX_REASON_LENGTH = 255;
const NAMED_AT_MOST = 5;

export interface Task {
  kind: 'drain' | 'lift';
  host: string;
}

/** There is no task if the operation leaves the machine as it is. */
export async function planHypervisor(
  reader: HookReader,
  spec: HookSpec<'hypervisor'>,
  machine: Machine,
): Promise<HookPlan & { task?: Task }> {
  const goesDown = machine.planned !== 'nothing';
  // A power request that stops nothing starts the machine, or finds it running.
  if (!goesDown && !machine.powerRequest) return { before: [], after: [] };

  const exact = spec.host !== undefined;
  const names = spec.host ? [spec.host] : [machine.name ?? machine.id ?? '', ...(machine.aliases ?? [])];
  const service = serviceIn(await observeOrRefuse(reader, { kind: 'computeServiceFound', names, exact }, spec.cloud));
  const { host, disabled, disabledReason = 'no reason given' } = service;
  const task: Task = { kind: goesDown ? 'drain' : 'lift', host };
  const hasLeftovers = await isOurs(reader, service);
  const isTheirs = disabled && !hasLeftovers;
  const subject = `compute service ${host} on ${spec.cloud}`;
  const match = { title: subject, isByName: !exact };
  const leave = isTheirs ? [`Leave ${subject} disabled, as someone else has it (${disabledReason}).`] : [];
  const report = `wait for ${subject} to report${isTheirs || (!goesDown && !disabled) ? '' : ', and enable it'}`;
  const found = { hasLeftovers, match, task, mark: goesDown || disabled ? host : undefined };
  if (!goesDown) return { before: leave, after: [`Once the machine runs, ${report}.`], ...found };

  if (ownReason(reader).length > MAX_REASON_LENGTH) {
    throw new Refusal('InvalidInput', "the workflow's ID is too long to be noted in the compute service");
  }
  const { facts, next } = await observeOrRefuse(reader, { kind: 'computeHostSettled', computeHost: host }, spec.cloud);
  const { guestCount = 0 } = facts;
  const guests = facts.guests?.slice(0, reader.maxNamed) ?? [];
  const before = [
    ...(isTheirs ? leave : [`Disable ${subject}.`]),
    ...(next.kind === 'wait' ? [`Wait for ${next.for}.`] : []),
    ...guests.map((guest) => `Migrate ${namesOf([guest])} off ${host} (${guest.stopped ? 'cold' : 'live'}).`),
    ...(guestCount > guests.length ? [`Migrate ${guestCount - guests.length} more servers off ${host}.`] : []),
    `Confirm that ${host} is empty.`,
  ];
  return { before, after: [`If the machine runs again, ${report}; otherwise leave it disabled.`], ...found };
}

export function namesOf(guests: Guest[]): string {
  const named = guests.slice(0, NAMED_AT_MOST).map(({ id, name }) => `server ${id}${name ? ` (${name})` : ''}`);
  return `${named.join(', ')}${guests.length > named.length ? ' and more' : ''}`;
}
