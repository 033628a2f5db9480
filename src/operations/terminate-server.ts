import { formatDuration, parseDuration } from '../contract/duration';
import type { Effect } from '../contract/effects';
import { bareId, plainId } from '../contract/ids';
import { deletionOf, describeResource, effectsAhead, erasuresOf, mayBeRunning, volumeFates } from '../model/effects';
import {
  erasureSteps,
  fromListing,
  isReached,
  named,
  needsStop,
  type PlannedStep,
  planOf,
  requireExisting,
  throwIfRefused,
  warnIfMissing,
  whose,
} from '../model/plans';
import type { ServerGone } from '../model/stored/goal';
import type { AttachedVolume, Facts } from '../model/stored/observation';
import { defineSchemas, type InputOf, type Operation, secondStop, serverDefaults, type Situation } from './definition';

const schemas = defineSchemas(({ z, onExisting, serverId, id, flag, durationWithUnit, mustExist, commonResult }) => ({
  input: z
    .strictObject({
      ...onExisting,
      serverId,
      force: flag('Skip soft deletion'),
      deleteVolumes: z
        .union([z.boolean(), z.array(id).max(256)], 'must be true, false or a list of at most 256 volume IDs')
        .default(false)
        .describe('`true` for the volumes attached to this server alone, or a list of IDs'),
      includeManaged: flag(
        'With `deleteVolumes: true`, or in a selection: also delete volumes that Kubernetes manages',
      ),
      keepVolumes: flag('Keep even the volumes that are marked delete-on-termination'),
      hold: durationWithUnit.optional().describe('Stop the server, and delete it only after this time'),
      mustExist,
    })
    .refine(({ keepVolumes, deleteVolumes }) => !keepVolumes || !deleteVolumes, {
      message: 'give keepVolumes or deleteVolumes, not both',
    }),
  result: z.object({
    outcome: z.enum(['deleted', 'already-gone', 'soft-deleted', 'spared', 'planned']),
    ...commonResult,
    serverId: z.string(),
    keptVolumeIds: z.array(z.string()),
    deletedVolumeIds: z.array(z.string()),
  }),
}));

type Input = InputOf<typeof schemas>;

