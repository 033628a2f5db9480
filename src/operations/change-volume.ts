import { Refusal } from '../contract/failures';
import { bareId } from '../contract/ids';
import { effectsAhead, mayBeRunning } from '../model/effects';
import {
  erasureSteps,
  DOWNTIME_NOT_ALLOWED,
  fromListing,
  isReached,
  named,
  needsStop,
  type PlannedStep,
  planOf,
} from '../model/plans';
import type { VolumeChange } from '../model/stored/goal';
import type { Observation } from '../model/stored/observation';
import { defineSchemas, type Operation, safeToRepeat, serverDefaults } from './definition';

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- The types come from the schemas.
const schemasFor = <Done extends 'attached' | 'detached'>(done: Done) =>
  defineSchemas(({ z, onExisting, serverId, volumeId, allowDowntime, commonResult }) => ({
    input: z.strictObject({ ...onExisting, serverId, volumeId, allowDowntime }),
    result: z.object({
      outcome: z.enum([done, `already-${done}`, 'planned']),
      ...commonResult,
      serverId: z.string(),
      volumeId: z.string(),
      powerCycled: z.boolean().describe('Whether the server was stopped and restarted for this volume'),
    }),
  }));

type Schemas = ReturnType<typeof schemasFor<'attached'>>;

export const attachVolume = { schemas: schemasFor('attached'), ...volumeChange('attached') };
export const detachVolume = { schemas: schemasFor('detached'), ...volumeChange('detached') };

function volumeChange(becomes: 'attached' | 'detached'): Omit<Operation<Schemas>, 'schemas'> {
  const attaches = becomes === 'attached';
  const kind = attaches ? 'volumeAttached' : 'volumeDetached';
  const [verb, preposition] = attaches ? ['attach', 'to'] : ['detach', 'from'];
  return {
    defaults: serverDefaults,
    words: {
      title: ({ serverId, volumeId }) => `${verb} volume ${volumeId} ${preposition} server ${serverId}`,
      action: ({ volumeId }) => `${verb} volume ${volumeId}`,
      shows: ['volumeId'],
    },
    target: ({ serverId }) => ({ kind: 'server', id: serverId }),
    goals: ({ serverId, volumeId }) => [{ kind, serverId, volumeId }],
    plan: ({ cloud, serverId, volumeId, allowDowntime }, found) =>
      planOf(found, volumeChangeSteps({ kind, serverId, volumeId }, found.target, allowDowntime, cloud)),
    atMost: ({ allowDowntime }, { target }) => (allowDowntime ? [{ action: 'stop', ...target }] : []),
    isTeardown: false,
    repeat: safeToRepeat,
    selection: {
      kinds: ['server'],
      found({ volumeId, allowDowntime }, listed) {
        const has = listed.volumes?.some(({ id }) => bareId(id) === bareId(volumeId)) ?? false;
        return { target: fromListing(listed, has === attaches, allowDowntime && mayBeRunning(listed)) };
      },
      needsRunning: () => false,
      singleTargetFields: () => [],
    },
    tenancy: false,
    volumes: { work: ({ serverId, volumeId }) => ({ id: volumeId, becomes, serverId }) },
    delayedBy: false,
    neverNull: [],
    canonical: ({ volumeId }) => ({ volumeId: bareId(volumeId) }),
  };
}

export function volumeChangeSteps(
  goal: VolumeChange,
  seen: Observation,
  allowDowntime: boolean,
  cloud: string,
  volume = `volume ${goal.volumeId}`,
): (PlannedStep | false)[] {
  if (needsStop(seen) && !allowDowntime) throw new Refusal('Conflict', DOWNTIME_NOT_ALLOWED);
  const server = named('server', goal.serverId, seen, cloud);
  const effects = effectsAhead(goal, seen);
  const text = goal.kind === 'volumeAttached' ? `Attach ${volume} to ${server}` : `Detach ${volume} from ${server}`;
  const stop = effects.filter(({ action }) => action === 'stop');
  return [
    needsStop(seen) && { text: `Stop ${server}`, effects: stop },
    ...erasureSteps(effects),
    !isReached(seen) && { text, effects: effects.filter(({ action }) => action === 'detach') },
    stop.length > 0 && { text: `Start ${server} again` },
  ];
}
