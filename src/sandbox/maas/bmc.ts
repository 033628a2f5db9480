import type { Machine } from './model';
import type { Site } from './site';

export interface BmcFault {
  status: 500 | 503;
  message: string;
}

export function isControllable({ powerType }: Machine): boolean {
  return powerType !== '' && powerType !== 'manual';
}

export function unreachable(site: Site, machine: Machine): BmcFault | undefined {
  if (!isControllable(machine) || site.bmcOf(machine)?.reachable) return undefined;
  return { status: 503, message: `No rack controllers can access the BMC of node ${machine.hostname}` };
}

/** Logs in with the details that MAAS has stored, and says what went wrong, if anything. */
export function logIn(site: Site, machine: Machine): BmcFault | undefined {
  const bmc = site.bmcOf(machine);
  if (!bmc?.reachable || !isControllable(machine)) return unreachable(site, machine);
  const { power_user: username, power_pass: password } = machine.powerParameters;
  if (username === bmc.username && password === bmc.password) return undefined;
  bmc.failedLogins++;
  return { status: 500, message: 'Incorrect password.  Check BMC configuration and try again.' };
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
