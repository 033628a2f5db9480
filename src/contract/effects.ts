import { z } from 'zod';
import { id, label } from './fields';

export const effect = z
  .strictObject({
    action: z.enum(['stop', 'delete', 'wipe', 'detach', 'run']),
    kind: z.enum(['server', 'volume', 'host']),
    id: id.describe("The provider's own ID"),
    name: z.string().max(1024).optional().describe('For people; never compared'),
    tenancy: label.optional().describe('For `wipe`: whose data goes'),
    serverId: id.optional().describe('For `detach`: the server that the volume is taken from'),
    command: label.optional().describe('For `run`: its name in rackhand.yaml'),
    digest: label.optional().describe("For `run`, and a plain host's `stop`: changes with the command's definition"),
  })
  .describe('Something that a person must consent to');

export type Effect = z.output<typeof effect>;
export type Action = Effect['action'];
export type ResourceKind = Effect['kind'];
