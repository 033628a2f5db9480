import { randomUUID } from 'node:crypto';
import type { Behaviour, BehaviourSpec, Core } from '../../core';
import { Table } from '../table';
import { bmcHost, newMachine, type Bmc, type BmcSpec, type Machine } from './hardware';
import { driverSetting, timestamp, type Node, type NodeRecord, type Port } from './node';
import type { NodeOperation } from './states';

const JOURNALLED = {
  state: 'provision_state',
  tenant: 'instance_uuid',
  maintenance: 'maintenance',
} as const;

/** Ironic's nodes and ports, and the hardware behind them. Every change goes to the journal. */
export class Database {
  readonly nodes = new Table<Node>();
  readonly ports = new Table<Port>();
  readonly portsByAddress = new Map<string, Port>();
  readonly nodesByName = new Map<string, Node>();
  readonly nodesByInstance = new Map<string, Node>();
  /** For addresses that no test has described. */
  bmcDefaults: BmcSpec = {};
  private readonly bmcs = new Map<string, Bmc>();
  private machineCount = 0;

  constructor(
    private readonly core: Core,
    private readonly defaults: Behaviour<NodeOperation>,
  ) {}

  find(idOrName: string): Node | undefined {
    return this.nodes.get(idOrName) ?? this.nodesByName.get(idOrName);
  }

  bmcAt(address: string): Bmc {
    const host = bmcHost(address);
    const bmc = this.bmcs.get(host) ?? { reachable: true, ...this.bmcDefaults, failedLogins: 0, machines: new Map() };
    this.bmcs.set(host, bmc);
    return bmc;
  }

  insert(
    record: NodeRecord,
    cause: string,
    behaviour?: BehaviourSpec<NodeOperation>,
    machine?: Partial<Machine>,
  ): Node {
    const bmc = this.bmcOf(record);
    const node: Node = {
      id: record.uuid,
      record,
      behaviour: this.defaults.forResource(record.uuid, bmc.nodeBehaviour).set(behaviour ?? {}),
      ports: new Set(),
      bmc,
      machine: newMachine(++this.machineCount, { ...machine, ...bmc.nodeMachine }),
      failedPowerSyncs: 0,
    };
    this.connect(node);
    this.nodes.add(node);
    this.index(node);
    this.journal(node, 'state', null, record.provision_state, cause);
    this.journal(node, 'tenant', null, record.instance_uuid, cause);
    return node;
  }

  update(node: Node, changes: Partial<NodeRecord>, cause: string): void {
    const before = { ...node.record };
    this.unindex(node);
    Object.assign(node.record, changes, { updated_at: timestamp() });
    if (changes.provision_state !== undefined) node.record.provision_updated_at = timestamp();
    this.index(node);
    if (changes.driver_info) this.connect(node);
    for (const [field, key] of Object.entries(JOURNALLED)) {
      this.journal(node, field, before[key]?.toString() ?? null, node.record[key]?.toString() ?? null, cause);
    }
  }

  updateMachine(node: Node, changes: Partial<Machine>, cause: string): void {
    const { power, disks, image } = node.machine;
    Object.assign(node.machine, changes);
    this.journal(node, 'power', power, node.machine.power, cause);
    this.journal(node, 'disks', disks, node.machine.disks, cause);
    this.journal(node, 'image', image ?? null, node.machine.image ?? null, cause);
  }

  delete(node: Node, cause: string): void {
    node.cancelStep?.();
    node.cancelLock?.();
    for (const port of node.ports) this.deletePort(port);
    this.unindex(node);
    this.nodes.remove(node.id);
    this.journal(node, 'state', node.record.provision_state, null, cause);
  }

  insertPort(node: Node, address: string, id: string = randomUUID(), pxeEnabled = true): Port {
    const port = { id: id.toLowerCase(), nodeId: node.id, address: address.toLowerCase(), pxeEnabled };
    this.ports.add(port);
    this.portsByAddress.set(port.address, port);
    node.ports.add(port);
    return port;
  }

  deletePort(port: Port): void {
    this.ports.remove(port.id);
    this.portsByAddress.delete(port.address);
    this.nodes.get(port.nodeId)?.ports.delete(port);
  }

  private bmcOf(record: NodeRecord): Bmc {
    return this.bmcAt(driverSetting(record, 'address') ?? record.uuid);
  }

  /** A known BMC leads to the machine that it always had. A new one is a replacement, in front of the same machine. */
  private connect(node: Node): void {
    const system = driverSetting(node.record, 'system_id') ?? '/redfish/v1/Systems/1';
    node.bmc = this.bmcOf(node.record);
    node.machine = node.bmc.machines.get(system) ?? node.machine;
    node.bmc.machines.set(system, node.machine);
  }

  private index(node: Node): void {
    const { name, instance_uuid: instance } = node.record;
    if (name) this.nodesByName.set(name, node);
    if (instance) this.nodesByInstance.set(instance, node);
  }

  private unindex({ record }: Node): void {
    this.nodesByName.delete(record.name ?? '');
    this.nodesByInstance.delete(record.instance_uuid ?? '');
  }

  private journal(node: Node, field: string, from: string | null, to: string | null, cause: string): void {
    this.core.journal.recordChange({ service: 'ironic', resource: node.id, field, from, to, cause });
  }
}
