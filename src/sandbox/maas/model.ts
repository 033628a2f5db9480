import type { Behaviour, Cancel } from '../core';

export const SERVICE = 'maas';
export const API = '/MAAS/api/2.0';

/** In the order of their codes, spelt as MAAS spells them. */
export const STATUSES = [
  'New',
  'Commissioning',
  'Failed commissioning',
  'Missing',
  'Ready',
  'Reserved',
  'Deployed',
  'Retired',
  'Broken',
  'Deploying',
  'Allocated',
  'Failed deployment',
  'Releasing',
  'Releasing failed',
  'Disk erasing',
  'Failed disk erasing',
  'Rescue mode',
  'Entering rescue mode',
  'Failed to enter rescue mode',
  'Exiting rescue mode',
  'Failed to exit rescue mode',
  'Testing',
  'Failed testing',
] as const;
export type Status = (typeof STATUSES)[number];

/** `power` is one exchange with the BMC, which power calls wait for. */
export type Operation = 'commission' | 'test' | 'deploy' | 'erase' | 'release' | 'power';

export interface User {
  readonly name: string;
  readonly admin: boolean;
  /** `consumer_key:token_key:token_secret`. */
  apiKey: string;
}

/** The hardware itself, whatever MAAS believes about it. */
export interface Bmc {
  address: string;
  /** For one of several Redfish systems behind one address. */
  nodeId?: string;
  username: string;
  password: string;
  reachable: boolean;
  power: 'on' | 'off';
  /** The system runs on when it is asked to shut down. */
  ignoresShutdown?: boolean;
  failedLogins: number;
}

/** Somebody who takes a machine once, when it next becomes Ready. */
export interface Rival {
  /** `rival` by default. Give our own user's name for a rival with the same key. */
  user?: string;
  agentName?: string;
  /** Deploys it too, instead of leaving it Allocated. */
  deploy?: boolean;
  /** Without this, no read ever sees Ready. */
  afterMs?: number;
}

export interface EraseMethod {
  secure: boolean;
  quick: boolean;
}

export interface Machine {
  readonly id: string;
  readonly serial: number;
  hostname: string;
  description: string;
  architecture: string;
  macs: string[];
  zone: string;
  pool: string;
  tags: string[];
  cpuCount: number;
  memoryMib: number;
  /** The disks that are fitted. */
  disks: string[];
  /** The disks that the last commissioning to look for them found. */
  knownDisks: string[];
  status: Status;
  /** Shown in place of the true status until that next changes, as a newer MAAS might. */
  unknownStatus?: { code: number; name: string };
  owner: string | null;
  agentName: string;
  /** The sandbox's own name for one occupation, from allocation to the end of its release. No reply has it. */
  tenancy: string | null;
  annotations: Record<string, string>;
  locked: boolean;
  /** Whether hardware facts are known. */
  commissioned: boolean;
  commissioningRun: number | null;
  /** Unless it is Passed, a release ends in New. */
  commissioningResult: 'Unknown' | 'Pending' | 'Passed' | 'Failed' | 'Aborted';
  distroSeries: string;
  /** Decoded. */
  userData: string | null;
  powerType: string;
  powerParameters: Record<string, string>;
  /** MAAS's stored value. The truth is the BMC's `power`. */
  powerState: 'on' | 'off' | 'unknown' | 'error';
  errorDescription: string;
  /** The reason that MAAS gives when an operation is made to fail. */
  failureReason?: string;
  /** Where a failed deployment ends. */
  failedDeployEndsIn: 'Failed deployment' | 'Allocated' | 'Ready' | 'Broken';
  /** Like a VM made on allocation, it is deleted when its release ends. */
  vanishesOnRelease: boolean;
  rival?: Rival;
  /** How often its disks were wiped. */
  erasures: number;
  /** How the latest erasure was to be done. */
  eraseMethod?: EraseMethod;
  readonly events: MachineEvent[];
  readonly behaviour: Behaviour<Operation>;
  cancelTransition?: Cancel;
}

export const LEVELS = ['DEBUG', 'INFO', 'WARNING', 'ERROR', 'CRITICAL'] as const;

export interface MachineEvent {
  id: number;
  level: (typeof LEVELS)[number];
  type: string;
  description: string;
  username: string;
  at: number;
}

export interface Settings {
  /** `enable_disk_erasing_on_release`. */
  eraseOnRelease: boolean;
  /** `disk_erase_with_secure_erase` and `disk_erase_with_quick_erase`. */
  eraseMethod: EraseMethod;
  /** The region has lost its rack controller, and so every BMC. */
  rackDown: boolean;
  version: string;
  architectures: string[];
  /** Of Ubuntu. There is an image of each for every architecture. */
  series: string[];
  /** Respells every `status_name`, as in `(name) => name.toUpperCase()`. */
  spellStatus: (name: string) => string;
}
