import { lockIdFor } from '../../model/stored/lock';
import { operation } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { findHost } from './find-host';

export const inspectHost = operation('inspectHost', async (context, _input, { scope, id, gate }) => {
  const hostId = await findHost(context, gate, id);
  const goal = { kind: 'hostInspected', hostId } as const;
  return {
    lock: { lockId: lockIdFor('lock', scope, hostId), intent: 'work' },
    phase: 'inspecting',
    observe: async () => ({ target: await context.observe(goal, gate) }),
    planned: () => ({ hostId }),

    async apply({ target: from }, { gate }) {
      const { observation } = await reconcile(context, goal, { gate, phase: 'inspecting', from });
      return { outcome: 'inspected', hostId, hardware: observation.facts.hardware ?? {} };
    },
  };
});
