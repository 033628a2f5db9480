import type { Node } from './node';

export type Operation = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

type Dictionary = 'driver_info' | 'instance_info' | 'extra';

/**
 * Sets keys of one of a node's dictionaries, and removes those whose value is undefined. Ironic refuses to remove
 * or `replace` a missing key, so only present keys are removed and `add` does all the setting.
 */
export function change(node: Node, dictionary: Dictionary, values: Record<string, unknown>): Operation[] {
  return Object.entries(values).flatMap(([key, value]): Operation[] => {
    const path = `/${dictionary}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    if (value !== undefined) return [{ op: 'add', path, value }];
    return Object.hasOwn(node[dictionary], key) ? [{ op: 'remove', path }] : [];
  });
}

/** For `change`: removes these keys. */
export function without(keys: string[]): Record<string, undefined> {
  return Object.fromEntries(keys.map((key) => [key, undefined]));
}
