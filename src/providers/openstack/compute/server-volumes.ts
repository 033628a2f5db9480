import { wildcardCovers } from '../../../model/effects';
import { listedVolumes } from '../../../model/goals';
import type { ServerGone } from '../../../model/stored/goal';
import type { AttachedVolume, Refuse, Wait } from '../../../model/stored/observation';
import type { Read } from '../../cloud';
import { type Apis, confirmedHoldersOf, holderBesides, holdersOf } from './holders';
import { refuseIfName } from './names';
import type { Mapping, Server } from './server';
import { isInTransition, isRoot, type Volume, waitForVolume } from './volume';
import { refuseToDelete, snapshotsInTheWay } from './volume-deletion';

/** What Cinder says of a volume, which it may have lost. */
export interface Details {
  volume?: Volume;
  holders: string[];
}

export function attachedVolume(server: Server, mapping: Mapping, details?: Details): AttachedVolume {
  const { volume, holders = [] } = details ?? {};
  const isRootDisk = (server.bootsFromVolume && server.volumes?.length === 1) || (volume && isRoot(server, volume));
  return {
    id: mapping.id,
    ...(details && (volume?.identity ?? { name: '', tags: [], zone: '' })),
    ...(isRootDisk && { rootDisk: 'volume' }),
    goesWithServer: mapping.deleteOnTermination === true,
    shared: holderBesides(holders, server.id) !== undefined,
  };
}

/** By ID, each volume that the goal would delete. The others cost no request. */
export async function readDoomedVolumes(
  apis: Apis,
  { deleteVolumes, keepVolumes }: ServerGone,
  mappings: Mapping[],
  read: Read,
): Promise<Map<string, Details>> {
  const toDelete = mappings.filter((each) => deleteVolumes === true || (each.deleteOnTermination && !keepVolumes));
  const ids = new Set([...toDelete.map(({ id }) => id), ...(Array.isArray(deleteVolumes) ? deleteVolumes : [])]);
  const entries = [...ids].map(async (id): Promise<[string, Details]> => {
    const volume = await apis.cinder.volume(id, read);
    const isElsewhere = read.sentSteps.length === 0 && !mappings.some((mapping) => mapping.id === id);
    const holders = volume ? await (isElsewhere ? confirmedHoldersOf : holdersOf)(apis, volume, read) : [];
    return [id, { volume, holders }];
  });
  return new Map(await Promise.all(entries));
}

/** Why a volume that `deleteVolumes` asks for could not be deleted after its server, or not yet. */
export async function obstacleAmong(
  doomed: Map<string, Details>,
  { cinder }: Apis,
  goal: ServerGone,
  read: Read,
): Promise<Refuse | Wait | undefined> {
  const { serverId } = goal;
  const asked = [...doomed].filter(
    ([id, { volume, holders }]) =>
      listedVolumes(goal).includes(id) ||
      wildcardCovers(goal, { ...volume?.identity, shared: !!holderBesides(holders, serverId) }),
  );
  const obstacles = await Promise.all(
    asked.map(async ([id, { volume, holders }]) => {
      if (!volume) return refuseIfName(cinder.service, 'volume', id, read);
      // A shelved server's volumes stay reserved until it goes.
      const isBusy = isInTransition(volume) && !['reserved', 'deleting'].includes(volume.status);
      return (
        refuseToDelete(volume, holders, serverId) ??
        (await snapshotsInTheWay(cinder, volume, read)) ??
        (isBusy ? waitForVolume(volume) : undefined)
      );
    }),
  );
  return obstacles.find((each) => each?.kind === 'refuse') ?? obstacles.find(Boolean);
}
