import type { HostRecorded } from '../../../../model/stored/goal';
import type { Refuse } from '../../../../model/stored/observation';
import type { LiveObservation, Call, Read } from '../../../cloud';
import { reached, refuse, noEffects, step } from '../../../next';
import type { IronicApi } from '../api';
import type { BmcRecords } from '../bmc-records';
import { cpuArchOf } from '../hardware';
import { Host, missing } from '../host';
import { nameOf } from '../node';

export async function planRecorded(
  api: IronicApi,
  bmcs: BmcRecords,
  goal: HostRecorded,
  read: Read,
): Promise<LiveObservation> {
  const { name, bmc, bootMac, architecture, resourceClass } = goal.host;
  const node = await api.node(name, read);
  if (node) return new Host(api, node, read).observation({ next: reached });

  const fields = await bmcs.fields(bmc);
  const properties = { cpu_arch: cpuArchOf(architecture) };
  const json = { uuid: goal.marker, name, ...fields, properties, resource_class: resourceClass };
  const create = step('create', `Create a record for host ${name}`, noEffects, (call) =>
    api.write({ method: 'POST', path: ['nodes'], json }, call),
  );
  const conflict = bootMac ? await macConflict(api, bootMac, name, read) : undefined;
  return missing(api, read, conflict ?? create);
}

/** The refusal for a boot interface that belongs to a node other than the one called `name`. */
export async function macConflict(api: IronicApi, mac: string, name: string, call: Call): Promise<Refuse | undefined> {
  const ownerId = await api.ownerOf(mac, call);
  const owner = ownerId ? await api.node(ownerId, call) : undefined;
  // A concurrent registration of the same host may have created it since it was read.
  if (!owner || owner.name === name) return undefined;
  return refuse('Conflict', `Host ${name} cannot boot from ${mac}, which belongs to host ${nameOf(owner)}.`);
}
