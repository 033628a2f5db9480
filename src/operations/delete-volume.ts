import { bareId } from '../contract/ids';
import { effectsAhead } from '../model/effects';
import {
  fromListing,
  isReached,
  named,
  planOf,
  requireExisting,
  throwIfRefused,
  warnIfMissing,
  whose,
} from '../model/plans';
import { defineSchemas, type Operation, safeToRepeat, serverDefaults } from './definition';

const schemas = defineSchemas(({ z, onVolume, mustExist, commonResult }) => ({
  input: z.strictObject({ ...onVolume, mustExist }),
  result: z.object({ outcome: z.enum(['deleted', 'already-gone', 'planned']), ...commonResult, volumeId: z.string() }),
}));

export const deleteVolume: Operation<typeof schemas> = {
  schemas,
  defaults: serverDefaults,
  words: { title: ({ volumeId }) => `delete volume ${volumeId}`, action: () => 'delete volume', shows: ['volumeId'] },
  target: ({ volumeId }) => ({ kind: 'volume', id: volumeId }),
  goals: ({ volumeId }) => [{ kind: 'volumeGone', volumeId }],
  plan({ cloud, volumeId, mustExist }, found) {
    const { target } = found;
    throwIfRefused(target);
    requireExisting(target, mustExist);
    const effects = effectsAhead({ kind: 'volumeGone', volumeId }, target);
    const text = `Delete ${named('volume', volumeId, target, cloud)}${whose(target.facts.managedBy)}`;
    return warnIfMissing(planOf(found, [!isReached(target) && { text, effects }]), target, `volume ${volumeId}`, cloud);
  },
  atMost: (_, { target }) => [{ action: 'delete', ...target }],
  isTeardown: true,
  repeat: safeToRepeat,
  selection: {
    kinds: ['volume'],
    found(_, listed) {
      const target = fromListing(listed);
      if (!listed.holders?.length) return { target };
      const message = `The volume is attached to ${listed.holders.join(', ')}.`;
      return { target: { ...target, next: { kind: 'refuse', type: 'Conflict', message } } };
    },
    needsRunning: () => false,
    singleTargetFields: () => [],
  },
  tenancy: false,
  volumes: { work: ({ volumeId }) => ({ id: volumeId, becomes: 'deleted' }) },
  delayedBy: false,
  neverNull: [],
  canonical: ({ volumeId }) => ({ volumeId: bareId(volumeId) }),
};
