import { Refusal } from '../../contract/failures';
import { bareId, isUuid } from '../../contract/ids';
import { isReached, throwIfRefused } from '../../model/plans';
import type { VolumeChange } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import { refusalOrRethrow } from '../engine/failures';
import { EXEMPT, type WriteGate } from '../engine/gate';
import { HeldBack } from '../engine/held-back';
import { withLock } from '../engine/lock/with-lock';
import { operation } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { cleanUp } from '../engine/undo';
import { changeWords, lockFor } from './change-volume';

/** It holds the volume's lock throughout, and one server's at a time, so two opposite moves cannot deadlock. */
export const moveVolume = operation('moveVolume', (context, input, { scope, id, gate, member }) => {
  const { volumeId, toServerId, allowDowntime, hooks } = input;
  let fromServerId: string | undefined;
  const bindsSource = context.has('detachEffect') && !member.withoutDetachEffect;

  function change(kind: VolumeChange['kind'], serverId: string, gate: WriteGate): Promise<unknown> {
    const goal = { kind, serverId, volumeId, isEffect: kind === 'volumeDetached' && bindsSource && !gate.exempt };
    const phase = gate.exempt ? 'cleaning-up' : changeWords[kind].phase;
    return withLock(context, lockFor(context, lockIdFor('lock', scope, bareId(serverId)), goal, hooks), () =>
      reconcile(context, goal, { gate, phase, allowDowntime }),
    );
  }

  async function moveBack(serverId: string, mayHaveArrived: boolean, { admit }: WriteGate): Promise<void> {
    if (context.evidence.restartIsStuck) throw new Refusal('OperationFailed', 'it would wait for the restart');
    // A server that was off in the plan may be at work by now.
    const undoing = { ...EXEMPT, admit };
    // If the destination really has the volume, the attach below says so.
    if (mayHaveArrived) await change('volumeDetached', toServerId, undoing).catch(refusalOrRethrow);
    await change('volumeAttached', serverId, undoing);
    context.report.leftBehind.set('volume', `the volume is on server ${serverId}, where it was`);
  }

  return {
    lock: { lockId: lockIdFor('lock', scope, id), intent: 'work' },
    phase: 'planning',

    async observe() {
      const target = await context.observe({ kind: 'volumeObserved', volumeId, serverId: toServerId }, gate);
      throwIfRefused(target);
      if (!target.facts.exists) return { target };
      fromServerId = sourceAmong(target.facts.holders ?? [], toServerId);
      context.report.subject.fromServerId = fromServerId && bareId(fromServerId);
      const attach = { kind: 'volumeAttached', serverId: toServerId, volumeId, afterLeaving: fromServerId } as const;
      const later = [await context.observe(attach, gate)];
      if (fromServerId)
        later.push(await context.observe({ kind: 'volumeDetached', serverId: fromServerId, volumeId }, gate));
      return { target, later, withoutDetachEffect: !bindsSource };
    },
    planned: () => ({ volumeId, toServerId, fromServerId: fromServerId && bareId(fromServerId) }),

    async apply({ later: [attach] = [] }, { gate }) {
      const source = fromServerId;
      const wasThere = attach !== undefined && isReached(attach);
      if (source) {
        let attaching = false;
        context.progress.concerns(bareId(source));
        context.undo.push(async (failure) => {
          if (failure && (attaching || !(failure.error instanceof HeldBack)))
            await cleanUp(context, `moving the volume back to server ${source}`, () =>
              moveBack(source, attaching, gate),
            );
        });
        await change('volumeDetached', source, gate);
        attaching = !wasThere;
      }
      if (!wasThere) await change('volumeAttached', toServerId, gate);
      const outcome = wasThere && !source ? 'already-attached' : 'moved';
      return { outcome, volumeId, toServerId, fromServerId: source && bareId(source) };
    },
  };
});

/** The other server that has the volume, addressed in the destination's zone, since a volume never leaves its own. */
function sourceAmong(holders: string[], toServerId: string): string | undefined {
  const [source, ...more] = holders.filter((holder) => bareId(holder) !== bareId(toServerId));
  if (source === undefined) return undefined;
  if (more.length > 0 || !isUuid(source)) {
    throw new Refusal('Conflict', `it can be moved only from one server, and is held by ${holders.join(' and ')}`);
  }
  return toServerId.slice(0, toServerId.lastIndexOf('/') + 1) + source;
}
