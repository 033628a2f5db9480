import { bareId } from '../../contract/ids';
import { planChange } from '../../model/effects';
import type { VolumeChange } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import type { Observation } from '../../model/stored/observation';
import { capitalised } from '../../model/ui-text';
import type { Parsed } from '../../operations/schemas';
import type { Context } from '../engine/context';
import type { Gate } from '../engine/gate';
import type { LockOptions } from '../engine/lock/handle';
import { operation, type Story } from '../engine/operation';
import { reconcile } from '../engine/reconcile';

export const changeWords = {
  volumeAttached: { verb: 'attach', phase: 'attaching', done: 'attached' },
  volumeDetached: { verb: 'detach', phase: 'detaching', done: 'detached' },
} as const;

export const attachVolume = operation('attachVolume', (context, input, { scope, id, gate }) =>
  changeVolume<'attachVolume'>(context, gate, 'volumeAttached', input, lockIdFor('lock', scope, id)),
);

export const detachVolume = operation('detachVolume', (context, input, { scope, id, gate }) =>
  changeVolume<'detachVolume'>(context, gate, 'volumeDetached', input, lockIdFor('lock', scope, id)),
);

/** Volume work may share a power window, unless it has hooks. */
export function lockFor(context: Context, lockId: string, goal: VolumeChange, hooks: unknown[] = []): LockOptions {
  return {
    lockId,
    intent: hooks.length > 0 ? 'work' : 'volume',
    unfinishedWork: { cloud: context.caller.cloud, goal },
  };
}

function changeVolume<Name extends 'attachVolume' | 'detachVolume'>(
  context: Context,
  gate: Gate,
  kind: VolumeChange['kind'],
  { serverId, volumeId, allowDowntime, hooks }: Parsed<'attachVolume'>,
  lockId: string,
): Story<Name> {
  const { verb, phase, done } = changeWords[kind];
  const goal = { kind, serverId, volumeId };
  // While the server is down, every round trip is downtime. The write observes for itself.
  const step = { kind: 'step', name: verb, summary: capitalised(context.progress.title), does: [] } as const;
  const assumed: Observation = { state: 'stopped', stamp: '', facts: { exists: true, power: 'off' }, next: step };

  const story: Story<'attachVolume' | 'detachVolume'> = {
    lock: lockFor(context, lockId, goal, hooks),
    phase,
    async observe(lock) {
      const { expect, select } = gate.expectation ?? {};
      return { target: lock?.serverDown && !expect && !select ? assumed : await context.observe(goal, gate) };
    },
    planned: () => ({ serverId, volumeId, powerCycled: false }),

    async apply({ target }, { gate, lock }) {
      const first = target === assumed ? { expect: step } : { from: target };
      const shares = lock?.serverDown;
      const { wrote } = await reconcile(context, goal, { gate, phase, allowDowntime, ...first });
      if (wrote && shares && allowDowntime) noteSharedStop(context, gate, serverId);
      const powerCycled = wrote && !!lock?.serverWasDown;
      return { outcome: wrote ? done : `already-${done}`, serverId, volumeId, powerCycled };
    },
  };
  return story;
}

/** Another run stopped the server, and this one kept it down. */
function noteSharedStop({ evidence }: Context, gate: Gate, serverId: string): void {
  const stop = [{ action: 'stop', kind: 'server', id: bareId(serverId), name: evidence.target?.name } as const];
  if (!planChange(stop, gate.consent.effects)) evidence.note(stop, 'done');
}
