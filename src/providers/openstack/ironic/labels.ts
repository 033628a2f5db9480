// Ironic's own fields would not do. A trait must read like CUSTOM_X, and a conductor group needs conductors of its own.
import { z } from 'zod';
import type { HostSpec } from '../../../contract/hosts';
import { type Node, textOf } from './node';
import { change, type Operation } from './patch';

export const NOTE_PREFIX = 'rackhand_';
const TAGS_NOTE = `${NOTE_PREFIX}tags`;
const ZONE_NOTE = `${NOTE_PREFIX}zone`;

const words = z.array(z.string()).catch([]);

export function tagsOf({ traits, extra }: Node): string[] {
  // Our own notes are no tags, and one of them is the digest of a password.
  const entries = Object.entries(extra).filter(([key]) => !key.startsWith(NOTE_PREFIX));
  const pairs = entries.flatMap(([key, value]) => (isScalar(value) ? [`${key}=${value}`] : []));
  return [...(traits ?? []), ...words.parse(extra[TAGS_NOTE]), ...pairs];
}

export function zoneOf({ extra, conductor_group: group }: Node): string | undefined {
  return textOf(extra[ZONE_NOTE]) ?? group ?? undefined;
}

/** What gives the node these tags and this zone. Empty if it has them. */
export function labelling(node: Node, { tags = [], zone }: HostSpec): Operation[] {
  const present = tagsOf(node);
  const missing = tags.filter((tag) => !present.includes(tag));
  const plain = missing.filter((tag) => !tag.includes('='));
  const pairs = missing.filter((tag) => tag.includes('=')).map((tag) => tag.split(/=(.*)/, 2) as [string, string]);
  return change(node, 'extra', {
    ...Object.fromEntries(pairs),
    ...(plain.length > 0 && { [TAGS_NOTE]: [...words.parse(node.extra[TAGS_NOTE]), ...plain] }),
    ...(zone !== undefined && zone !== zoneOf(node) && { [ZONE_NOTE]: zone }),
  });
}

function isScalar(value: unknown): value is string | number | boolean {
  return ['string', 'number', 'boolean'].includes(typeof value);
}
