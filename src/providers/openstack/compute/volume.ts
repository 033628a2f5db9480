import { z } from 'zod';
import type { Identity, Wait } from '../../../model/stored/observation';
import { label, metadataTags, utcTime } from '../../fields';
import { managerOf } from '../../managed-volumes';
import { waitFor } from '../../next';
import type { Server } from './server';

const FIRST_DISK = /^\/dev\/(x?v|s|h)da1?$/;

export const volumeRow = z
  .object({
    id: z.string(),
    status: z.string().min(1),
    name: label,
    metadata: metadataTags,
    availability_zone: label,
    created_at: utcTime,
    updated_at: z.string().nullish(),
    multiattach: z.boolean().nullish(),
    bootable: z.union([z.string(), z.boolean()]).nullish(),
    group_id: label,
    consistencygroup_id: label,
    attachments: z.array(z.object({ server_id: z.string().nullish(), device: z.string().nullish() })),
  })
  .transform((row) => ({
    id: row.id,
    identity: {
      name: row.name,
      tags: row.metadata,
      zone: row.availability_zone,
      createdAt: row.created_at,
      changedAt: row.updated_at === null ? row.created_at : utcTime.parse(row.updated_at),
      managedBy: managerOf({ name: row.name, tags: row.metadata }),
    } satisfies Identity,
    status: row.status,
    revision: `${row.status} ${row.attachments.length} ${row.updated_at ?? ''}`,
    multiattach: row.multiattach === true,
    bootable: String(row.bootable) === 'true',
    group: row.group_id || row.consistencygroup_id,
    /** Only finished ones: a server that has reserved the volume, such as a shelved one, is missing. */
    attachments: row.attachments.map((entry) => ({ serverId: entry.server_id?.toLowerCase(), device: entry.device })),
  }));

export type Volume = z.output<typeof volumeRow>;

/** The volume stays unusable until somebody fixes it or ends its transfer. */
export function isUnusable({ status }: Volume): boolean {
  return status.startsWith('error') || status === 'awaiting-transfer';
}

/** Statuses that we do not know count as passing ones. */
export function isInTransition(volume: Volume): boolean {
  return !['available', 'in-use'].includes(volume.status) && !isUnusable(volume);
}

export function attachmentTo(volume: Volume, serverId: string): Volume['attachments'][number] | undefined {
  return volume.attachments.find((attachment) => attachment.serverId === serverId.toLowerCase());
}

/** Only admins see the root device's name. Nova's own refusal covers a root disk that is not the first. */
export function isRoot(server: Server, volume: Volume): boolean {
  const device = attachmentTo(volume, server.id)?.device;
  if (!device || !(server.bootsFromVolume || volume.bootable)) return false;
  return server.rootDevice ? device === server.rootDevice : FIRST_DISK.test(device);
}

export function waitForVolume({ id, status }: Volume): Wait {
  return waitFor(`volume ${id} to settle from ${status}`);
}
