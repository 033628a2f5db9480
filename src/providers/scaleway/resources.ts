import { z } from 'zod';
import type { Identity } from '../../model/stored/observation';
import { label, lenient, optionalText } from '../fields';
import { managerOf } from '../managed-volumes';

const id = z.string().toLowerCase();
const time = z.iso.datetime({ offset: true }).optional().catch(undefined);

const identified = z.object({ id, name: label, tags: lenient(z.array(z.string())) });

const ip = z.object({ address: z.string() }).transform(({ address }) => address);

const slot = identified.extend({
  creation_date: time,
  modification_date: time,
  volume_type: z.string(),
  state: optionalText,
  boot: z.boolean().nullish(),
  size: z.number().nullish(),
});

/** `protected` and `volumes` are required: without them nothing says what a deletion would destroy. */
export const serverSchema = identified
  .extend({
    creation_date: time,
    project: optionalText,
    commercial_type: optionalText,
    public_ip: lenient(ip),
    public_ips: lenient(z.array(ip)),
    private_ip: lenient(z.string()),
    state: z.string().min(1),
    state_detail: optionalText,
    protected: z.boolean(),
    allowed_actions: z.array(z.string()),
    modification_date: optionalText,
    volumes: z.record(z.string(), slot),
  })
  .transform((server) => {
    const root = Object.values(server.volumes).find(({ boot }) => boot) ?? server.volumes['0'];
    const addresses = new Set([server.public_ip ?? [], server.public_ips ?? [], server.private_ip ?? []].flat());
    return {
      id: server.id,
      identity: identityOf(server),
      addresses: addresses.size > 0 ? [...addresses] : undefined,
      project: server.project,
      type: server.commercial_type,
      state: server.state,
      detail: server.state_detail,
      isProtected: server.protected,
      allowedActions: server.allowed_actions,
      changedAt: server.modification_date ?? '',
      volumes: Object.values(server.volumes).map((volume) => ({
        id: volume.id,
        /** A block volume's slot has little but its ID. */
        identity:
          volume.name !== undefined && volume.tags ? volumeIdentityOf(volume, volume.modification_date) : undefined,
        managedBy: managerOf(volume),
        api: volume.volume_type === 'sbs_volume' ? ('block' as const) : ('instance' as const),
        type: volume.volume_type,
        state: volume.state,
        size: volume.size ?? 0,
        isRoot: volume === root,
      })),
    };
  });

function identityOf(row: { name?: string; tags?: string[]; creation_date?: string }): Identity {
  return { name: row.name, tags: row.tags, createdAt: row.creation_date };
}

function volumeIdentityOf(row: Parameters<typeof identityOf>[0], ...changes: (string | undefined)[]): Identity {
  const times = changes.flatMap((change) => time.parse(change) ?? []);
  const changedAt = times.sort((a, b) => Date.parse(b) - Date.parse(a))[0];
  return { ...identityOf(row), changedAt, managedBy: managerOf(row) };
}

export type Server = z.output<typeof serverSchema>;
export type ServerVolume = Server['volumes'][number];

export type VolumeApi = 'instance' | 'block';

/** A volume of either API. */
export interface Volume {
  api: VolumeApi;
  id: string;
  identity: Identity;
  project?: string;
  /** As `attach-volume` names it. */
  type: string;
  state: string;
  size: number;
  changedAt: string;
  holders: Holder[];
}

export interface Holder {
  id: string;
  /** `attaching`, `attached`, `detaching`, `error`, or one that we do not know. */
  status: string;
}

const instanceVolume = identified
  .extend({
    creation_date: time,
    project: optionalText,
    volume_type: z.string(),
    state: z.string().min(1),
    size: z.number(),
    modification_date: optionalText,
    server: z.object({ id }).nullable(),
  })
  .transform(({ server, state, ...volume }): Volume => ({
    api: 'instance',
    id: volume.id,
    identity: volumeIdentityOf(volume, volume.modification_date),
    project: volume.project,
    type: volume.volume_type,
    state,
    size: volume.size,
    changedAt: volume.modification_date ?? '',
    holders: server
      ? [{ id: server.id, status: ['attaching', 'hotsyncing'].includes(state) ? 'attaching' : 'attached' }]
      : [],
  }));

const blockVolume = identified
  .extend({
    created_at: time,
    project_id: optionalText,
    status: z.string().min(1),
    size: z.number().nullish(),
    updated_at: optionalText,
    last_detached_at: time,
    references: z.array(
      z.object({
        product_resource_id: id,
        product_resource_type: optionalText,
        type: optionalText,
        status: z.string(),
      }),
    ),
  })
  .transform((volume): Volume => ({
    api: 'block',
    id: volume.id,
    identity: volumeIdentityOf(
      { ...volume, creation_date: volume.created_at },
      volume.updated_at,
      volume.last_detached_at,
    ),
    project: volume.project_id,
    type: 'sbs_volume',
    state: volume.status,
    size: volume.size ?? 0,
    changedAt: volume.updated_at ?? '',
    holders: volume.references
      .filter(({ status }) => status !== 'detached')
      .filter(({ type, product_resource_type }) => type !== 'link' || product_resource_type === 'instance_server')
      .map(({ product_resource_id, status }) => ({ id: product_resource_id, status })),
  }));

export const volumeSchemas: Record<VolumeApi, z.ZodType<Volume>> = {
  instance: z.object({ volume: instanceVolume }).transform(({ volume }) => volume),
  block: blockVolume,
};

export const volumeListSchemas: Record<VolumeApi, z.ZodType<Volume[]>> = {
  instance: z.object({ volumes: z.array(instanceVolume) }).transform(({ volumes }) => volumes),
  block: z.object({ volumes: z.array(blockVolume) }).transform(({ volumes }) => volumes),
};

const sizeRange = lenient(z.object({ min_size: z.number().catch(0), max_size: z.number() }));

export const serverTypesSchema = z.object({
  servers: z.record(
    z.string(),
    z
      .object({
        volumes_constraint: sizeRange,
        per_volume_constraint: lenient(z.object({ l_ssd: sizeRange })),
      })
      .catch({})
      .transform((type) => ({ total: type.volumes_constraint, each: type.per_volume_constraint?.l_ssd })),
  ),
});

/** The sizes of local volumes that a type of server takes, in bytes. */
export type LocalLimits = z.output<typeof serverTypesSchema>['servers'][string];
