import { Refusal } from '../contract/failures';
import type { Parsed } from '../contract/inputs';
import type { VolumeAttached, VolumeDetached } from '../model/goal';
import { lockIdFor } from '../model/lock';
import { withLock } from './lock/with-lock';
import { converge } from './steps/converge';
import { operation } from './steps/operation';
import { isReached, type Plan, plan } from './steps/plan';
import { DOWNTIME_NOT_ALLOWED } from './steps/pursuit';
import type { Run } from './steps/run';
import { capitalised } from '../model/ui-text';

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

export const attachVolume = operation('attachVolume', (run, input) => changeVolume(run, input, attaching));
export const detachVolume = operation('detachVolume', (run, input) => changeVolume(run, input, detaching));

type Change = typeof attaching | typeof detaching;
type Changed<Done extends string> = Run['where'] & { serverId: string; volumeId: string; powerCycled: boolean } & (
    { outcome: Done | `already-${Done}` } | Plan
  );

async function changeVolume<C extends Change>(
  run: Run,
  { serverId, volumeId, allowDowntime, dryRun }: Parsed<'attachVolume'>,
  { kind, verb, towards, phase, done }: C,
): Promise<Changed<C['done']>> {
  const title = `${verb} volume ${volumeId} ${towards} server ${serverId}`;
  run.about(title, { serverId, volumeId });
  const goal: VolumeAttached | VolumeDetached = { kind, serverId, volumeId };
  const { scope, canonicalId = serverId } = await run.vet({ goals: [goal], id: serverId });

  if (dryRun) return { ...(await planChange(run, goal, title, allowDowntime)), serverId, volumeId, powerCycled: false };

  const lockId = lockIdFor('lock', scope, canonicalId);
  return withLock(run, { lockId, intent: 'volume', looseEnd: { cloud: run.caller.cloud, goal } }, async (lease) => {
    const expect = lease.serverDown ? ({ kind: 'step', name: verb, summary: capitalised(title) } as const) : undefined;
    const change = await converge(run, goal, { phase, allowDowntime, expect });
    const outcome: C['done'] | `already-${C['done']}` = change.wrote ? done : `already-${done}`;
    return { outcome, ...run.where, serverId, volumeId, powerCycled: change.wrote && lease.serverWasDown };
  });
}

async function planChange(
  run: Run,
  goal: VolumeAttached | VolumeDetached,
  title: string,
  allowDowntime: boolean,
): Promise<ReturnType<typeof plan>> {
  run.progress.set({ phase: 'planning' });
  const found = await run.look(goal);
  const needsStop = found.next.kind === 'step' && !!found.next.needsStop;
  if (needsStop && !allowDowntime) throw new Refusal('Conflict', DOWNTIME_NOT_ALLOWED);
  const cycles = needsStop && found.facts.power === 'on';
  return plan(run, found, [
    needsStop && { text: `Stop server ${goal.serverId}`, downtime: cycles },
    !isReached(found) && { text: capitalised(title) },
    cycles && { text: `Start server ${goal.serverId} again` },
  ]);
}
