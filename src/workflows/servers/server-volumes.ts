import type { ServerGone } from '../../model/stored/goal';
import type { Observation } from '../../model/stored/observation';
import { reconcile } from '../engine/reconcile';
import { AttemptsUsedUp, refusalOrRethrow, throwIfRefused } from '../engine/failures';
import type { Context } from '../engine/context';

/** What becomes of each volume when its server is terminated. */
export interface VolumeFates {
  kept: string[];
  withServer: string[];
  asked: string[];
}

export function volumeFates({ facts }: Observation, deleteVolumes: ServerGone['deleteVolumes']): VolumeFates {
  const attached = facts.volumes ?? [];
  const listed = Array.isArray(deleteVolumes) ? deleteVolumes : [];
  // A listed ID may carry a zone that the server's own list leaves out.
  const isListed = (id: string): boolean => listed.some((given) => given === id || given.endsWith(`/${id}`));
  const elsewhere = listed.filter((given) => !attached.some(({ id }) => given === id || given.endsWith(`/${id}`)));
  const fates: VolumeFates = { kept: [], withServer: [], asked: [] };
  for (const { id, goesWithServer, shared } of attached) {
    if (isListed(id) || (deleteVolumes === true && !shared)) fates.asked.push(id);
    else fates[goesWithServer && !shared ? 'withServer' : 'kept'].push(id);
  }
  return { ...fates, asked: [...new Set([...fates.asked, ...elsewhere])] };
}

/** A listed volume that another server has is refused before anything is deleted. */
export async function checkListedVolumes(context: Context, { serverId, deleteVolumes }: ServerGone): Promise<void> {
  for (const volumeId of Array.isArray(deleteVolumes) ? deleteVolumes : []) {
    throwIfRefused(await context.observe({ kind: 'volumeGone', serverId, volumeId }));
  }
}

/** Deletes a terminated server's volumes, and reads back those that were to go with it. */
export async function deleteVolumesOf(
  context: Context,
  serverId: string,
  fates: VolumeFates,
  softDeleted: boolean,
): Promise<{ keptVolumeIds: string[]; deletedVolumeIds: string[] }> {
  // A soft-deleted server can be restored, so what goes with it stays until the provider reclaims it.
  const keptVolumeIds = softDeleted ? [...fates.kept, ...fates.withServer] : [...fates.kept];
  const doomed = softDeleted ? fates.asked : [...fates.withServer, ...fates.asked];
  const deletedVolumeIds: string[] = [];
  for (const [index, volumeId] of doomed.entries()) {
    const left = doomed.slice(index).join(', ');
    context.report.leftBehind.set(
      'volumes',
      `the server is ${softDeleted ? 'soft-deleted' : 'gone'}, but not these volumes: ${left}`,
    );
    context.progress.concerns(volumeId);
    const deleted = await deleteVolume(context, serverId, volumeId, softDeleted, fates.asked.includes(volumeId));
    (deleted ? deletedVolumeIds : keptVolumeIds).push(volumeId);
  }
  context.report.leftBehind.delete('volumes');
  return { keptVolumeIds, deletedVolumeIds };
}

async function deleteVolume(
  context: Context,
  serverId: string,
  volumeId: string,
  stillAttached: boolean,
  asked: boolean,
): Promise<boolean> {
  const options = { phase: 'deleting-volumes' } as const;
  const mayStay = (error: unknown): false => {
    const refusal = refusalOrRethrow(error);
    if (refusal.type === 'Conflict' && !(refusal instanceof AttemptsUsedUp)) return false;
    throw refusal;
  };
  if (stillAttached) {
    // A root volume cannot leave a soft-deleted server; a volume that is already gone need not.
    const gone = !(await context.observe({ kind: 'volumeGone', serverId, volumeId })).facts.exists;
    if (gone) return true;
    if (!(await reconcile(context, { kind: 'volumeDetached', serverId, volumeId }, options).catch(mayStay)))
      return false;
  }
  const deletion = reconcile(context, { kind: 'volumeGone', serverId, volumeId }, options);
  // The provider itself keeps a delete-on-termination volume that another server has too.
  return !!(await (asked ? deletion : deletion.catch(mayStay)));
}
