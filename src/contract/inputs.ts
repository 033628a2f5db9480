import { z } from 'zod';
import { hooks, volumeHooks } from '../hooks/schema';
import { effect } from './effects';
import { attribution, cloud, duration, flag, id, retry } from './fields';
import { match } from './match';

// The parts of inputs that workflows share. Each operation's own schema is in its definition.

const MAX_EFFECTS = 1000;

export const commonInput = {
  cloud,
  timeout: duration.optional().describe('For the whole operation, queueing included'),
  retry: retry.optional(),
  ...attribution,
  ignoreFreeze: z.boolean().optional().describe('Go ahead during a freeze; needs `reason`'),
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
