import type { Effect } from '../contract/effects';
import type { MachineRef, PlannedCommand } from './stored/commands';
import type { Facts } from './stored/observation';

export function refOf(cloud: string, kind: MachineRef['kind'], facts: Omit<Facts, 'exists'>): MachineRef {
  const { id = '', name, tenancy, addresses } = facts;
  return { cloud, kind, id, name, tenancy, addresses };
}

export function runOf(
  { kind, id, name }: Pick<Effect, 'kind' | 'id' | 'name'>,
  { name: command, digest }: Pick<PlannedCommand, 'name'> & { digest?: string },
): Effect {
  return { action: 'run', kind, id, name: name || undefined, command, digest };
}
