import { z } from 'zod';
import { fleetResult } from './fleet';
import { effect } from './effects';
import type { WorkflowName } from './inputs';

const location = z.object({
  project: z.string().optional(),
  region: z.string().optional(),
  zone: z.string().optional(),
});

const common = {
  cloud: z.string(),
  ...location.shape,
  name: z.string().optional().describe("The target's name at the provider"),
  effects: z.array(effect).optional().describe('What was set going; in a dry run, what would be'),
  warning: z.string().optional().describe('What an operator should know, such as that nothing was found'),
  needsApproval: z.boolean().optional().describe('Dry run: `protectedUnlessApproved` covers it'),
  steps: z.array(z.string()).optional().describe('Dry run: what would happen, in plain words'),
  downtime: z.boolean().optional().describe('Dry run: whether something that runs would be stopped'),
  dataLoss: z.boolean().optional().describe('Dry run: whether data would be destroyed'),
};

const hardware = z
  .object({
    architecture: z.string(),
    cpuCount: z.number(),
    memoryMb: z.number(),
    storageGb: z.number(),
    disks: z.array(z.object({ name: z.string().optional(), sizeGb: z.number() })),
    macAddresses: z.array(z.string()),
    vendor: z.string(),
    model: z.string(),
    serial: z.string(),
  })
  .partial()
  .describe('What the provider found; a fact that it does not report is left out');

const tenancy = z.string().optional().describe('An opaque name for one occupation of the host');
const volumeChange = {
  ...common,
  serverId: z.string(),
  volumeId: z.string(),
  powerCycled: z.boolean().describe('Whether the server was stopped and restarted for this volume'),
};

export const results = {
  terminateServer: z.object({
    outcome: z.enum(['deleted', 'already-gone', 'soft-deleted', 'spared', 'planned']),
    ...common,
    serverId: z.string(),
    keptVolumeIds: z.array(z.string()),
    deletedVolumeIds: z.array(z.string()),
  }),
  attachVolume: z.object({ outcome: z.enum(['attached', 'already-attached', 'planned']), ...volumeChange }),
  detachVolume: z.object({ outcome: z.enum(['detached', 'already-detached', 'planned']), ...volumeChange }),
  moveVolume: z.object({
    outcome: z.enum(['moved', 'already-attached', 'planned']),
    ...common,
    volumeId: z.string(),
    toServerId: z.string(),
    fromServerId: z.string().optional().describe('Missing if no other server had the volume'),
  }),
  deleteVolume: z.object({ outcome: z.enum(['deleted', 'already-gone', 'planned']), ...common, volumeId: z.string() }),
  setPower: z.object({
    outcome: z.enum(['changed', 'unchanged', 'planned']),
    ...common,
    serverId: z.string().optional(),
    hostId: z.string().optional(),
  }),
  registerHost: z.object({
    outcome: z.enum(['registered', 'adopted', 'updated', 'already-registered', 'planned']),
    ...common,
    hostId: z.string().optional().describe('Missing only from the plan for a new host'),
  }),
  inspectHost: z.object({
    outcome: z.enum(['inspected', 'planned']),
    ...common,
    hostId: z.string(),
    hardware: hardware.optional(),
  }),
  provisionHost: z.object({
    outcome: z.enum(['provisioned', 'already-provisioned', 'planned']),
    ...common,
    hostId: z.string().optional().describe('Missing only from a plan that would allocate a host'),
    addresses: z.array(z.string()),
    tenancy,
  }),
  deprovisionHost: z.object({
    outcome: z.enum(['deprovisioned', 'already-deprovisioned', 'reassigned', 'abandoned', 'planned']),
    ...common,
    hostId: z.string(),
    tenancy,
    removed: z.boolean().optional().describe("With `remove`: whether this run saw the host's record go"),
    reservation: z.object({ id: z.string(), state: z.enum(['provisionable', 'reclaimed']) }).optional(),
  }),
  manageHost: z.object({ outcome: z.enum(['released']), cloud: z.string(), ...location.shape, hostId: z.string() }),
  runFleet: z.object({ ...fleetResult, steps: common.steps, downtime: common.downtime, dataLoss: common.dataLoss }),
} satisfies Record<WorkflowName, z.ZodType>;

export type Result<Name extends WorkflowName> = z.output<(typeof results)[Name]>;
export type Hardware = z.output<typeof hardware>;
export type Location = z.output<typeof location>;
