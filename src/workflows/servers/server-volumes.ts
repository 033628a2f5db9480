import type { VolumeFates } from '../../model/effects';
import type { AttachedVolume } from '../../model/stored/observation';
import type { Context } from '../engine/context';
import { EXEMPT, type WriteGate } from '../engine/gate';
import { AttemptsUsedUp, refusalOrRethrow } from '../engine/failures';
import { reconcile } from '../engine/reconcile';

export function idsOf(volumes: AttachedVolume[]): string[] {
  return volumes.map(({ id }) => id);
}

/** Deletes a terminated server's volumes, and reads back those that were to go with it. */
export async function deleteVolumesOf(
  context: Context,
  gate: WriteGate,
  serverId: string,
  fates: VolumeFates,
  softDeleted: boolean,
): Promise<{ keptVolumeIds: string[]; deletedVolumeIds: string[] }> {
  // A soft-deleted server can be restored, so what goes with it stays until the provider reclaims it.
  const keptVolumeIds = idsOf(fates.kept);
  const doomed = softDeleted ? fates.asked : [...fates.withServer, ...fates.asked];
  const deletedVolumeIds: string[] = [];
  for (const [index, volume] of doomed.entries()) {
    const left = idsOf(doomed.slice(index)).join(', ');
    context.report.leftBehind.set(
      'volumes',
      `the server is ${softDeleted ? 'soft-deleted' : 'gone'}, but not these volumes: ${left}`,
    );
    context.progress.concerns(volume.id);
    const deleted = await deleteVolume(context, gate, serverId, volume, softDeleted, fates.asked.includes(volume));
    (deleted ? deletedVolumeIds : keptVolumeIds).push(volume.id);
  }
  context.report.leftBehind.delete('volumes');
  if (!softDeleted) return { keptVolumeIds, deletedVolumeIds };
  // What goes with the purge is neither kept nor deleted yet. The observation's warning names it.
  const purged = idsOf(fates.asked.filter(({ goesWithServer }) => goesWithServer));
  return { keptVolumeIds: keptVolumeIds.filter((id) => !purged.includes(id)), deletedVolumeIds };
}

async function deleteVolume(
  context: Context,
  gate: WriteGate,
  serverId: string,
  { id: volumeId, rootDisk }: AttachedVolume,
  stillAttached: boolean,
  asked: boolean,
): Promise<boolean> {
  // A local root disk is part of the server, whose deletion has passed the gate.
  const options = { gate: rootDisk === 'local' ? EXEMPT : gate, phase: 'deleting-volumes' } as const;
  const mayStay = (error: unknown): false => {
    const refusal = refusalOrRethrow(error);
    if (refusal.type === 'Conflict' && !(refusal instanceof AttemptsUsedUp)) return false;
    throw refusal;
  };
  if (stillAttached) {
    // A root volume cannot leave a soft-deleted server; a volume that is already gone need not.
    const gone = !(await context.observe({ kind: 'volumeGone', serverId, volumeId }, gate)).facts.exists;
    if (gone) return true;
    if (!(await reconcile(context, { kind: 'volumeDetached', serverId, volumeId }, options).catch(mayStay)))
      return false;
  }
  const deletion = reconcile(context, { kind: 'volumeGone', serverId, volumeId }, options);
  // The provider itself keeps a delete-on-termination volume that another server has too.
  return !!(await (asked ? deletion : deletion.catch(mayStay)));
}
