import { scrub } from '../config/redaction';
import { oneLine } from '../contract/text';
import type { Observation } from '../model/stored/observation';
import type { LiveObservation } from '../providers/cloud';

// Scrubbing these would change what they refer to, and they hold no free text.
const IDENTIFIERS = new Set([
  'id',
  'hostId',
  'reservationId',
  'tenancy',
  'stamp',
  'kind',
  'type',
  'power',
  'stage',
  'obstacle',
]);

/** The part of an observation that may enter history: no closure, no secret, nothing long. */
export function toObservation(live: LiveObservation): Observation {
  const { next } = live;
  const text = JSON.stringify(live, (key, value: unknown) => {
    if (key === 'tags') return undefined;
    if (Array.isArray(value)) return value.slice(0, 256) as unknown[];
    if (typeof value !== 'string') return value;
    if (key === 'stamp') return value.slice(0, 500);
    const isOurs = IDENTIFIERS.has(key) || (key === 'name' && next.kind === 'step' && value === next.name);
    return oneLine(isOurs ? value : scrub(value), key === 'image' ? 2048 : 700);
  });
  return JSON.parse(text) as Observation;
}
