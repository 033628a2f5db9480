import { isUuid } from '../../contract/ids';
import { oneLine } from '../../contract/text';
import { Refusal } from '../errors';

const ZONE = /^[a-z]{2}-[a-z]{3}-\d{1,2}$/;

/** Scaleway has no call that lists them. */
export const ZONES = [
  ...['fr-par', 'nl-ams', 'pl-waw'].flatMap((region) => [1, 2, 3].map((number) => `${region}-${number}`)),
  'it-mil-1',
];

/** Scaleway finds a server or volume only in its own zone. */
export interface Address {
  zone: string;
  id: string;
}

export function isZone(text: string): boolean {
  return ZONE.test(text);
}

/** Reads `uuid` or `zone/uuid`. */
export function addressOf(text: string, defaultZone: string): Address {
  const parts = text.trim().toLowerCase().split('/');
  const [zone = '', id = ''] = parts.length === 1 ? [defaultZone, ...parts] : parts;
  if (parts.length <= 2 && isZone(zone) && isUuid(id)) return { zone, id };
  throw new Refusal(
    'InvalidInput',
    `"${oneLine(text, 100)}" is not a Scaleway ID: give a UUID, or a zone and a UUID such as "fr-par-1/<uuid>".`,
  );
}
