import { z } from 'zod';
import { effect } from './effects';
import { fleetResult } from './fleet';
import { plannedLimit, plannedPolicy } from './planned-limits';

const location = z.object({
  project: z.string().optional(),
  region: z.string().optional(),
  zone: z.string().optional(),
});

export const commonResult = {
  cloud: z.string(),
  ...location.shape,
  name: z.string().optional().describe("The target's name at the provider"),
  effects: z.array(effect).optional().describe('What was set going; in a dry run, what would be'),
  warning: z.string().optional().describe('What an operator should know, such as that nothing was found'),
  unhealthy: z.string().optional().describe('Why the machine stays out, although the work is done'),
  needsApproval: z.boolean().optional().describe('Dry run: `protectedUnlessApproved` covers it'),
  steps: z.array(z.string()).optional().describe('Dry run: what would happen, in plain words'),
  policies: z.array(plannedPolicy).optional().describe('Dry run: the policies that apply'),
  limits: z.array(plannedLimit).optional().describe('Dry run: the limits under which it takes room'),
  downtime: z.boolean().optional().describe('Dry run: whether something that runs would be stopped'),
  dataLoss: z.boolean().optional().describe('Dry run: whether data would be destroyed'),
};

export const hardware = z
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

export const tenancy = z.string().optional().describe('An opaque name for one occupation of the host');

export const manageHostResult = z.object({
  outcome: z.enum(['released']),
  cloud: z.string(),
  ...location.shape,
  hostId: z.string(),
});

const { steps, downtime, dataLoss } = commonResult;
export const runFleetResult = z.object({ ...fleetResult, steps, downtime, dataLoss });

export type Hardware = z.output<typeof hardware>;
export type Location = z.output<typeof location>;
