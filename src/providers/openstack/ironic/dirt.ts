import type { Node } from './node';
import { change, without, type Operation } from './patch';

/**
 * The way out of a failed clean leads through `manageable`, where any power action or inspection wipes Ironic's own
 * trace of the failure. This note in `extra` outlives an operation that ends there.
 */
const DIRT_NOTE = 'rackhand_needs_cleaning';

export function noteDirt(node: Node): Operation[] {
  return hasDirtNote(node) ? [] : change(node, 'extra', { [DIRT_NOTE]: true });
}

export function forgetDirt(node: Node): Operation[] {
  return change(node, 'extra', without([DIRT_NOTE]));
}

export function hasDirtNote(node: Node): boolean {
  return Object.hasOwn(node.extra, DIRT_NOTE);
}
