import type { Bmc } from '../../../../contract/hosts';
import { isUuid } from '../../../../contract/ids';
import { oneLine } from '../../../../contract/text';
import type { HostObserved, HostRecorded, HostRegistered } from '../../../../model/stored/goal';
import type { Refuse } from '../../../../model/stored/observation';
import type { Call, LiveNext, LiveObservation, Read } from '../../../cloud';
import { unlessRefused } from '../../../errors';
import { noEffects, reached, refuse, step } from '../../../next';
import type { IronicApi } from '../api';
import { awaitsVerification, type BmcRecords, type BmcStatus, markVerified } from '../bmc-records';
import { cpuArchOf } from '../hardware';
import { type Decision, Host, missing } from '../host';
import { IMAGE_NOTE, imageFrom } from '../image';
import { labelling } from '../labels';
import { maintenanceRefusal } from '../maintenance';
import { nameOf } from '../node';
import { change, type Operation } from '../patch';
import { isOccupied, isSettled } from '../states';
import { TENANCY_NOTE } from '../tenancy';

const ADOPTABLE = ['manageable', 'adopt failed'];
const RECONFIGURABLE = ['enroll', 'manageable', 'available'];

export async function observed(host: Host, goal: HostObserved, bmcs: BmcRecords): Promise<Decision> {
  if (!goal.host || host.node.redacted.includes('driver_info')) return { next: reached };
  // A secret that is being replaced may be unreadable for a moment, which must not end the watch on its host.
  const status = await unlessRefused(bmcs.status(host.node, goal.host.bmc));
  return { next: reached, facts: status && { bmcOutdated: status === 'outdated' } };
}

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
async function macConflict(api: IronicApi, mac: string, name: string, call: Call): Promise<Refuse | undefined> {
  const ownerId = await api.ownerOf(mac, call);
  const owner = ownerId ? await api.node(ownerId, call) : undefined;
  // A concurrent registration of the same host may have created it since it was read.
  if (!owner || owner.name === name) return undefined;
  return refuse('Conflict', `Host ${name} cannot boot from ${mac}, which belongs to host ${nameOf(owner)}.`);
}

export async function registered(host: Host, goal: HostRegistered, bmcs: BmcRecords): Promise<Decision> {
  const { bmc, adopt, resourceClass } = goal.host;
  if (host.node.redacted.includes('driver_info')) {
    const message = `Ironic does not show this account the BMC details of host ${host.name}; its owner can register it.`;
    return { next: refuse('Unauthorized', message) };
  }
  const status = await bmcs.status(host.node, bmc);
  const next =
    maintenanceRefusal(host.node) ??
    driverConflict(host, bmc) ??
    resourceClassConflict(host, resourceClass) ??
    (await bootInterface(host, goal)) ??
    resourceClassUpdate(host, resourceClass) ??
    labelUpdate(host, goal) ??
    (await bmcUpdate(host, bmc, status, bmcs)) ??
    verification(host) ??
    (adopt ? adoption(host, goal) : undefined) ??
    reached;
  return {
    // Ironic refuses updates during a transition.
    next: next.kind === 'step' && !isSettled(host.state) ? host.waitOut({ abortable: true }) : next,
    failure: host.failureIn(adopt ? ['enroll', 'adopt failed'] : ['enroll']),
    facts: { bmcOutdated: status === 'outdated' },
  };
}

/** Now, or perhaps once the work under way has ended. */
function mayBeReconfigured(state: string): boolean {
  return RECONFIGURABLE.includes(state) || (!isSettled(state) && !isOccupied(state));
}

function driverConflict({ node, state, name }: Host, { driver }: Bmc): LiveNext | undefined {
  if (node.driver === driver || node.maintenance || mayBeReconfigured(state)) return undefined;
  return refuse(
    'Conflict',
    `Ironic cannot change the driver of host ${name} from ${node.driver} to ${driver} while it is "${state}".`,
  );
}

/** A first class can be set in any state. Maintenance does not allow a change, as it does for the driver. */
function resourceClassConflict({ node, state, name }: Host, wanted: string | undefined): LiveNext | undefined {
  const current = node.resource_class;
  if (!wanted || !current || current === wanted || mayBeReconfigured(state)) return undefined;
  return refuse(
    'Conflict',
    `Ironic cannot change the resource class of host ${name} from ${oneLine(current, 80)} to ${wanted} while it is "${state}".`,
  );
}

function resourceClassUpdate({ node, name, steps }: Host, wanted: string | undefined): LiveNext | undefined {
  if (!wanted || node.resource_class === wanted) return undefined;
  return steps.patch('update-resource-class', `Set the resource class of host ${name} to ${wanted}`, [
    { op: 'add', path: '/resource_class', value: wanted },
  ]);
}

function labelUpdate({ node, name, steps }: Host, goal: HostRegistered): LiveNext | undefined {
  const operations = labelling(node, goal.host);
  return operations[0] && steps.patch('label', `Set the tags and zone of host ${name}`, operations);
}

async function bootInterface(host: Host, { host: { bootMac, name } }: HostRegistered): Promise<LiveNext | undefined> {
  if (!bootMac) return undefined;
  const macs = await host.api.macsOf(host.node, host.read);
  if (macs.includes(bootMac)) return undefined;
  if (macs.length > 0) {
    return refuse(
      'Conflict',
      `Host ${host.name} is registered with ${macs.slice(0, 8).join(', ')}, not with ${bootMac}.`,
    );
  }
  return (await macConflict(host.api, bootMac, name, host.read)) ?? host.steps.createPort(bootMac);
}

async function bmcUpdate(host: Host, bmc: Bmc, status: BmcStatus, bmcs: BmcRecords): Promise<LiveNext | undefined> {
  if (status === 'current') return undefined;
  const operations = await bmcs.update(host.node, bmc);
  return status === 'outdated'
    ? host.steps.patch('update-bmc', `Update the BMC details of host ${host.name}`, operations)
    : host.steps.patch('confirm-bmc', `Store the BMC credentials of host ${host.name}`, operations);
}

function verification(host: Host): LiveNext | undefined {
  if (host.state === 'enroll') return host.steps.transition('verify');
  if (host.state === 'verifying') return host.waitOut({ abortable: false });
  return awaitsVerification(host.node) ? host.steps.probeBmc(markVerified(host.node)) : undefined;
}

/** A host in any other state is either provisioned already, or known to run nothing. */
function adoption(host: Host, goal: HostRegistered): LiveNext | undefined {
  if (host.state === 'adopting') return host.waitOut({ abortable: false });
  if (!ADOPTABLE.includes(host.state)) return undefined;
  const operations = restoration(host, goal.restore ?? {});
  if (operations.length === 0) return host.steps.transition('adopt');
  return host.steps.patch('restore-tenancy', `Record what host ${host.name} runs`, operations);
}

function restoration({ node, facts }: Host, { tenancy, image }: NonNullable<HostRegistered['restore']>): Operation[] {
  const operations: Operation[] = [];
  if (tenancy && !facts.tenancy) {
    if (isUuid(tenancy)) operations.push({ op: 'add', path: '/instance_uuid', value: tenancy });
    else operations.push(...change(node, 'instance_info', { [TENANCY_NOTE]: tenancy }));
  }
  if (image && !facts.image)
    operations.push(...change(node, 'instance_info', { [IMAGE_NOTE]: imageFrom(image, undefined) }));
  return operations;
}
