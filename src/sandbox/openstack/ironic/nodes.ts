import { randomUUID } from 'node:crypto';
import { Behaviour, type BehaviourSpec, type Core } from '../../core';
import { required } from '../conventions';
import { Conductor, type Site } from './conductor';
import { Database } from './database';
import type { Bmc, BmcSpec, Machine, Power } from './hardware';
import { CONDUCTOR, newRecord, timestamp, type Node, type NodeRecord } from './node';
import type { NodeOperation } from './states';
import { hasTenantIn, isLockedIn, usualTarget } from './states';

export const SANDBOX_IMAGE = {
  image_source: 'http://images.invalid/tenant.qcow2',
  image_checksum: '9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08',
};

export interface IronicOptions extends BehaviourSpec<NodeOperation> {
  auth?: 'keystone' | 'noauth' | 'http_basic';
  /** The minor part of the highest microversion; 82 by default. */
  maxVersion?: number;
  pageSize?: number;
  /** As by default in 2025.1: a project sees only the nodes that it owns or leases. */
  hidesNodes?: boolean;
  automatedClean?: boolean;
  cleaningErases?: boolean;
  /** For addresses that no test has described. By default they are reachable and accept any password. */
  bmc?: BmcSpec;
}

export interface NodeSpec extends BehaviourSpec<NodeOperation> {
  id?: string;
  name?: string;
  driver?: 'redfish' | 'ipmi' | 'fake-hardware';
  /** `available` by default. The other fields get what goes with it. A transitional state stays until `resume`. */
  state?: string;
  /** The BMC's true credentials, which `driver_info` starts out with. */
  bmc?: BmcSpec & { address?: string };
  machine?: Partial<Machine>;
  /** By default the machine's MACs. */
  ports?: string[];
  record?: Partial<NodeRecord>;
}

/** Ironic's state, and a test's way into it. Nodes are named by UUID or by name. */
export class Nodes {
  url = '';
  readonly auth: NonNullable<IronicOptions['auth']>;
  readonly basicAuth = { username: 'ironic', password: 'sandbox-ironic-password' };
  maxVersion: number;
  pageSize: number;
  hidesNodes: boolean;
  readonly site: Site;
  readonly defaults: Behaviour<NodeOperation>;
  readonly database: Database;
  readonly conductor: Conductor;

  constructor(core: Core, options: IronicOptions = {}) {
    const { automatedClean = true, cleaningErases = true } = options;
    this.auth = options.auth ?? 'keystone';
    this.maxVersion = options.maxVersion ?? 82;
    this.pageSize = options.pageSize ?? 1000;
    this.hidesNodes = options.hidesNodes ?? false;
    this.site = { automatedClean, cleaningErases, unreachableImages: new Set() };
    this.defaults = new Behaviour<NodeOperation>(core, { delay: { unlock: 0 } }).set(options);
    this.database = new Database(core, this.defaults);
    this.database.bmcDefaults = options.bmc ?? {};
    this.conductor = new Conductor(this.database, this.site);
  }

  addNode(spec: NodeSpec = {}): Node {
    const { driver = 'redfish', state = 'available' } = spec;
    const id = spec.id?.toLowerCase() ?? randomUUID();
    const { address = `${driver === 'ipmi' ? '' : 'https://'}bmc-${id}.invalid`, ...given } = spec.bmc ?? {};
    const { username, password } = this.addBmc(address, {
      username: 'admin',
      password: 'sandbox-bmc-password',
      ...given,
    });
    const machine = { ...machineIn(state), ...spec.machine };
    const record: NodeRecord = {
      ...newRecord(id, driver),
      name: spec.name ?? `node-${id.slice(0, 8)}`,
      driver_info: {
        [`${driver}_address`]: address,
        [`${driver}_username`]: username,
        [`${driver}_password`]: password,
      },
      ...recordIn(state, machine),
      ...spec.record,
    };
    const node = this.database.insert(record, 'added', spec, machine);
    for (const mac of spec.ports ?? node.machine.macs) this.database.insertPort(node, mac);
    return node;
  }