export const terminateServer: Operation<typeof schemas> = {
  schemas,
  defaults: serverDefaults,
  words: {
    title: ({ serverId }) => `terminate server ${serverId}`,
    action: ({ hold }) => (hold ? `stop, terminate after ${holdWords(hold)}` : 'terminate'),
    shows: ['hold'],
  },
  target: ({ serverId }) => ({ kind: 'server', id: serverId }),
  goals: (input) => [terminationOf(input)],
  /** `later` has each volume that `deleteVolumes` lists, and a hold's stop. */
  plan(input, found) {
    const { target, later = [] } = found;
    throwIfRefused(target);
    requireExisting(target, input.mustExist);
    const goal = terminationOf(input);
    const server = named('server', input.serverId, target, input.cloud);
    const deletes = !isReached(target);
    const own = effectsAhead(goal, target).filter(({ kind }) => kind === 'server');
    const stop = own.filter(({ action }) => action === 'stop');
    const { kept, withServer, asked } = volumeFates(goal, target.facts);
    const volumeStep = (attached: AttachedVolume, why = ''): PlannedStep | false => {
      const seen = later.find(({ facts }) => facts.id === bareId(attached.id))?.facts;
      const volume = {
        ...attached,
        name: attached.name ?? seen?.name,
        managedBy: attached.managedBy ?? seen?.managedBy,
      };
      const effects = deletionOf(volume);
      return effects.length > 0 && seen?.exists !== false && { text: `Delete ${volumeWords(volume)}${why}`, effects };
    };
    const bootsFromVolume = target.facts.volumes?.some(({ rootDisk }) => rootDisk === 'volume');
    const hold = deletes && input.hold;
    const planned = planOf(found, [
      !!hold && mayBeRunning(target.facts) && { text: `Stop ${server}`, effects: stop },
      ...(hold && mayBeRunning(target.facts)
        ? erasureSteps(erasuresOf({ kind: 'serverPower', serverId: input.serverId, power: 'off' }, target.facts))
        : []),
      !!hold && { text: `Hold it for ${formatDuration(hold)}; cancelling, or starting it, spares it` },
      !hold && needsStop(target) && { text: `Stop ${server} to keep its volumes`, effects: stop },
      deletes && { text: `Delete ${server}${bootsFromVolume ? '' : ' and its local root disk'}`, effects: own },
      ...withServer.map((volume) => deletes && volumeStep(volume, ', which goes with the server')),
      ...asked.map((volume) => volumeStep(volume)),
      ...kept.map((volume) => ({ text: `Keep ${volumeWords(volume)}`, readOnly: true })),
    ]);
    return warnIfMissing(planned, target, `server ${input.serverId}`, input.cloud);
  },
  atMost: ({ deleteVolumes }, situation) => [
    { action: 'stop', ...situation.target },
    { action: 'delete', ...situation.target },
    ...volumeDeletions(deleteVolumes, situation),
  ],
  isTeardown: true,
  repeat: {
    hazard: (input, { plan, facts, firstSeen }) =>
      (input.hold ? secondStop(plan) : undefined) ??
      (firstSeen && !facts.exists ? lostVolumes(input, firstSeen) : undefined),
  },
  selection: {
    kinds: ['server'],
    found: (_, listed) => ({ target: fromListing(listed) }),
    needsRunning: () => false,
    singleTargetFields: ({ deleteVolumes }) => (Array.isArray(deleteVolumes) ? ['deleteVolumes'] : []),
    inherits: ({ includeManaged }) => (includeManaged ? { includeManaged } : undefined),
  },
  tenancy: false,
  volumes: {
    listed: ({ deleteVolumes }) => listedIn(deleteVolumes),
    without: ({ deleteVolumes }, isLeftOut) =>
      Array.isArray(deleteVolumes) ? { deleteVolumes: deleteVolumes.filter((id) => !isLeftOut(id)) } : {},
  },
  delayedBy: 'hold',
  neverNull: ['hold', 'keepVolumes'],
  canonical: ({ deleteVolumes }) => ({
    deleteVolumes: deleteVolumes === true || [...new Set(listedIn(deleteVolumes).map(bareId))].sort(),
  }),
};

export function terminationOf(input: Input): ServerGone {
  const { serverId, force, deleteVolumes, keepVolumes, includeManaged } = input;
  return { kind: 'serverGone', serverId, force, deleteVolumes, keepVolumes, includeManaged };
}

function volumeWords({ id, name, rootDisk, managedBy }: AttachedVolume): string {
  return `${describeResource({ kind: 'volume', id, name })}, ${rootDisk ? 'its root disk' : 'a data volume'}${whose(managedBy)}`;
}

function holdWords(hold: string | number): string {
  return formatDuration(typeof hold === 'number' ? hold : (parseDuration(hold) ?? 0));
}

function listedIn(deleteVolumes?: Input['deleteVolumes']): string[] {
  return Array.isArray(deleteVolumes) ? deleteVolumes : [];
}

/** Those that it would delete now, less those that leave the server first, and with those that come. */
function volumeDeletions(asked: Input['deleteVolumes'] | undefined, { target, dryRun, earlier }: Situation): Effect[] {
  const seen = new Map(dryRun.effects?.filter(({ kind }) => kind === 'volume').map((each) => [each.id, each.name]));
  const doomed = new Set(seen.keys());
  for (const { id, becomes, serverId = '' } of earlier.flatMap(({ volume }) => volume ?? [])) {
    if (becomes !== 'attached' || plainId(serverId) !== target.id) doomed.delete(plainId(id));
    else if (asked === true) doomed.add(plainId(id));
  }
  const ids = [...doomed, ...listedIn(asked).map(plainId)];
  return ids.map((id) => ({ action: 'delete', kind: 'volume', id, name: seen.get(id) }));
}

/** A server that has gone no longer says which volumes it had. */
function lostVolumes(input: Input, firstSeen: Facts): string | undefined {
  const left = input.deleteVolumes === true ? volumeFates(terminationOf(input), firstSeen).asked : [];
  const ids = left.filter(({ goesWithServer }) => !goesWithServer).map(({ id }) => id);
  return ids[0] && `deleted the server, but perhaps not these volumes: ${ids.join(', ')}`;
}
