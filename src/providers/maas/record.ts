import type { Bmc } from '../../contract/hosts';
import type { HostRecorded } from '../../model/stored/goal';
import type { LiveNext, LiveObservation, Read } from '../cloud';
import type { Reply } from '../http/reply';
import { noEffects, reached, refuse, step } from '../next';
import type { MaasApi } from './api';
import { powerFieldsOf } from './bmc';
import { inputErrorOf, reasonOf } from './errors';
import { macAddressesOf, type Machine } from './machine';
import { ObservedMachine } from './observed';
import { unlessAdmin, unlessImageExists } from './preconditions';

export async function hostRecorded(api: MaasApi, goal: HostRecorded, read: Read): Promise<LiveObservation> {
  const { name, bootMac } = goal.host;
  // Anyone may create a record, but not adopt one, nor read or change its BMC details.
  const refusal = read.sentSteps.length === 0 && (await unlessAdmin(api, 'register a machine', read));
  if (refusal) return absent(refusal);
  // A host name is unique across domains, and MAAS filters on it alone.
  const [hostname = name] = name.split('.');
  const isNamed = (machine: Machine): boolean => sameName(machine.hostname, hostname);
  const named = (await api.machines({ hostname }, read)).find(isNamed);
  // The search by MAC may be the first to show a record that was made a moment ago.
  const holder = named ?? (bootMac === undefined ? undefined : await holderOf(api, bootMac, read));
  if (!holder) return absent(await creation(api, goal, read));
  const observed = new ObservedMachine(api, holder, read);
  if (isNamed(holder)) {
    if (name === hostname || sameName(holder.fqdn, name)) return observed.observation(reached);
    return absent(refuse('Conflict', `The host name ${hostname} is taken by machine ${holder.id}, in another domain.`));
  }
  if (!holder.description?.includes(goal.marker)) {
    return absent(refuse('Conflict', `The MAC address ${bootMac} already belongs to machine ${observed.label}.`));
  }
  const rename = step('rename', `Name machine ${holder.id} ${name}`, noEffects, (call) =>
    api.update(holder.id, { hostname: name }, call, recordErrorOf),
  );
  return observed.observation(holder.locked ? observed.refuseLocked() : rename);
}

export async function holderOf(api: MaasApi, mac: string, read: Read): Promise<Machine | undefined> {
  return (await api.machines({ mac_address: mac }, read)).find((machine) => macAddressesOf(machine).includes(mac));
}

async function creation(api: MaasApi, { host, marker }: HostRecorded, read: Read): Promise<LiveNext> {
  if (host.bootMac === undefined && host.bmc.driver !== 'ipmi') {
    return refuse('InvalidInput', `MAAS needs a bootMac to register ${host.name} with a ${host.bmc.driver} BMC.`);
  }
  const refusal = await unlessImageExists(api, { architecture: host.architecture }, read);
  if (refusal) return refusal;
  const fields = {
    hostname: host.name,
    architecture: host.architecture,
    mac_addresses: host.bootMac,
    description: `Registered by Rackhand (${marker})`,
    // Otherwise MAAS boots the machine at once.
    commission: false,
    deployed: host.adopt || undefined,
    ...(await powerFieldsOf(host.bmc, api)),
  };
  const summary = host.adopt
    ? `Record machine ${host.name} as deployed, leaving it untouched`
    : `Create the record of machine ${host.name}`;
  return step(host.adopt ? 'adopt' : 'create', summary, noEffects, (call) =>
    api.create(fields, call, (reply) => bmcRecordErrorOf(reply, host.bmc)),
  );
}

function absent(next: LiveNext): LiveObservation {
  return { state: 'unregistered', stamp: '', facts: { exists: false }, next };
}

function sameName(one: string | null | undefined, other: string): boolean {
  return one?.toLowerCase() === other.toLowerCase();
}

/** For a write that holds BMC details. MAAS words two lasting faults in them as if a retry would help. */
export function bmcRecordErrorOf(reply: Reply, { driver, address }: Bmc): Error {
  if (reply.status === 409 && driver === 'ipmi' && /Conflict error/i.test(reply.text))
    return reply.refusal(
      'Conflict',
      `another machine has the IPMI address ${address}: correct bmc.address, or remove that machine`,
    );
  if (reply.status === 500 && /IPAddress\(\)|valid IP address/i.test(reasonOf(reply) ?? ''))
    return reply.refusal(
      'InvalidInput',
      `it cannot read the BMC address ${address}: give bmc.address as host or host:port`,
    );
  return recordErrorOf(reply);
}

function recordErrorOf(reply: Reply): Error {
  const reason = reasonOf(reply);
  const taken = reply.status === 400 && /already (in use|exists)/i.test(reason ?? '');
  return taken ? reply.refusal('Conflict', reason) : inputErrorOf(reply);
}
