import { Behaviour, type BehaviourSpec, type Core } from '../core';
import { SERVICE } from './model';
import type { Bmc, Machine, MachineEvent, Operation, Settings, Status } from './model';

type Internal = 'serial' | 'tenancy' | 'events' | 'behaviour' | 'cancelTransition';

export interface MachineSpec extends Partial<Omit<Machine, Internal>>, BehaviourSpec<Operation> {}

/** Holds the machines and their hardware, and journals every change to them. It applies no rule of the API. */
export class Site {
  readonly machines = new Map<string, Machine>();
  readonly tags = new Set<string>();
  readonly zones = new Set(['default']);
  readonly bmcs: Bmc[] = [];
  readonly defaults: Behaviour<Operation>;
  private serial = 0;
  private tenancies = 0;
  private eventId = 0;

  constructor(
    readonly core: Core,
    readonly settings: Settings,
  ) {
    this.defaults = new Behaviour(core);
  }

  add({ delay, fail, ...spec }: MachineSpec, cause: string): Machine {
    const serial = ++this.serial;
    const id = spec.id ?? `m${serial.toString(36).padStart(5, '0')}`;
    const machine: Machine = {
      id,
      serial,
      hostname: `machine-${serial}`,
      description: '',
      architecture: 'amd64/generic',
      macs: [
        `52:54:00:${serial
          .toString(16)
          .padStart(6, '0')
          .replace(/(..)(?=.)/g, '$1:')}`,
      ],
      zone: 'default',
      pool: 'default',
      tags: [],
      cpuCount: 8,
      memoryMib: 16384,
      disks: ['sda'],
      knownDisks: [],
      status: 'New',
      owner: null,
      agentName: '',
      tenancy: null,
      annotations: {},
      locked: false,
      commissioned: false,
      commissioningRun: null,
      commissioningResult: 'Unknown',
      distroSeries: '',
      userData: null,
      powerType: '',
      powerParameters: {},
      powerState: 'unknown',
      errorDescription: '',
      failedDeployEndsIn: 'Failed deployment',
      vanishesOnRelease: false,
      erasures: 0,
      events: [],
      behaviour: this.defaults.forResource(id, { delay, fail }),
    };
    Object.assign(machine, Object.fromEntries(Object.entries(spec).filter(([, value]) => value !== undefined)));
    this.machines.set(id, machine);
    this.record(machine, 'state', null, machine.status, cause);
    return machine;
  }

  remove(machine: Machine, cause: string): void {
    machine.cancelTransition?.();
    this.machines.delete(machine.id);
    this.record(machine, 'state', machine.status, null, cause);
  }

  /** Also ends whatever the machine was doing. */
  setStatus(machine: Machine, status: Status, cause: string): void {
    machine.cancelTransition?.();
    const change = `From '${machine.status}' to '${status}'${status === 'Allocated' ? ` (to ${machine.owner})` : ''}`;
    if (status !== machine.status) this.log(machine, 'DEBUG', 'Node changed status', change);
    this.record(machine, 'state', machine.status, status, cause);
    machine.status = status;
    machine.unknownStatus = undefined;
  }

  beginTenancy(machine: Machine, owner: string, agentName: string, cause: string): void {
    const tenancy = `${owner}/${++this.tenancies}`;
    this.record(machine, 'tenancy', machine.tenancy, tenancy, cause);
    Object.assign(machine, { owner, agentName, tenancy });
  }

  endTenancy(machine: Machine, cause: string): void {
    this.record(machine, 'tenancy', machine.tenancy, null, cause);
    Object.assign(machine, {
      owner: null,
      agentName: '',
      tenancy: null,
      annotations: {},
      distroSeries: '',
      userData: null,
    });
  }

  log(machine: Machine, level: MachineEvent['level'], type: string, description = '', username = 'unknown'): void {
    machine.events.push({ id: ++this.eventId, level, type, description, username, at: Date.now() });
  }

  /** MAAS logs what users ask for below the default level of a query. */
  logRequest(machine: Machine, type: string, username: string, comment?: string): void {
    this.log(machine, 'DEBUG', type, comment ? `(${username}) - ${comment}` : `(${username})`, username);
  }

  /** The hardware at the address that MAAS has for the machine. */
  bmcOf({ powerParameters: { power_address: address = '', node_id: nodeId } }: Machine): Bmc | undefined {
    const bare = (given: string): string => given.replace(/^https?:\/\/|\/$/g, '');
    return this.bmcs.find(
      (bmc) => bare(bmc.address) === bare(address) && (!nodeId || (bmc.nodeId ?? nodeId) === nodeId),
    );
  }

  setPower(machine: Machine, power: 'on' | 'off', cause: string): void {
    const bmc = this.bmcOf(machine);
    if (!bmc) return;
    this.record(machine, 'power', bmc.power, power, cause);
    machine.powerState = bmc.power = power;
  }

  record(machine: Machine, field: string, from: string | null, to: string | null, cause: string): void {
    this.core.journal.recordChange({ service: SERVICE, resource: machine.id, field, from, to, cause });
  }
}
