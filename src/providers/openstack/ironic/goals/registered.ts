import { isUuid } from '../../../../contract/ids';
import type { Bmc } from '../../../../contract/inputs';
import type { HostRegistered } from '../../../../model/stored/goal';
import { reached, refuse } from '../../../next';
import { awaitsVerification, markVerified, type BmcRecords, type BmcStanding } from '../bmc-records';
import type { Host, Move, Verdict } from '../host';
import { IMAGE_NOTE, imageFrom } from '../image';
import { operatorsHold } from '../maintenance';
import { change, type Operation } from '../patch';
import { isOccupied, isSettled } from '../states';
import { TENANCY_NOTE } from '../tenancy';
import { macConflict } from './recorded';

const ADOPTABLE = ['manageable', 'adopt failed'];
const DRIVER_CAN_CHANGE = ['enroll', 'manageable', 'available'];

export async function registered(host: Host, goal: HostRegistered, bmcs: BmcRecords): Promise<Verdict> {
  const { bmc, adopt } = goal.host;
  const standing = await bmcs.standing(host.node, bmc);
  const next =
    operatorsHold(host.node) ??
    driverConflict(host, bmc) ??
    (await bootInterface(host, goal)) ??
    (await bmcUpdate(host, bmc, standing, bmcs)) ??
    verification(host) ??
    (adopt ? adoption(host, goal) : undefined) ??
    reached;
  return {
    // Ironic refuses updates during a transition.
    next: next.kind === 'step' && !isSettled(host.state) ? host.waitOut({ abortable: true }) : next,
    failure: host.failureIn(adopt ? ['enroll', 'adopt failed'] : ['enroll']),
    facts: { bmcOutdated: standing === 'outdated' },
  };
}

function driverConflict({ node, state, name }: Host, { driver }: Bmc): Move | undefined {
  if (node.driver === driver || node.maintenance || DRIVER_CAN_CHANGE.includes(state)) return undefined;
  if (!isSettled(state) && !isOccupied(state)) return undefined;
  return refuse(
    'Conflict',
    `Ironic cannot change the driver of host ${name} from ${node.driver} to ${driver} while it is "${state}".`,
  );
}

async function bootInterface(host: Host, { host: { bootMac, name } }: HostRegistered): Promise<Move | undefined> {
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

async function bmcUpdate(host: Host, bmc: Bmc, standing: BmcStanding, bmcs: BmcRecords): Promise<Move | undefined> {
  if (standing === 'current') return undefined;
  const operations = await bmcs.update(host.node, bmc);
  return standing === 'outdated'
    ? host.steps.patch('update-bmc', `Update the BMC details of host ${host.name}`, operations)
    : host.steps.patch('confirm-bmc', `Store the BMC credentials of host ${host.name}`, operations);
}

function verification(host: Host): Move | undefined {
  if (host.state === 'enroll') return host.steps.transition('verify');
  if (host.state === 'verifying') return host.waitOut({ abortable: false });
  return awaitsVerification(host.node) ? host.steps.probeBmc(markVerified(host.node)) : undefined;
}

/** A host in any other state is either provisioned already, or known to run nothing. */
function adoption(host: Host, goal: HostRegistered): Move | undefined {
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
