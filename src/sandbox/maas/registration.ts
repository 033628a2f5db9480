import { json, Refusal, type Reply } from '../core';
import { refusalOf } from './bmc';
import { requireAdmin, requireUnlocked, type Call } from './call';
import { invalidFields, refuse, type Form } from './form';
import { namesOf } from './labels';
import type { CommissionOptions } from './lifecycle';
import type { Machine } from './model';
import { DOMAIN, machineView } from './views';

type Errors = Record<string, string[]>;
type Power = Pick<Machine, 'powerType' | 'powerParameters'>;

const PREFIX = 'power_parameters_';
const IPMI_DEFAULTS = {
  power_driver: 'LAN_2_0',
  power_boot_type: 'auto',
  cipher_suite_id: '3',
  privilege_level: 'OPERATOR',
  k_g: '',
  mac_address: '',
};
const CONFLICT_PAGE =
  '<!DOCTYPE html>\n<html><head><title>Error: Conflict Error</title></head><body><h2>Conflict error.</h2></body></html>';
const DRIVERS: Record<string, { required: Record<string, string>; optional: string[] }> = {
  '': { required: {}, optional: [] },
  manual: { required: {}, optional: [] },
  ipmi: {
    required: { power_address: 'IP address' },
    optional: [...Object.keys(IPMI_DEFAULTS), 'power_user', 'power_pass', 'workaround_flags', 'power_off_mode'],
  },
  redfish: {
    required: { power_address: 'Redfish address', power_user: 'Redfish user', power_pass: 'Redfish password' },
    optional: ['node_id'],
  },
};

function commissionOptions(form: Form): CommissionOptions {
  return {
    keepBmcCredentials: form.flag('skip_bmc_config'),
    keepDisks: form.flag('skip_storage'),
    test: form.get('testing_scripts') !== 'none',
  };
}

export async function createMachine(call: Call): Promise<Reply> {
  const { site, form, user } = call;
  const deployed = user.admin && form.flag('deployed');
  const errors: Errors = {};
  const power = readPower(form, errors);
  const lenient = power.powerType === 'ipmi' || (deployed && power.powerType === '');
  const architecture = readArchitecture(call, errors, lenient);
  // With IPMI and no architecture, MAAS expects to discover the interfaces, and drops those that it was given.
  const macs = power.powerType === 'ipmi' && architecture === '' ? [] : readMacs(call, errors, lenient);
  const hostname = readHostname(call, errors);
  if (Object.keys(errors).length > 0) throw invalidFields(errors);

  const [sharer] = bmcSharers(call, power);
  if (sharer) power.powerParameters.power_pass = sharer.powerParameters.power_pass ?? '';
  const place = user.admin && { description: form.get('description'), zone: form.get('zone'), pool: form.get('pool') };
  const machine = site.add({ ...power, ...place, architecture, macs, hostname }, 'create');
  call.request.resource = machine.id;
  if (deployed) {
    // Its scripts wait for someone to run them on the machine.
    Object.assign(machine, { commissioningRun: 1, commissioningResult: 'Pending' });
    site.beginTenancy(machine, user.name, '', 'create');
    site.setStatus(machine, 'Deployed', 'create');
  } else if (user.admin && form.flag('commission', true)) return commission(call, machine);
  return json(200, machineView(machine, site.settings));
}

/** Replies only when the BMC has answered, with a body that was built before. */
export async function commission({ site, lifecycle, user, form }: Call, machine: Machine): Promise<Reply> {
  const started = lifecycle.commission(machine, user.name, commissionOptions(form));
  const body = machineView(machine, site.settings);
  const fault = await started;
  if (fault) throw refusalOf(fault);
  return json(200, body);
}

export function updateMachine(call: Call, machine: Machine): Reply {
  requireAdmin(call);
  requireUnlocked(machine);
  const errors: Errors = {};
  const power = readPower(call.form, errors, machine);
  const hostname = readHostname(call, errors, machine) ?? machine.hostname;
  const architecture = readArchitecture(call, errors, true) || machine.architecture;
  const zone = call.form.get('zone') ?? machine.zone;
  if (!namesOf(call, 'zones').includes(zone))
    errors.zone = ['Select a valid choice. That choice is not one of the available choices.'];
  if (Object.keys(errors).length > 0) throw invalidFields(errors);

  for (const sharer of bmcSharers(call, power, machine)) {
    sharer.powerParameters.power_pass = power.powerParameters.power_pass ?? '';
  }
  Object.assign(machine, power, {
    hostname,
    architecture,
    zone,
    description: call.form.get('description') ?? machine.description,
  });
  return json(200, machineView(machine, call.site.settings));
}

