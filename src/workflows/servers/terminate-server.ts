import { Refusal } from '../../contract/failures';
import { mayBeRunning, volumeFates } from '../../model/effects';
import { listedVolumes } from '../../model/goals';
import { type Found, isReached, requireExisting, throwIfRefused } from '../../model/plans';
import { lockIdFor } from '../../model/stored/lock';
import { terminationOf } from '../../operations/terminate-server';
import type { Gate } from '../engine/gate';
import { type Execution, operation, type OwnResult } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { hold, refuseSecondHold } from './hold';
import { deleteVolumesOf, idsOf } from './server-volumes';

export const terminateServer = operation('terminateServer', (context, input, { scope, id, gate }) => {
  const { serverId } = input;
  const goal = terminationOf(input);
  const markerId = lockIdFor('hold', scope, id);
  const { expect, select } = gate.expectation ?? {};

  async function observe(gate: Gate): Promise<Found> {
    const target = await context.observe(goal, gate);
    throwIfRefused(target);
    requireExisting(target, input.mustExist);
    const found = { target, later: [] as Found['target'][] };
    for (const volumeId of listedVolumes(goal)) {
      const volume = await context.observe({ kind: 'volumeGone', serverId, volumeId }, gate);
      throwIfRefused(volume);
      found.later.push(volume);
    }
    if (input.hold && mayBeRunning(target.facts)) {
      found.later.push(await context.observe({ kind: 'serverPower', serverId, power: 'off' }, gate));
    }
    return found;
  }

  async function remove(
    target: Found['target'],
    { gate, lock }: Execution,
    existed: boolean,
  ): Promise<OwnResult<'terminateServer'>> {
    // Once the server has gone, a second run cannot find its volumes. So a run that ends early names them.
    const asked = idsOf(volumeFates(goal, target.facts).asked);
    if (asked[0]) context.report.leftBehind.set('volumes', `these volumes were not deleted: ${asked.join(', ')}`);
    const deletion = await reconcile(context, goal, {
      gate,
      phase: 'terminating',
      from: target,
      allowDowntime: true,
    });
    // A run that looked in the wrong zone or cloud knows nothing of the server that this lock has stopped.
    if (existed || !context.has('keptStart')) lock?.decidePower();

    const { softDeleted = false } = deletion.observation.facts;
    const fates = volumeFates(goal, (deletion.actedOn ?? target).facts);
    const volumes = await deleteVolumesOf(context, gate, serverId, fates, softDeleted);
    return { outcome: softDeleted ? 'soft-deleted' : existed ? 'deleted' : 'already-gone', serverId, ...volumes };
  }

  return {
    lock: { lockId: lockIdFor('lock', scope, id), intent: 'teardown' },
    phase: 'terminating',

    async observe() {
      const found = await observe(gate);
      if (input.hold && !isReached(found.target) && context.has('markedHolds')) await refuseSecondHold(markerId);
      return found;
    },

    planned({ target }) {
      const { kept, withServer, asked } = volumeFates(goal, target.facts);
      return { serverId, keptVolumeIds: idsOf(kept), deletedVolumeIds: idsOf([...withServer, ...asked]) };
    },

    async apply({ target }, execution) {
      const existed = target.facts.exists;
      if (!input.hold || isReached(target)) return remove(target, execution, existed);

      // The hold itself changes the power.
      const held = { serverId, holdMs: input.hold, markerId, select: select && { ...select, power: undefined } };
      const recheck = async ({ consent }: Gate): Promise<Found['target']> =>
        (await observe({ consent, expectation: { expect: expect && { ...expect, power: undefined } } })).target;
      const planned = idsOf(volumeFates(goal, target.facts).asked);
      const ending = await hold(context, held, target, execution, recheck, (due, gate) => {
        if (!due.facts.exists && goal.deleteVolumes === true && planned[0]) {
          context.report.leftBehind.set('volumes', `these volumes were not deleted: ${planned.join(', ')}`);
          throw new Refusal('Conflict', 'someone else deleted it during the hold');
        }
        return remove(due, { ...execution, gate }, existed);
      });
      if (!('spared' in ending)) return ending;
      const keptVolumeIds = idsOf(target.facts.volumes ?? []);
      return { outcome: 'spared', warning: ending.spared, serverId, keptVolumeIds, deletedVolumeIds: [] };
    },
  };
});
