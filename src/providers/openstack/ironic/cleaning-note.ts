import type { Node } from './node';
import { change, without, type Operation } from './patch';

/**
 * The way out of a failed clean leads through `manageable`, where any power action or inspection wipes Ironic's own
 * trace of the failure. This note in `extra` outlives an operation that ends there.
 */
const CLEANING_NOTE = 'rackhand_needs_cleaning';

export function addCleaningNote(node: Node): Operation[] {
  return hasCleaningNote(node) ? [] : change(node, 'extra', { [CLEANING_NOTE]: true });
}

export function removeCleaningNote(node: Node): Operation[] {
  return change(node, 'extra', without([CLEANING_NOTE]));
}

export function hasCleaningNote(node: Node): boolean {
  return Object.hasOwn(node.extra, CLEANING_NOTE);
}
