import { z } from 'zod';

const id = z.string().toLowerCase();
const optionalText = z
  .string()
  .nullish()
  .transform((text) => text || undefined);

const slot = z.object({ id, volume_type: z.string(), boot: z.boolean().nullish(), size: z.number().nullish() });

/** `protected` and `volumes` are required: without them nothing says what a deletion would destroy. */
export const serverSchema = z
  .object({
    id,
    name: optionalText,
    project: optionalText,
    commercial_type: optionalText,
    state: z.string().min(1),
    state_detail: optionalText,
    protected: z.boolean(),
    allowed_actions: z.array(z.string()),
    modification_date: optionalText,
    volumes: z.record(z.string(), slot),
  })
  .transform((server) => {
    const root = Object.values(server.volumes).find(({ boot }) => boot) ?? server.volumes['0'];
    return {
      id: server.id,
      name: server.name,
      project: server.project,
      type: server.commercial_type,
      state: server.state,
      detail: server.state_detail,
      isProtected: server.protected,
      allowedActions: server.allowed_actions,
      changedAt: server.modification_date ?? '',
      volumes: Object.values(server.volumes).map((volume) => ({
        id: volume.id,
        type: volume.volume_type,
        size: volume.size ?? 0,
        isRoot: volume === root,
      })),
    };
  });

export type Server = z.output<typeof serverSchema>;
export type ServerVolume = Server['volumes'][number];

export type VolumeApi = 'instance' | 'block';

/** A volume of either API. */
export interface Volume {
  api: VolumeApi;
  id: string;
  name?: string;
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

const instanceVolume = z
  .object({
    volume: z.object({
      id,
      name: optionalText,
      project: optionalText,
      volume_type: z.string(),
      state: z.string().min(1),
      size: z.number(),
      modification_date: optionalText,
      server: z.object({ id }).nullable(),
    }),
  })
  .transform(({ volume: { server, volume_type, modification_date, ...volume } }): Volume => {
    const holders = server ? [{ id: server.id, status: volume.state === 'attaching' ? 'attaching' : 'attached' }] : [];
    return { ...volume, api: 'instance', type: volume_type, changedAt: modification_date ?? '', holders };
  });

const blockVolume = z
  .object({
    id,
    name: optionalText,
    project_id: optionalText,
    status: z.string().min(1),
    size: z.number().nullish(),
    updated_at: optionalText,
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
    name: volume.name,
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

export const volumeSchemas: Record<VolumeApi, z.ZodType<Volume>> = { instance: instanceVolume, block: blockVolume };

const sizeRange = z
  .object({ min_size: z.number().catch(0), max_size: z.number() })
  .nullish()
  .catch(undefined);

export const serverTypesSchema = z.object({
  servers: z.record(
    z.string(),
    z
      .object({
        volumes_constraint: sizeRange,
        per_volume_constraint: z.object({ l_ssd: sizeRange }).nullish().catch(undefined),
      })
      .catch({})
      .transform((type) => ({ total: type.volumes_constraint, each: type.per_volume_constraint?.l_ssd })),
  ),
});

/** The sizes of local volumes that a type of server takes, in bytes. */
export type LocalLimits = z.output<typeof serverTypesSchema>['servers'][string];
