import { z } from 'zod';
import type { Location } from '../../../contract/results';
import type { Call, Receipt } from '../../cloud';
import type { SharedReads } from '../../shared-reads';
import { errorOf, faultOf, isNotFound } from '../faults';
import type { Service } from '../service';
import { sharedCollection } from './collection';

const volumeRow = z
  .object({
    id: z.string(),
    status: z.string().min(1),
    name: z.string().nullish(),
    updated_at: z.string().nullish(),
    multiattach: z.boolean().nullish(),
    bootable: z.union([z.string(), z.boolean()]).nullish(),
    attachments: z.array(z.object({ server_id: z.string().nullish(), device: z.string().nullish() })),
  })
  .transform((row) => ({
    id: row.id,
    name: row.name ?? undefined,
    status: row.status,
    stamp: `${row.status} ${row.attachments.length} ${row.updated_at ?? ''}`,
    multiattach: row.multiattach === true,
    bootable: String(row.bootable) === 'true',
    attachments: row.attachments.map((entry) => ({ serverId: entry.server_id?.toLowerCase(), device: entry.device })),
  }));

const nameList = z.object({ volumes: z.array(z.object({ id: z.string(), name: z.string().nullish() })) });

export type Volume = z.output<typeof volumeRow>;

export class Cinder {
  private readonly volumes: SharedReads<Volume>;

  constructor(private readonly service: Service) {
    this.volumes = sharedCollection(service, 'volume', volumeRow);
  }

  location(call: Call): Promise<Location> {
    return this.service.location(call);
  }

  /** Undefined only on Cinder's own not-found. */
  volume(id: string, call: Call): Promise<Volume | undefined> {
    return this.volumes.read(id, call);
  }

  async idOfVolumeNamed(name: string, call: Call): Promise<string | undefined> {
    const reply = await this.service.send({ method: 'GET', path: ['volumes', 'detail'], query: { name } }, call);
    if (reply.status >= 500 || reply.status === 429) throw errorOf(reply);
    return reply.match(nameList)?.volumes.find((volume) => volume.name === name)?.id;
  }

  async delete(id: string, call: Call): Promise<Receipt> {
    const reply = await this.service.send({ method: 'DELETE', path: ['volumes', id] }, call);
    if (reply.ok || isNotFound(reply, id)) return { requestId: reply.requestId };
    const reason = faultOf(reply)?.message;
    // One 400 covers snapshots, groups, migrations and a repeated delete.
    throw reply.status === 400 && reason !== undefined ? reply.refusal('Conflict', reason) : errorOf(reply);
  }
}

/** The volume stays unusable until somebody mends it or ends its transfer. */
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

/** Who else has the volume, in words. */
export function otherHolder(volume: Volume, serverId: string): string | undefined {
  const other = volume.attachments.find((attachment) => attachment.serverId !== serverId.toLowerCase());
  return other && (other.serverId ? `server ${other.serverId}` : 'a host outside Nova');
}
