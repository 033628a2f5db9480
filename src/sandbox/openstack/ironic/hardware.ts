import type { BehaviourSpec } from '../../core';
import type { NodeOperation } from './states';

export type Power = 'on' | 'off';

/** The truth about a physical server, which outlives Ironic's record of it. */
export interface Machine {
  power: Power;
  /** What comes of a request to shut down, unless it is obeyed: the system runs on, or the driver cannot ask. */
  shutdown?: 'ignored' | 'unsupported';
  disks: 'wiped' | 'used';
  /** What the disks boot. */
  image: string | undefined;
  userData: string | undefined;
  /** Finished deploys and erasures. */
  deploys: number;
  cleans: number;
  cpus: number;
  memoryMb: number;
  diskGb: number;
  macs: string[];
}

export interface BmcSpec {
  /** Left out, any is accepted. */
  username?: string;
  password?: string;
  reachable?: boolean;
}

export interface Bmc extends BmcSpec {
  reachable: boolean;
  failedLogins: number;
  /** By Redfish system ID. */
  readonly machines: Map<string, Machine>;
  /** For nodes that are created on this BMC later. */
  nodeBehaviour?: BehaviourSpec<NodeOperation>;
  nodeMachine?: Partial<Machine>;
}

export function newMachine(serial: number, spec: Partial<Machine> = {}): Machine {
  const mac = `52:54:00${serial.toString(16).padStart(6, '0').replace(/../g, ':$&')}`;
  const sizes = { cpus: 16, memoryMb: 65_536, diskGb: 480 };
  return {
    power: 'off',
    disks: 'wiped',
    image: undefined,
    userData: undefined,
    deploys: 0,
    cleans: 0,
    ...sizes,
    macs: [mac],
    ...spec,
  };
}

/** The part of a BMC's address that tells it from others, however it is spelled. */
export function bmcHost(address: string): string {
  return address
    .toLowerCase()
    .replace(/^\w+:\/\//, '')
    .replace(/[:/].*$/, '');
}

export function inventoryOf(machine: Machine): object {
  return {
    cpu: { count: machine.cpus, architecture: 'x86_64', model_name: 'Sandbox CPU' },
    memory: { physical_mb: machine.memoryMb },
    disks: [{ name: '/dev/sda', size: machine.diskGb * 2 ** 30, rotational: false }],
    interfaces: machine.macs.map((mac, index) => ({ name: `eth${index}`, mac_address: mac })),
    system_vendor: { manufacturer: 'Sandbox', product_name: 'S1', serial_number: machine.macs[0]?.replaceAll(':', '') },
  };
}
