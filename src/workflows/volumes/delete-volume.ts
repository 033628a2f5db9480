import { lockIdFor } from '../../model/stored/lock';
import { operation } from '../engine/operation';
import { reconcile } from '../engine/reconcile';

export const deleteVolume = operation('deleteVolume', (context, { volumeId }, { scope, id, gate }) => {
  const goal = { kind: 'volumeGone', volumeId } as const;
  const phase = 'deleting-volumes';
  return {
    // It interrupts no other work: a move that is backing off still has to put the volume somewhere.
    lock: { lockId: lockIdFor('lock', scope, id), intent: 'work' },
    phase,
    observe: async () => ({ target: await context.observe(goal, gate) }),
    planned: () => ({ volumeId }),

    async apply({ target: from }, { gate }) {
      await reconcile(context, goal, { gate, phase, from });
      return { outcome: from.facts.exists ? 'deleted' : 'already-gone', volumeId };
    },
  };
});
