import { z } from 'zod';
import type { Call, Receipt } from '../../cloud';
import type { SharedReads } from '../../shared-reads';
import { errorOf, faultOf, isNotFound } from '../faults';
import type { Service } from '../service';
import { listAll, listIfOffered, sharedCollection } from './collection';
import { type Volume, volumeRow } from './volume';

const attachmentRow = z.object({ volume_id: z.string(), instance: z.string().nullish(), status: z.string().nullish() });
const snapshotRow = z.object({ id: z.string(), volume_id: z.string(), status: z.string().nullish() });

export class Cinder {
  private readonly volumes: SharedReads<Volume>;

  constructor(readonly service: Service) {
    this.volumes = sharedCollection(service, 'volume', volumeRow);
  }

  /** Undefined only on Cinder's own not-found. */
  volume(id: string, call: Call): Promise<Volume | undefined> {
    return this.volumes.read(id, call);
  }

  allVolumes(call: Call, allProjects = false): Promise<Volume[]> {
    const query = allProjects ? { all_tenants: 1 } : undefined;
    return listAll(this.service, { path: ['volumes', 'detail'], query, row: volumeRow }, call);
  }

  /** By Cinder's attachment records, which include reservations. Undefined where it does not show them. */
  async serversWith(volumeId: string, call: Call): Promise<string[] | undefined> {
    const records = await this.rowsAbout(volumeId, 'attachments', attachmentRow, call);
    return records?.flatMap(({ instance, status }) =>
      instance && status !== 'detached' && status !== 'deleted' ? [instance.toLowerCase()] : [],
    );
  }

  /** Where Cinder does not show them, its own refusal to delete the volume has to do. */
  async snapshotsOf(volumeId: string, call: Call): Promise<z.output<typeof snapshotRow>[]> {
    return (await this.rowsAbout(volumeId, 'snapshots', snapshotRow, call)) ?? [];
  }

  async delete(id: string, call: Call): Promise<Receipt> {
    const reply = await this.service.send({ method: 'DELETE', path: ['volumes', id] }, call);
    if (reply.ok || isNotFound(reply, id)) return { requestId: reply.requestId };
    const reason = faultOf(reply)?.message;
    // One 400 covers snapshots, groups, migrations and a repeated delete.
    throw reply.status === 400 && reason !== undefined ? reply.refusal('Conflict', reason) : errorOf(reply);
  }

  /** An operator can switch the filter off. `all_tenants` is for an admin, and is ignored for anybody else. */
  private async rowsAbout<Row extends { volume_id: string }>(
    volumeId: string,
    plural: string,
    row: z.ZodType<Row>,
    call: Call,
  ): Promise<Row[] | undefined> {
    const query = { volume_id: volumeId, all_tenants: 1 };
    const rows = await listIfOffered(this.service, { path: [plural], query, row }, call);
    return rows?.filter(({ volume_id }) => volume_id === volumeId);
  }
}
