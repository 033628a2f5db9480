import type { Behaviour, Core } from '../core';
import { Authenticator } from './auth';
import { Lifecycle } from './lifecycle';
import { SERVICE } from './model';
import type { Bmc, Machine, Operation, Rival, Settings, Status, User } from './model';
import { routes } from './routes';
import { Site, type MachineSpec } from './site';

export type { Bmc, Machine, MachineSpec, Rival, Status, User };

export interface MaasOptions extends Partial<Settings> {
  /** The administrator's key, which `env` gives to workers. */
  apiKey?: string;
}

const UNOWNED: Status[] = ['New', 'Ready', 'Broken', 'Missing', 'Retired', 'Failed commissioning', 'Failed testing'];
const UNCOMMISSIONED: Status[] = ['New', 'Commissioning', 'Failed commissioning'];
const POWERED_OFF: Status[] = [...UNOWNED, 'Allocated', 'Reserved'];

/** MAAS API 2.0. Machines, BMCs and `settings` are live objects: set their fields and `behaviour` directly. */
export class Maas {
  /** Ends in `/MAAS`. */
  url = '';
  readonly settings: Settings;
  readonly defaults: Behaviour<Operation>;
  readonly admin: User;
  /** Not an administrator. */
  readonly user: User;
  private readonly authenticator = new Authenticator();
  private readonly site: Site;
  private readonly lifecycle: Lifecycle;

  constructor(
    private readonly core: Core,
    { apiKey, ...settings }: MaasOptions,
  ) {
    this.settings = {
      eraseOnRelease: false,
      eraseMethod: { secure: true, quick: false },
      rackDown: false,
      version: '3.7.3',
      architectures: ['amd64/generic', 'arm64/generic'],
      series: ['noble', 'jammy', 'focal'],
      spellStatus: (name) => name,
      ...settings,
    };
    this.site = new Site(core, this.settings);
    this.lifecycle = new Lifecycle(this.site);
    this.defaults = this.site.defaults;
    this.admin = this.authenticator.addUser('admin', true, apiKey);
    this.user = this.addUser('user');
  }

  async start(): Promise<this> {
    const router = routes(this.site, this.lifecycle, this.authenticator);
    this.url = `${(await this.core.serve({ name: SERVICE, router, errorBody: (_status, message) => message })).url}/MAAS`;
    return this;
  }

  env(user = this.admin): Record<string, string> {
    return { MAAS_API_URL: this.url, MAAS_API_KEY: user.apiKey };
  }

  addUser(name: string, admin = false): User {
    return this.authenticator.addUser(name, admin);
  }

  /** Hardware that MAAS does not know yet. An address with no BMC behind it is unreachable. */
  addBmc(spec: Partial<Bmc> = {}): Bmc {
    const serial = this.site.bmcs.length + 1;
    const address = `10.30.${serial >> 8}.${serial & 255}`;
    const credentials = { username: 'operator', password: 'sandbox-bmc-password' };
    const bmc: Bmc = { address, ...credentials, reachable: true, power: 'off', failedLogins: 0, ...spec };
    this.site.bmcs.push(bmc);
    return bmc;
  }

  /** A Ready machine with a working IPMI BMC. In a status that has an owner, that is `admin` unless given. */
  addMachine({ bmc: bmcSpec, ...spec }: MachineSpec & { bmc?: Partial<Bmc> } = {}): Machine {
    const { status = 'Ready', agentName = '', owner = UNOWNED.includes(status) ? null : this.admin.name } = spec;
    const bmc = this.addBmc({ power: POWERED_OFF.includes(status) ? 'off' : 'on', ...bmcSpec });
    const commissioned = !UNCOMMISSIONED.includes(status);
    const defaults: MachineSpec = {
      status,
      commissioned,
      commissioningRun: commissioned ? 1 : null,
      commissioningResult: commissioned ? 'Passed' : 'Unknown',
      knownDisks: commissioned ? ['sda'] : [],
      distroSeries: POWERED_OFF.includes(status) || !commissioned ? '' : this.settings.series[0],
      powerType: 'ipmi',
      powerState: bmc.power,
      powerParameters: { power_address: bmc.address, power_user: bmc.username, power_pass: bmc.password },
    };
    const machine = this.site.add({ ...defaults, ...spec }, 'control');
    if (owner !== null) {
      this.site.logRequest(machine, 'User acquiring node', owner);
      this.site.beginTenancy(machine, owner, agentName, 'control');
    }
    return machine;
  }

  machine(id: string): Machine | undefined {
    return this.site.machines.get(id);
  }

  machines(): Machine[] {
    return [...this.site.machines.values()];
  }

  /** The hardware behind the address that MAAS has for the machine. */
  bmc(machineId: string): Bmc {
    const bmc = this.site.bmcOf(this.require(machineId));
    if (!bmc) throw new Error(`No BMC answers at the address of MAAS machine ${machineId}`);
    return bmc;
  }

  /** Puts a machine in a status and leaves it there, ending whatever it was doing. */
  setStatus(id: string, status: Status): void {
    const machine = this.require(id);
    if (UNOWNED.includes(status)) this.site.endTenancy(machine, 'control');
    if (status === 'Ready') this.lifecycle.becomeReady(machine, 'control');
    else this.site.setStatus(machine, status, 'control');
  }

  /** Somebody else releases the machine, if it is held, and takes it for a new tenancy. */
  reassign(id: string, rival: Rival = {}): void {
    this.require(id).rival = rival;
    this.site.setPower(this.require(id), 'off', 'control');
    this.setStatus(id, 'Ready');
  }

  private require(id: string): Machine {
    const machine = this.machine(id);
    if (!machine) throw new Error(`The sandbox has no MAAS machine ${id}`);
    return machine;
  }
}

export function startMaas(core: Core, options: MaasOptions = {}): Promise<Maas> {
  return new Maas(core, options).start();
}
