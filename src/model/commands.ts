import type { Effect } from '../contract/effects';
import type { MachineRef, PlannedCommand, WorkNames, WorkRequest } from './stored/commands';
import type { Facts } from './stored/observation';

export function refOf(cloud: string, kind: MachineRef['kind'], facts: Omit<Facts, 'exists'>): MachineRef {
  const { id = '', name, tenancy, addresses } = facts;
  return { cloud, kind, id, name, tenancy, addresses };
}

/** For an operation's own work. No check skips or refuses a machine that was left out. */
export function workRequestOf(
  names: WorkNames,
  machine: MachineRef | undefined,
  runs: boolean,
  wasLeftOut: boolean,
): WorkRequest {
  return {
    ...names,
    machine,
    ...((!runs || wasLeftOut) && { onlyIf: undefined, rebootIf: undefined }),
    login: runs ? 'required' : undefined,
  };
}

export function runOf(
  { kind, id, name }: Pick<Effect, 'kind' | 'id' | 'name'>,
  { name: command, digest }: Pick<PlannedCommand, 'name'> & { digest?: string },
): Effect {
  return { action: 'run', kind, id, name: name || undefined, command, digest };
}
