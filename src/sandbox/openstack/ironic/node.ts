import type { Behaviour, Cancel } from '../../core';
import type { Bmc, Machine } from './hardware';
import type { NodeOperation } from './states';

export type Dictionary = Record<string, unknown>;

/** Ironic's database row, under the API's names. */
export interface NodeRecord {
  uuid: string;
  name: string | null;
  driver: string;
  driver_info: Dictionary;
  driver_internal_info: Dictionary;
  properties: Dictionary;
  extra: Dictionary;
  instance_info: Dictionary;
  instance_uuid: string | null;
  provision_state: string;
  target_provision_state: string | null;
  provision_updated_at: string | null;
  power_state: string | null;
  target_power_state: string | null;
  last_error: string | null;
  reservation: string | null;
  maintenance: boolean;
  maintenance_reason: string | null;
  fault: string | null;
  protected: boolean;
  protected_reason: string | null;
  retired: boolean;
  disable_power_off: boolean;
  traits: string[];
  parent_node: string | null;
  /** The step at which servicing is held. */
  service_step: Dictionary;
  network_data: Dictionary;
  automated_clean: boolean | null;
  inspect_interface: string;
  inspection_finished_at: string | null;
  created_at: string;
  updated_at: string | null;
  [other: string]: unknown;
}

export interface Node {
  readonly id: string;
  readonly record: NodeRecord;
  readonly behaviour: Behaviour<NodeOperation>;
  readonly ports: Set<Port>;
  /** Both follow the address in `driver_info`. */
  bmc: Bmc;
  machine: Machine;
  inventory?: object;
  failedPowerSyncs: number;
  /** Ends the provisioning step that is under way. */
  cancelStep?: Cancel;
  /** Ends the power change or the lingering lock. */
  cancelLock?: Cancel;
  /** A ramdisk's call that maintenance or a lock has put off. */
  heartbeat?: () => void;
  /** Runs once, the moment that the node is next `available`. */
  onAvailable?: () => void;
}

export interface Port {
  readonly id: string;
  readonly nodeId: string;
  readonly address: string;
  readonly pxeEnabled: boolean;
}

export const CONDUCTOR = 'sandbox-conductor';

let lastMicrosecond = 0;

/** Never the same twice, so that two changes within a millisecond can be told apart. */
export function timestamp(): string {
  lastMicrosecond = Math.max(lastMicrosecond + 1, Date.now() * 1000);
  const seconds = new Date(Math.floor(lastMicrosecond / 1000)).toISOString().slice(0, 19);
  return `${seconds}.${String(lastMicrosecond % 1e6).padStart(6, '0')}+00:00`;
}

export function newRecord(uuid: string, driver: string): NodeRecord {
  return {
    uuid,
    name: null,
    driver,
    driver_info: {},
    properties: {},
    extra: {},
    instance_info: {},
    instance_uuid: null,
    provision_state: 'enroll',
    target_provision_state: null,
    provision_updated_at: null,
    power_state: null,
    target_power_state: null,
    last_error: null,
    reservation: null,
    maintenance: false,
    maintenance_reason: null,
    fault: null,
    protected: false,
    protected_reason: null,
    retired: false,
    disable_power_off: false,
    traits: [],
    parent_node: null,
    service_step: {},
    network_data: {},
    retired_reason: null,
    automated_clean: null,
    resource_class: null,
    description: null,
    owner: null,
    lessee: null,
    shard: null,
    allocation_uuid: null,
    conductor: CONDUCTOR,
    conductor_group: '',
    driver_internal_info: {},
    clean_step: {},
    deploy_step: {},
    boot_interface: 'ipxe',
    deploy_interface: 'direct',
    inspect_interface: driver === 'ipmi' ? 'no-inspect' : 'redfish',
    management_interface: driver === 'ipmi' ? 'ipmitool' : 'redfish',
    power_interface: driver === 'ipmi' ? 'ipmitool' : 'redfish',
    network_interface: 'noop',
    inspection_started_at: null,
    inspection_finished_at: null,
    created_at: timestamp(),
    updated_at: null,
  };
}

export function imageOf({ instance_info: info }: NodeRecord): string | undefined {
  return typeof info.image_source === 'string' ? info.image_source : undefined;
}

export function driverSetting(record: NodeRecord, key: string): string | undefined {
  const value = record.driver_info[`${record.driver}_${key}`];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** Logs in with the node's credentials. Gives Ironic's words for a failure. */
export function logIn(bmc: Bmc, record: NodeRecord): string | undefined {
  if (record.driver === 'fake-hardware') return undefined;
  const accepted = (['username', 'password'] as const).every(
    (key) => bmc[key] === undefined || bmc[key] === driverSetting(record, key),
  );
  if (bmc.reachable && accepted) return undefined;
  if (bmc.reachable) bmc.failedLogins++;
  if (record.driver === 'ipmi') return 'IPMI call failed: power status.';
  const address = driverSetting(record, 'address');
  return bmc.reachable
    ? `Redfish exception occurred. Error: HTTP GET ${address}/redfish/v1/Systems returned code 401. Unauthorized`
    : `Redfish connection failed for node ${record.uuid}: Unable to connect to ${address}/redfish/v1/. Error: Connection refused`;
}
