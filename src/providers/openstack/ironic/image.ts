import { z } from 'zod';
import { withoutCredentials } from '../../../model/url-credentials';
import { textOf, type Node } from './node';

/** Our key in `instance_info`. Ironic rewrites `image_source` on a redirect, so this keeps what was asked for. */
export const IMAGE_NOTE = 'rackhand_image';

const note = z.object({ source: z.string(), checksum: z.string().nullish() });

export interface Image {
  source: string;
  checksum?: string;
}

export function isHttp(source: string): boolean {
  return /^https?:\/\//i.test(source);
}

/** A digest is spelt bare, as Ironic takes it. Any other form is passed on for Ironic to judge. */
export function plainChecksum(checksum: string): string {
  return /^(?:(?:md5|sha256|sha512):)?([\da-f]+)$/i.exec(checksum)?.[1]?.toLowerCase() ?? checksum;
}

/** The form in which images are noted, shown and compared: a URL that is signed anew names the same image. */
export function imageFrom(source: string, checksum: string | undefined): Image {
  return { source: withoutCredentials(source), checksum: checksum && withoutCredentials(plainChecksum(checksum)) };
}

/** The image that the node's tenant asked for. */
export function imageOf({ instance_info: info }: Node): Image | undefined {
  const source = textOf(info.image_source);
  const stated = source
    ? imageFrom(source, textOf(info.image_os_hash_value) ?? textOf(info.image_checksum))
    : undefined;
  const noted = note.safeParse(info[IMAGE_NOTE]).data;
  if (!noted) return stated;
  const asked = imageFrom(noted.source, noted.checksum ?? undefined);
  if (!stated) return asked;
  // A redirect keeps the checksum. Any other difference means that somebody rebuilt the host and left our note behind.
  const checksum = textOf(info.image_checksum);
  const redirected = isHttp(asked.source) && !!checksum && imageFrom('', checksum).checksum === asked.checksum;
  if (redirected || (stated.source === asked.source && !checksum)) return asked;
  return stated;
}

export function isSameImage(found: Image | undefined, wanted: Image): boolean {
  if (found?.source !== wanted.source) return false;
  if (!found.checksum || !wanted.checksum) return true;
  // Digests of different kinds, or a digest and a checksum file, say nothing about each other.
  const kind = (checksum: string): number | string => (isHttp(checksum) ? 'file' : checksum.length);
  return kind(found.checksum) !== kind(wanted.checksum) || found.checksum === wanted.checksum;
}
