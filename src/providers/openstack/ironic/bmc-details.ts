import { isIPv6 } from 'node:net';
import type { Bmc } from '../../../contract/hosts';
import { Refusal } from '../../errors';
import { type Node, textOf } from './node';

const IPMI_PORT = 623;
const REDFISH_SCHEME = /^(?:redfish(?:\+(https?))?|(https?)):\/\//i;
const SYSTEM_PATH = /^(.*?)\/redfish\/v1(\/Systems\/[^/]+)?$/i;

/** The `driver_info` keys that say where the BMC is. A key that the caller left open is undefined. */
export type BmcDetails = Record<string, string | number | boolean | undefined>;

/** Throws an `InvalidInput` refusal for an address that the driver cannot use. */
export function detailsOf(bmc: Bmc): BmcDetails {
  if (bmc.driver === 'redfish') return redfishDetails(bmc);
  if (bmc.driver === 'ipmi') return ipmiDetails(bmc);
  return { [`${bmc.driver}_address`]: bmc.address };
}

function redfishDetails({ address, systemId, verifyCa }: Bmc): BmcDetails {
  const scheme = REDFISH_SCHEME.exec(address);
  const rest = address.slice(scheme?.[0].length ?? 0);
  const href = `${scheme?.[1] ?? scheme?.[2] ?? 'https'}://${isIPv6(rest) ? `[${rest}]` : rest}`;
  if (rest.includes('://') || !URL.canParse(href)) {
    throw invalid('bmc.address must be a name, an IP address or an HTTP(S) URL for the redfish driver');
  }
  const url = new URL(href);
  // Ironic would take a pasted system's path for the service root.
  const path = url.pathname.replace(/\/$/, '');
  const [, prefix, system] = SYSTEM_PATH.exec(path) ?? [];
  const root = prefix === undefined ? path : prefix && `${prefix}/redfish/v1`;
  const pasted = system && path;
  const given =
    systemId && (systemId.includes('/') ? `/${systemId.replace(/^\/|\/$/g, '')}` : `/redfish/v1/Systems/${systemId}`);
  if (pasted && given && pasted !== given) throw invalid('bmc.address and bmc.systemId name different systems');
  return { redfish_address: url.origin + root, redfish_system_id: given ?? pasted, redfish_verify_ca: verifyCa };
}

function ipmiDetails({ address }: Bmc): BmcDetails {
  const rest = address.replace(/^ipmi:\/\//i, '').replace(/\/$/, '');
  if (isIPv6(rest)) return { ipmi_address: rest, ipmi_port: undefined };
  const [, v6, name, digits] = /^(?:\[([\da-f:.]+)\]|(\w[\w.-]*))(?::(\d{1,5}))?$/i.exec(rest) ?? [];
  const port = digits === undefined ? undefined : Number(digits);
  if (!(v6 ?? name) || port === 0 || (port ?? 0) > 65535) {
    throw invalid('bmc.address must be a name or an IP address, with an optional port, for the ipmi driver');
  }
  return { ipmi_address: v6 ?? name, ipmi_port: port };
}

export function invalid(message: string): Refusal {
  return new Refusal('InvalidInput', `${message}.`);
}

/** Whether the node points at another BMC altogether. Addresses are compared in one spelling. */
export function isReplaced(node: Node, bmc: Bmc): boolean {
  const { driver } = bmc;
  const address = textOf(node.driver_info[`${driver}_address`]);
  if (node.driver !== driver || !address) return true;
  const wanted = detailsOf(bmc);
  const port = (details: Record<string, unknown>): number => Number(details.ipmi_port ?? IPMI_PORT);
  if (driver === 'ipmi') return address !== wanted.ipmi_address || port(node.driver_info) !== port(wanted);
  if (driver !== 'redfish') return address !== bmc.address;
  const found = (address.includes('://') ? address : `https://${address}`).replace(/(\/redfish\/v1)?\/?$/, '');
  return found !== String(wanted.redfish_address).replace(/\/redfish\/v1$/, '');
}

/** What the caller left open is an operator's to set, for as long as the BMC is the same. */
export function detailsDiffer(node: Node, bmc: Bmc): boolean {
  if (isReplaced(node, bmc)) return true;
  const { redfish_system_id: system, redfish_verify_ca: verify } = detailsOf(bmc);
  if (system !== undefined && textOf(node.driver_info.redfish_system_id)?.replace(/\/$/, '') !== system) return true;
  return verify !== undefined && verify !== verifiesCa(node);
}

/** The key holds a boolean, its spelling as text, or the path of a CA bundle. */
export function verifiesCa({ driver_info: { redfish_verify_ca: value } }: Node): boolean {
  return value !== false && !/^(false|f|no|n|off|0)$/i.test(textOf(value) ?? '');
}
