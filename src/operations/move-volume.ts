import type { Effect } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { bareId, plainId } from '../contract/ids';
import { detachOf } from '../model/effects';
import { fromListing, named, type PlannedStep, planOf } from '../model/plans';
import type { VolumeChange } from '../model/stored/goal';
import type { Observation } from '../model/stored/observation';
import { volumeChangeSteps } from './change-volume';
import { defineSchemas, type Operation, safeToRepeat, serverDefaults } from './definition';

const schemas = defineSchemas(({ z, onVolume, serverId, allowDowntime, commonResult }) => ({
  input: z.strictObject({ ...onVolume, toServerId: serverId, allowDowntime }),
  result: z.object({
    outcome: z.enum(['moved', 'already-attached', 'planned']),
    ...commonResult,
    volumeId: z.string(),
    toServerId: z.string(),
    fromServerId: z.string().optional().describe('Missing if no other server had the volume'),
  }),
}));

export const moveVolume: Operation<typeof schemas> = {
  schemas,
  defaults: serverDefaults,
  words: {
    title: ({ volumeId, toServerId }) => `move volume ${volumeId} to server ${toServerId}`,
    action: ({ toServerId }) => `move to server ${toServerId}`,
    shows: ['volumeId', 'toServerId'],
  },
  target: ({ volumeId }) => ({ kind: 'volume', id: volumeId }),
  goals: ({ volumeId, toServerId }) => [{ kind: 'volumeAttached', serverId: toServerId, volumeId }],
  /** `later` has the attach, and then the detach if another server has the volume. */
  plan({ cloud, volumeId, toServerId, allowDowntime }, found) {
    const { target, later: [attach, detach] = [] } = found;
    if (!target.facts.exists) throw new Refusal('NotFound', 'the volume does not exist, or belongs to another project');
    const volume = named('volume', volumeId, target);
    const steps = (goal: VolumeChange, seen?: Observation): (PlannedStep | false)[] =>
      seen ? volumeChangeSteps(goal, seen, allowDowntime, cloud, volume) : [];
    const isEffect = !found.withoutDetachEffect;
    return planOf(found, [
      ...steps({ kind: 'volumeDetached', serverId: detach?.facts.id ?? '', volumeId, isEffect }, detach),
      ...steps({ kind: 'volumeAttached', serverId: toServerId, volumeId }, attach),
    ]);
  },
  atMost({ toServerId, allowDowntime }, { target, dryRun, earlier }) {
    const sources = [dryRun.fromServerId, earlier.at(-1)?.serverId].flatMap((source) => source || []);
    const stopped = allowDowntime ? [toServerId, ...sources] : [];
    return [
      ...stopped.map((server): Effect => ({ action: 'stop', kind: 'server', id: plainId(server) })),
      ...sources
        .filter((source) => plainId(source) !== plainId(toServerId))
        .map((source) => detachOf(target.id, source)),
    ];
  },
  isTeardown: false,
  repeat: safeToRepeat,
  selection: {
    kinds: ['volume'],
    found({ toServerId, allowDowntime }, listed) {
      const { holders = [] } = listed;
      const to = bareId(toServerId);
      const change = (id: string): Observation =>
        fromListing({ exists: true, id }, holders.includes(to), allowDowntime);
      return { target: fromListing(listed, true), later: [to, ...holders.slice(0, 1)].map(change) };
    },
    needsRunning: () => false,
    singleTargetFields: () => [],
  },
  tenancy: false,
  volumes: {
    moves: true,
    work: ({ volumeId, toServerId }) => ({ id: volumeId, becomes: 'attached', serverId: toServerId }),
  },
  delayedBy: false,
  neverNull: [],
  canonical: ({ volumeId, toServerId }) => ({ volumeId: bareId(volumeId), toServerId: bareId(toServerId) }),
};
