import { z } from 'zod';
import { effect } from './effects';
import {
  attribution,
  cloud,
  duration,
  durationWithUnit,
  flag,
  id,
  label,
  longLabel,
  macAddress,
  retry,
  secretName,
} from './fields';
import { fleetInput } from './fleet-input';
import { hooks, volumeHooks } from '../hooks/schema';
import { match } from './match';
import { NO_TENANCY } from './limits';

const MAX_EFFECTS = 1000;

const common = {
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

const onExisting = {
  ...common,
  expect: match.optional().describe('Fail with `Conflict` if the target exists and does not match'),
};

const serverId = id.describe("The server's ID; on Scaleway also `zone/uuid`");
const hostId = id.describe("The host's ID; on Ironic also its name");
const mustExist = flag('Fail with `NotFound` if the target is already gone');

const terminateServer = z
  .strictObject({
    ...onExisting,
    serverId,
    force: flag('Skip soft deletion'),
    deleteVolumes: z
      .union([z.boolean(), z.array(id).max(256)], 'must be true, false or a list of at most 256 volume IDs')
      .default(false)
      .describe('`true` for the volumes attached to this server alone, or a list of IDs'),
    includeManaged: flag('With `deleteVolumes: true`, or in a selection: also delete volumes that Kubernetes manages'),
    keepVolumes: flag('Keep even the volumes that are marked delete-on-termination'),
    hold: durationWithUnit.optional().describe('Stop the server, and delete it only after this time'),
    mustExist,
  })
  .refine(({ keepVolumes, deleteVolumes }) => !keepVolumes || !deleteVolumes, {
    message: 'give keepVolumes or deleteVolumes, not both',
  });

const volumeId = id.describe("The volume's ID");
const allowDowntime = flag('Stop and restart a server if the volume needs that');

const volumeChange = z.strictObject({ ...onExisting, serverId, volumeId, allowDowntime });
const onVolume = { ...onExisting, hooks: volumeHooks.optional(), volumeId };
const moveVolume = z.strictObject({ ...onVolume, toServerId: serverId, allowDowntime });
const deleteVolume = z.strictObject({ ...onVolume, mustExist });

const setPower = z
  .strictObject({
    ...onExisting,
    serverId: serverId.optional(),
    hostId: hostId.optional(),
    power: z.enum(['on', 'off', 'reboot']).describe('Rebooting something that is off starts it'),
    force: flag('Cut the power at once, without asking the system to shut down'),
  })
  .refine(({ force, power }) => !force || power !== 'on', { message: 'force needs power off or reboot' })
  .refine((input) => (input.serverId === undefined) !== (input.hostId === undefined), {
    message: 'give exactly one of serverId and hostId',
  });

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

const hostSpec = z.strictObject({
  name: id.describe("The host's name at the provider"),
  bmc,
  bootMac: macAddress.optional().describe('The interface that the host boots from'),
  architecture: label.default('amd64').describe('Such as `amd64` or `arm64`'),
  resourceClass: label.max(80).optional().describe('On Ironic, the class by which Nova schedules the node'),
  adopt: flag('The host already runs something: record it as provisioned, and leave it untouched'),
});

const registerHost = z.strictObject({ ...common, ...hostSpec.shape });
const inspectHost = z.strictObject({ ...onExisting, hostId });

const labels = z.array(label).max(100);
const constraints = z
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

const deployment = {
  image: longLabel.describe('A URL for Ironic, a series for MAAS'),
  imageChecksum: longLabel.optional().describe('Needed for an HTTP image on Ironic'),
  userDataSecret: secretName.optional().describe("A file in the worker's `user-data/` secrets folder"),
};
const reimage = flag('Clean and redeploy a host that runs something else');

const provisionHost = z
  .strictObject({
    ...onExisting,
    hostId: hostId.optional(),
    constraints: constraints.optional(),
    ...deployment,
    reimage,
    expectedTenancy: label.optional().describe('With `reimage`: tear down no tenancy but this one'),
    idempotencyKey: id.optional().describe('Runs with the same key get the same host'),
  })
  .refine((input) => (input.hostId === undefined) !== (input.constraints === undefined), {
    message: 'give exactly one of hostId and constraints',
  })
  .refine(({ expect, constraints }) => !expect || !constraints, { message: 'expect needs hostId, not constraints' });

const deprovisionHost = z.strictObject({
  ...onExisting,
  hostId,
  expectedTenancy: label
    .optional()
    .describe(`Touch the host only while it has this tenancy or none; \`${NO_TENANCY}\` matches no tenant`),
  erase: z.boolean().optional().describe("Whether to erase the disks; left out, the site's policy"),
  remove: flag("Also delete the host's record"),
  abandonOnFailure: z
    .boolean()
    .optional()
    .describe('Delete the record even if the attempts run out; follows `remove` if left out'),
  waitForReservation: flag("Wait until the host's hardware reservation is free or reclaimed", true),
  reservationId: id.optional().describe('Watch this reservation even if the device is already gone'),
  mustExist,
});

const power = z.enum(['on', 'off']).describe('The power to hold');
const desired = z.strictObject({ ...deployment, image: deployment.image.optional(), power });

const manageHost = z.strictObject({
  cloud,
  host: hostSpec.describe('As for `registerHost`'),
  desired: desired.describe('What the host should run, and its power'),
  retry: retry.optional(),
  ...attribution,
});

export const setDesiredInput = z.strictObject({ ...desired.partial().shape, bmc: bmc.optional(), reimage });

/** The workflows that do one thing to one server and end. A fleet is made of these. */
export const operationInputs = {
  terminateServer,
  attachVolume: volumeChange,
  detachVolume: volumeChange,
  moveVolume,
  deleteVolume,
  setPower,
  registerHost,
  inspectHost,
  provisionHost,
  deprovisionHost,
};

export const inputs = { ...operationInputs, manageHost, runFleet: fleetInput(operationInputs) };

export type OperationName = keyof typeof operationInputs;
export type WorkflowName = keyof typeof inputs;
/** What a caller passes. */
export type Input<Name extends WorkflowName> = z.input<(typeof inputs)[Name]>;
/** The same once validated: defaults filled in, IDs normalised, durations in milliseconds. */
export type Parsed<Name extends WorkflowName> = z.output<(typeof inputs)[Name]>;

export type Bmc = z.output<typeof bmc>;
export type HostSpec = z.output<typeof hostSpec>;
export type Constraints = z.output<typeof constraints>;
export type Desired = z.output<typeof desired>;
export type RetryInput = z.output<typeof retry>;
export type SetDesiredInput = z.input<typeof setDesiredInput>;
