import { isIP } from 'node:net';
import type { Bmc } from '../../contract/hosts';
import { Refusal } from '../errors';
import type { Query } from '../http/url';
import type { MaasApi } from './api';
import type { ObservedMachine } from './observed';

const IPMI_PORT = '623';
const REDFISH_ROOT = /\/redfish\/v1(\/Systems\/([^/]+))?.*$/i;

interface Endpoint {
  power_address: string;
  node_id?: string;
}

/** How MAAS wants the BMC named. Throws a refusal for what MAAS cannot do. */
export function endpointOf(bmc: Bmc): Endpoint {
  if (bmc.verifyCa)
    throw new Refusal('Unsupported', "MAAS has no setting to check a BMC's certificate: leave out bmc.verifyCa.");
  if (bmc.driver === 'ipmi') return { power_address: ipmiHostOf(bmc.address) };
  if (bmc.driver !== 'redfish')
    throw new Refusal('InvalidInput', `bmc.driver must be "redfish" or "ipmi" on MAAS, not "${bmc.driver}".`);
  // MAAS appends the path of the system itself.
  const system = bmc.systemId?.split('/').findLast(Boolean) ?? REDFISH_ROOT.exec(bmc.address)?.[2];
  return { power_address: redfishHostOf(bmc.address), node_id: system };
}

/** MAAS assumes HTTPS, and fails on an address that says so. */
function redfishHostOf(address: string): string {
  if (/^(redfish\+)?http:\/\//i.test(address))
    throw new Refusal('Unsupported', 'MAAS reaches Redfish only over HTTPS: write bmc.address without "http://".');
  const host = bare(address.replace(REDFISH_ROOT, ''));
  if (/^[^/?#\s]+$/.test(host)) return host;
  throw new Refusal('InvalidInput', 'On MAAS, a Redfish bmc.address must be a host, with no path but /redfish/v1/….');
}

function bare(address: string): string {
  return address.replace(/^(https|redfish|redfish\+https):\/\//i, '').replace(/\/+$/, '');
}

function ipmiHostOf(address: string): string {
  if (isIP(address)) return address;
  const [, host, port = IPMI_PORT] = /^(?:ipmi:\/\/)?(\[[^\]]+\]|[^:/]+)(?::(\d+))?\/?$/i.exec(address) ?? [];
  if (!host) throw new Refusal('InvalidInput', 'bmc.address must be a host name or an IP address for IPMI.');
  if (port !== IPMI_PORT) throw new Refusal('Unsupported', `MAAS reaches IPMI only on port ${IPMI_PORT}, not ${port}.`);
  return host.replace(/^\[|\]$/g, '');
}

/** The fields of a create or an update. They hold the password. */
export async function powerFieldsOf(bmc: Bmc, api: MaasApi): Promise<Query> {
  const { username, password } = await api.secrets.bmc(bmc.credentialsSecret);
  const parameters = Object.entries({ ...endpointOf(bmc), power_user: username, power_pass: password });
  return {
    power_type: bmc.driver,
    ...Object.fromEntries(parameters.map(([key, value]) => [`power_parameters_${key}`, value])),
  };
}

export async function isBmcOutdated({ api, machine, read }: ObservedMachine, bmc: Bmc): Promise<boolean> {
  const { username, password } = await api.secrets.bmc(bmc.credentialsSecret);
  if (machine.power_type !== bmc.driver) return true;
  const wanted = endpointOf(bmc);
  const stored = await api.powerParameters(machine.id, read);
  return (
    bare(stored.power_address ?? '') !== wanted.power_address ||
    (wanted.node_id !== undefined && stored.node_id !== wanted.node_id) ||
    (stored.power_user ?? '') !== username ||
    (stored.power_pass ?? '') !== password
  );
}
