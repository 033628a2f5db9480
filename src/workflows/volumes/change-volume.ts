import { Refusal } from '../../contract/failures';
import type { Parsed } from '../../contract/inputs';
import type { VolumeAttached, VolumeDetached } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import { withLock } from '../engine/lock/with-lock';
import { reconcile } from '../engine/reconcile';
import { operation } from '../engine/operation';
import { isReached, type Plan, plan } from '../engine/plan';
import { DOWNTIME_NOT_ALLOWED } from '../engine/reconciler';
import type { Context } from '../engine/context';
import { capitalised } from '../../model/ui-text';

const attaching = {
  kind: 'volumeAttached',
  verb: 'attach',
  towards: 'to',
  phase: 'attaching',
  done: 'attached',
} as const;
const detaching = {
  kind: 'volumeDetached',
  verb: 'detach',
  towards: 'from',
  phase: 'detaching',
  done: 'detached',
} as const;

export const attachVolume = operation('attachVolume', (context, input) => changeVolume(context, input, attaching));
export const detachVolume = operation('detachVolume', (context, input) => changeVolume(context, input, detaching));

type Change = typeof attaching | typeof detaching;
type Changed<Done extends string> = Context['where'] & { serverId: string; volumeId: string; powerCycled: boolean } & (
    { outcome: Done | `already-${Done}` } | Plan
  );

async function changeVolume<C extends Change>(
  context: Context,
  { serverId, volumeId, allowDowntime, dryRun }: Parsed<'attachVolume'>,
  { kind, verb, towards, phase, done }: C,
): Promise<Changed<C['done']>> {
  const title = `${verb} volume ${volumeId} ${towards} server ${serverId}`;
  context.about(title, { serverId, volumeId });
  const goal: VolumeAttached | VolumeDetached = { kind, serverId, volumeId };
  const { scope, canonicalId = serverId } = await context.validate({ goals: [goal], id: serverId });

  if (dryRun)
    return { ...(await planChange(context, goal, title, allowDowntime)), serverId, volumeId, powerCycled: false };

  const lockId = lockIdFor('lock', scope, canonicalId);
  return withLock(
    context,
    { lockId, intent: 'volume', looseEnd: { cloud: context.caller.cloud, goal } },
    async (lock) => {
      const expect = lock.serverDown ? ({ kind: 'step', name: verb, summary: capitalised(title) } as const) : undefined;
      const change = await reconcile(context, goal, { phase, allowDowntime, expect });
      const outcome: C['done'] | `already-${C['done']}` = change.wrote ? done : `already-${done}`;
      return { outcome, ...context.where, serverId, volumeId, powerCycled: change.wrote && lock.serverWasDown };
    },
  );
}

async function planChange(
  context: Context,
  goal: VolumeAttached | VolumeDetached,
  title: string,
  allowDowntime: boolean,
): Promise<ReturnType<typeof plan>> {
  context.progress.set({ phase: 'planning' });
  const found = await context.observe(goal);
  const needsStop = found.next.kind === 'step' && !!found.next.needsStop;
  if (needsStop && !allowDowntime) throw new Refusal('Conflict', DOWNTIME_NOT_ALLOWED);
  const cycles = needsStop && found.facts.power === 'on';
  return plan(context, found, [
    needsStop && { text: `Stop server ${goal.serverId}`, downtime: cycles },
    !isReached(found) && { text: capitalised(title) },
    cycles && { text: `Start server ${goal.serverId} again` },
  ]);
}
