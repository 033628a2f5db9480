import { bareId } from '../../contract/ids';
import type { Call, Cloud } from '../cloud';
import { Refusal } from '../errors';
import type { Machine } from './machine';

/** For a plan: a name that two machines have may lead to either. */
export async function refuseSharedName(
  cloud: Cloud,
  kind: 'server' | 'host',
  machine: Machine,
  call: Call,
): Promise<void> {
  const listed = (await cloud.listings?.[kind]?.(call, {})) ?? [];
  const twin = listed.find(
    ({ id, name }) => name?.toLowerCase() === machine.name.toLowerCase() && bareId(id) !== bareId(machine.id),
  );
  if (!twin) return;
  throw new Refusal(
    'InvalidInput',
    `The ${kind}s ${machine.id} and ${twin.id} are both named ${machine.name}; rename one.`,
  );
}
