import type { Refuse } from '../model/stored/observation';
import { refuse } from './next';

/** For a name in place of an ID. `ids` are those of the resources that have the name, which need not be unique. */
export function refuseName(kind: 'server' | 'volume', name: string, ids: string[]): Refuse | undefined {
  if (ids.length === 0) return undefined;
  const bearers = ids.map((id) => `${kind} ${id}`).join(' and ');
  return refuse('InvalidInput', `A ${kind} must be given by its ID: "${name}" is the name of ${bearers}.`);
}
