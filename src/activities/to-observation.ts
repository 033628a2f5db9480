import { scrub } from '../config/redaction';
import { oneLine } from '../contract/text';
import { MAX_LISTED, type Observation } from '../model/stored/observation';
import type { LiveObservation } from '../providers/cloud';

// Only fields for display are masked. Masking one that is compared, or sent back to a provider, would change its
// meaning.

/** These hold no free text. */
const IDENTIFIERS = new Set([
  ...['id', 'hostId', 'reservationId', 'tenancy', 'bootId', 'containerId', 'tolerantIds', 'cordonedBy'],
  ...['kind', 'type', 'does', 'power', 'stage', 'obstacle', 'matchedBy'],
]);
/** These may hold a provider's free text. Where one is a plain name or address, a secret is in it only by chance. */
const ADDRESSES = new Set(['name', 'aliases', 'host', 'addresses', 'holders', 'zone', 'region', 'project', 'image']);
const PLAIN_ADDRESS = /^[\w.~:/-]+$/;

/** The part of an observation that may enter history: no closure, no secret, nothing long. */
export function toObservation(live: LiveObservation): Observation {
  const { next } = live;
  const isUsed = (key: string, value: string): boolean =>
    IDENTIFIERS.has(key) ||
    (ADDRESSES.has(key) && PLAIN_ADDRESS.test(value)) ||
    (key === 'name' && next.kind === 'step' && value === next.name) ||
    (key === 'disabledReason' && value.startsWith('Rackhand: '));
  const stored = (key: string, value: unknown): unknown => {
    if (key === 'tags') return undefined;
    if (typeof value !== 'string') return value;
    if (key === 'stamp') return value.slice(0, 500);
    return oneLine(isUsed(key, value) ? value : scrub(value), key === 'image' ? 2048 : 700);
  };
  const text = JSON.stringify(live, function (this: unknown, key, value: unknown) {
    // A list's items go by the list's key.
    if (Array.isArray(value) && key !== 'tags') return value.slice(0, MAX_LISTED).map((item) => stored(key, item));
    return Array.isArray(this) ? value : stored(key, value);
  });
  return JSON.parse(text) as Observation;
}
