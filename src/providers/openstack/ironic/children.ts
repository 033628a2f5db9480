import { scrub } from '../../../config/redaction';
import type { Dependent } from '../../../model/stored/observation';
import type { Node } from './node';

/** The running nodes that draw their power from this one, directly or through another. */
export async function poweredBy(parent: Node, childrenOf: (node: Node) => Node[] | Promise<Node[]>): Promise<Node[]> {
  // A map is iterated as it grows, and holds each node once even if the records form a loop.
  const family = new Map([[parent.uuid, parent]]);
  for (const node of family.values()) {
    for (const child of await childrenOf(node)) {
      if (!child.driver_info.has_dedicated_power_supply) family.set(child.uuid, child);
    }
  }
  return [...family.values()].slice(1).filter(({ power_state: power }) => power !== 'power off');
}

export function asDependents(children: Node[]): Dependent[] | undefined {
  return children.length > 0 ? children.map(({ uuid, name }) => ({ id: uuid, name: name && scrub(name) })) : undefined;
}
