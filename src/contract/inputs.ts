import { z } from 'zod';
import { hooks, volumeHooks } from '../hooks/schema';
import { effect } from './effects';
import { attribution, cloud, duration, flag, id, label, longLabel, macAddress, retry, secretName } from './fields';
import { match } from './match';

// The parts of inputs that workflows share. Each operation's own schema is in its definition.

const MAX_EFFECTS = 1000;

export const commonInput = {
  cloud,
  timeout: duration.optional().describe('For the whole operation, queueing included'),
  retry: retry.optional(),
  ...attribution,
  dryRun: flag('Read only, and return the plan'),
  approvedEffects: z
    .array(effect)
    .max(MAX_EFFECTS, `must list at most ${MAX_EFFECTS} effects`)
    .optional()
    .describe("A dry run's `effects`; any other effect fails the run as `PlanChanged`"),
  hooks: hooks.optional(),
};

export const onExisting = {
  ...commonInput,
  expect: match.optional().describe('Fail with `Conflict` if the target exists and does not match'),
};

export const serverId = id.describe("The server's ID; on Scaleway also `zone/uuid`");
export const hostId = id.describe("The host's ID; on Ironic also its name");
export const mustExist = flag('Fail with `NotFound` if the target is already gone');

export const volumeId = id.describe("The volume's ID");
export const allowDowntime = flag('Stop and restart a server if the volume needs that');

export const onVolume = { ...onExisting, hooks: volumeHooks.optional(), volumeId };

const bmc = z
  .strictObject({
    driver: label
      .regex(/^[\w-]+$/, 'must be a driver name such as "redfish" or "ipmi"')
      .describe('`redfish` or `ipmi`'),
    address: longLabel
      .refine((address) => !address.includes('@'), 'must not hold credentials; put them in credentialsSecret')
      .describe("The BMC's URL, name or IP address"),
    credentialsSecret: secretName.describe("A file in the worker's `bmc/` secrets folder"),
    systemId: label.optional().describe('The Redfish system, such as `/redfish/v1/Systems/1`'),
    verifyCa: z.boolean().optional().describe("Whether the provider checks the BMC's certificate"),
  })
  .describe("How to reach the host's BMC");

export const hostSpec = z.strictObject({
  name: id.describe("The host's name at the provider"),
  bmc,
  bootMac: macAddress.optional().describe('The interface that the host boots from'),
  architecture: label.default('amd64').describe('Such as `amd64` or `arm64`'),
  resourceClass: label.max(80).optional().describe('On Ironic, the class by which Nova schedules the node'),
  adopt: flag('The host already runs something: record it as provisioned, and leave it untouched'),
});

const labels = z.array(label).max(100);
export const constraints = z
  .strictObject({
    name: label,
    arch: label,
    cpuCount: z.int().min(1),
    mem: z.int().min(1).describe('In MB'),
    tags: labels,
    notTags: labels,
    zone: label,
    notInZone: labels,
    pool: label,
    notInPool: labels,
    subnets: labels,
    fabrics: labels,
    storage: longLabel,
    interfaces: longLabel,
  })
  .partial()
  .describe("MAAS's allocation constraints, instead of `hostId`");

export const deployment = {
  image: longLabel.describe('A URL for Ironic, a series for MAAS'),
  imageChecksum: longLabel.optional().describe('Needed for an HTTP image on Ironic'),
  userDataSecret: secretName.optional().describe("A file in the worker's `user-data/` secrets folder"),
};
export const reimage = flag('Clean and redeploy a host that runs something else');

const power = z.enum(['on', 'off']).describe('The power to hold');
const desired = z.strictObject({ ...deployment, image: deployment.image.optional(), power });

export const manageHostInput = z.strictObject({
  cloud,
  host: hostSpec.describe('As for `registerHost`'),
  desired: desired.describe('What the host should run, and its power'),
  retry: retry.optional(),
  ...attribution,
});

export const setDesiredInput = z.strictObject({ ...desired.partial().shape, bmc: bmc.optional(), reimage });

export type Bmc = z.output<typeof bmc>;
export type HostSpec = z.output<typeof hostSpec>;
export type Constraints = z.output<typeof constraints>;
export type Desired = z.output<typeof desired>;
export type RetryInput = z.output<typeof retry>;
export type SetDesiredInput = z.input<typeof setDesiredInput>;
