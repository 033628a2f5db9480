import type { Refusal } from '../core';
import { refuse } from './form';
import type { Machine } from './model';
import type { Site } from './site';

export interface BmcFault {
  status: 409 | 500 | 503;
  message: string;
  headers?: Record<string, string>;
}

export function refusalOf({ status, message, headers }: BmcFault): Refusal {
  return refuse(status, message, headers);
}

function noRoute({ hostname }: Machine): BmcFault {
  return { status: 503, message: `No rack controllers can access the BMC of node ${hostname}` };
}

export function isControllable({ powerType }: Machine): boolean {
  return powerType !== '' && powerType !== 'manual';
}

export function unreachable(site: Site, machine: Machine): BmcFault | undefined {
  if (!isControllable(machine)) return undefined;
  if (site.settings.rackDown) {
    const message = 'Unable to connect to rack controller rack01; no connections available.';
    return { status: 503, message, headers: { 'retry-after': '10' } };
  }
  return site.bmcOf(machine)?.reachable ? undefined : noRoute(machine);
}

/** Logs in with the details that MAAS has stored, and says what went wrong, if anything. */
export function logIn(site: Site, machine: Machine): BmcFault | undefined {
  const bmc = site.bmcOf(machine);
  const fault = unreachable(site, machine);
  if (fault || !bmc || !isControllable(machine)) return fault;
  const { power_user: username, power_pass: password } = machine.powerParameters;
  if (username === bmc.username && password === bmc.password) return undefined;
  bmc.failedLogins++;
  // MAAS learns which rack reaches a BMC from its first successful login.
  if (!machine.commissioned && machine.powerState === 'unknown') return noRoute(machine);
  return { status: 500, message: 'ExitError: exit status 1' };
}

/** One exchange with the BMC, which takes the time of the machine's `power` operation. */
export async function contact(site: Site, machine: Machine): Promise<BmcFault | undefined> {
  const failed = await new Promise<boolean>((resolve) => machine.behaviour.run('power', resolve));
  if (!failed) return logIn(site, machine);
  return { status: 500, message: machine.failureReason ?? 'Device busy while performing power action.' };
}

/** Powering on a machine that runs is a hard cycle. */
export function boot(site: Site, machine: Machine, cause: string): void {
  site.log(machine, 'INFO', site.bmcOf(machine)?.power === 'on' ? 'Power cycling' : 'Powering on');
  site.setPower(machine, 'off', cause);
  site.setPower(machine, 'on', cause);
}