  /** Describes the BMC at an address, and the nodes that are created on it through the API. */
  addBmc(address: string, spec: BmcSpec & Pick<Bmc, 'nodeBehaviour' | 'nodeMachine'> = {}): Bmc {
    return Object.assign(this.database.bmcAt(address), spec);
  }

  find(idOrName: string): Node | undefined {
    return this.database.find(idOrName);
  }

  node(idOrName: string): Node {
    return required(this.find(idOrName), `node ${idOrName}`);
  }

  all(): Node[] {
    return this.database.nodes.all();
  }

  update(id: string, changes: Partial<NodeRecord>): void {
    this.database.update(this.node(id), changes, 'forced');
  }

  /** Drops the work under way and sets any state, known to Ironic or not. */
  forceState(id: string, state: string): void {
    this.conductor.interrupt(this.node(id));
    const reservation = isLockedIn(state) ? CONDUCTOR : null;
    this.update(id, { provision_state: state, target_provision_state: usualTarget(state), reservation });
  }

  /** Lets a node that was put in a transitional state go on from there. */
  resume(id: string): void {
    this.conductor.resume(this.node(id));
  }

  /** Makes writes answer 409 until the returned function is called. */
  lock(id: string): () => void {
    const node = this.node(id);
    node.record.reservation = CONDUCTOR;
    return () => this.conductor.unlock(node);
  }

  /** Someone presses the power button. Unless Ironic has `noticed`, its record stays as it was. */
  driftPower(id: string, power: Power, noticed = true): void {
    if (noticed) this.conductor.setPower(this.node(id), power, 'drift');
    else this.database.updateMachine(this.node(id), { power }, 'drift');
  }

  syncPower(id: string): void {
    this.conductor.syncPower(this.node(id));
  }

  /** An operator's maintenance, which has no `fault`. */
  setMaintenance(id: string, maintenance: boolean, reason = 'Replacing a fan'): void {
    this.conductor.setMaintenance(this.node(id), maintenance, maintenance ? reason : null, 'operator');
  }

  /** Removes the node and its ports. The machine runs on, and a node with its BMC address finds it again. */
  loseNode(id: string): void {
    this.database.delete(this.node(id), 'lost');
  }

  restartConductor(): void {
    for (const node of this.all()) this.conductor.restart(node);
  }

  /** A rival deploys on the node the moment it is `available`, before any poll can see that. Gives its tenancy. */
  addRival(id: string, tenancy: string | null = randomUUID()): string | null {
    const node = this.node(id);
    const take = (): void => {
      const image = { ...SANDBOX_IMAGE, image_source: 'http://images.invalid/rival.qcow2' };
      this.database.update(node, { instance_uuid: tenancy, instance_info: image }, 'rival');
      this.conductor.provision(node, 'active');
    };
    if (node.record.provision_state === 'available') take();
    else node.onAvailable = take;
    return tenancy;
  }
}

function machineIn(state: string): Partial<Machine> {
  if (hasTenantIn(state)) return { power: 'on', disks: 'used', image: SANDBOX_IMAGE.image_source };
  return /^(clean|error)/.test(state) ? { disks: 'used' } : {};
}

function recordIn(state: string, { power = 'off' }: Partial<Machine>): Partial<NodeRecord> {
  const error = /(failed|error)$/.test(state) ? `An earlier attempt ended in ${state}` : null;
  return {
    provision_state: state,
    target_provision_state: usualTarget(state),
    reservation: isLockedIn(state) ? CONDUCTOR : null,
    last_error: error,
    ...(state !== 'enroll' && { provision_updated_at: timestamp(), power_state: `power ${power}` }),
    ...(hasTenantIn(state) && { instance_uuid: randomUUID(), instance_info: { ...SANDBOX_IMAGE } }),
    ...(state === 'service hold' && { service_step: { interface: 'deploy', step: 'hold' } }),
    ...(state === 'clean failed' && { maintenance: true, maintenance_reason: error, fault: 'clean failure' }),
  };
}
