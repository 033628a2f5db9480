import { z } from 'zod';
import { attribution, cloud, flag, id, label, longLabel, macAddress, retry, secretName } from './fields';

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

const tags = z
  .array(label.regex(/^[^=]/, 'must have a key before "="'))
  .max(50, 'must list at most 50 tags')
  .refine(
    (all) => new Set(all.map((tag) => tag.replace(/=.*/, '='))).size === all.length,
    'must give each tag or key once',
  );

export const hostSpec = z.strictObject({
  name: id.describe("The host's name at the provider"),
  bmc,
  bootMac: macAddress.optional().describe('The interface that the host boots from'),
  architecture: label.default('amd64').describe('Such as `amd64` or `arm64`'),
  resourceClass: label.max(80).optional().describe('On Ironic, the class by which Nova schedules the node'),
  tags: tags.optional().describe('Added to those that it has, for `select`. On Ironic also `key=value`'),
  zone: label.optional().describe('Its failure domain, for `select` and `groupBy`'),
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
export type SetDesiredInput = z.input<typeof setDesiredInput>;