function readPower(form: Form, errors: Errors, old?: Machine): Power {
  const powerType = form.get('power_type') ?? old?.powerType ?? '';
  const driver = DRIVERS[powerType];
  if (!driver) {
    errors.power_type = [`Select a valid choice. ${powerType} is not one of the available choices.`];
    return { powerType, powerParameters: {} };
  }
  const known = [...Object.keys(driver.required), ...driver.optional];
  const given = form.keys().flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
  const powerParameters: Record<string, string> = {
    ...(powerType === 'ipmi' && IPMI_DEFAULTS),
    ...Object.fromEntries(Object.entries(old?.powerParameters ?? {}).filter(([key]) => known.includes(key))),
    ...Object.fromEntries(given.map((key) => [key, form.get(PREFIX + key) ?? ''])),
  };
  const unknown = given.filter((key) => !known.includes(key));
  const missing = Object.entries(driver.required).filter(([key]) => !powerParameters[key]);
  if (unknown.length > 0) errors.power_parameters = [`Unknown parameter(s): ${unknown.join(', ')}.`];
  else if (missing.length > 0)
    errors.power_parameters = missing.map(([, label]) => `${label}: This field is required.`);
  else if (powerType === 'redfish' && form.get(`${PREFIX}power_address`)?.includes('/'))
    throw refuse(500, 'IPAddress() does not support netmasks or subnet prefixes! See documentation for details.');
  return { powerType, powerParameters };
}

function readArchitecture({ form, site }: Call, errors: Errors, optional: boolean): string {
  const given = form.get('architecture') ?? '';
  const architecture = given === '' || given.includes('/') ? given : `${given}/generic`;
  const { architectures } = site.settings;
  if (given === '' && !optional) errors.architecture = ['This field is required.'];
  if (given !== '' && !architectures.includes(architecture)) {
    const choices = architectures.map((each) => `'${each}'`).join(', ');
    errors.architecture = [`'${architecture}' is not a valid architecture.  It should be one of: ${choices}.`];
  }
  return architecture;
}

function readMacs({ form, site }: Call, errors: Errors, optional: boolean): string[] {
  const macs = form.all('mac_addresses').map((mac) => mac.toLowerCase().replaceAll('-', ':'));
  const problems = macs.flatMap((mac) => {
    if (!/^([0-9a-f]{2}:){5}[0-9a-f]{2}$/.test(mac)) return `'${mac}' is not a valid MAC address.`;
    const holder = [...site.machines.values()].find((machine) => machine.macs.includes(mac));
    return holder ? `MAC address ${mac} already in use on ${holder.hostname}.` : [];
  });
  if (macs.length === 0 && !optional) errors.mac_addresses = ['This field is required.'];
  if (problems.length > 0) {
    errors.mac_addresses =
      macs.length > 1 ? [`One or more MAC addresses is invalid. (${problems.join(' ')})`] : problems;
  }
  return macs;
}

function readHostname({ form, site }: Call, errors: Errors, self?: Machine): string | undefined {
  const given = form.get('hostname');
  if (!given) return undefined;
  const [hostname = '', ...domain] = given.split('.');
  if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/i.test(hostname)) {
    errors.hostname = [`Host label contains disallowed characters: '${hostname}'.`];
  } else if (domain.length > 0 && domain.join('.') !== DOMAIN) {
    errors.hostname = ['Nonexistant domain.'];
  } else if ([...site.machines.values()].some((machine) => machine !== self && machine.hostname === hostname)) {
    errors.hostname = ['Node with this Hostname already exists.'];
  }
  return hostname;
}

/** Passwords do not count: Redfish machines share the BMC's record, and IPMI ones collide on it. */
function bmcSharers({ site }: Call, { powerType, powerParameters }: Power, self?: Machine): Machine[] {
  const sharers = [...site.machines.values()].filter(
    (machine) =>
      machine !== self &&
      machine.powerType === powerType &&
      powerParameters.power_address !== undefined &&
      ['power_address', 'power_user'].every((key) => machine.powerParameters[key] === powerParameters[key]),
  );
  if (powerType === 'ipmi' && sharers.length > 0) {
    const headers = { 'content-type': 'text/html; charset=utf-8', 'retry-after': '5' };
    throw new Refusal({ status: 409, headers, body: CONFLICT_PAGE });
  }
  return sharers;
}
