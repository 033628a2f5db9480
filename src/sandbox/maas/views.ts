import { API, STATUSES, type Machine, type MachineEvent, type Settings } from './model';

const DISK_BYTES = 480_103_981_056;
const SCRIPT_STATUSES = { Unknown: -1, Pending: 0, Passed: 2, Failed: 3, Aborted: 5 };

export const DOMAIN = 'maas';

export function machineView(machine: Machine, settings: Settings): object {
  const { id, serial, commissioned, status, unknownStatus } = machine;
  const hasAddress = status === 'Deploying' || status === 'Deployed';
  const addresses = hasAddress ? [`10.20.${serial >> 8}.${serial & 255}`] : [];
  const interfaces = machine.macs.map((mac, index) => ({
    id: serial * 10 + index,
    system_id: id,
    name: `eth${index}`,
    type: 'physical',
    mac_address: mac,
    enabled: true,
    links: (index === 0 ? addresses : []).map((address) => ({ id: serial, mode: 'auto', ip_address: address })),
  }));
  const disks = machine.knownDisks.map((name, index) => ({
    id: serial * 10 + index,
    system_id: id,
    name,
    type: 'physical',
    size: DISK_BYTES,
    model: 'Sandbox SSD',
    serial: `DISK-${id}-${name}`,
    tags: ['ssd'],
  }));
  const fact = (value: string): string => (commissioned ? value : 'Unknown');
  const newest = machine.events.findLast(({ level }) => level !== 'DEBUG');
  return {
    system_id: id,
    hostname: machine.hostname,
    fqdn: `${machine.hostname}.${DOMAIN}`,
    description: machine.description,
    domain: { id: 0, name: DOMAIN, resource_uri: `${API}/domains/0/` },
    zone: { id: 1, name: machine.zone, description: '', resource_uri: `${API}/zones/${machine.zone}/` },
    pool: { id: 0, name: machine.pool, description: '', resource_uri: `${API}/resourcepool/0/` },
    node_type: 0,
    node_type_name: 'Machine',
    status: unknownStatus?.code ?? STATUSES.indexOf(status),
    status_name: settings.spellStatus(unknownStatus?.name ?? status),
    status_message: newest ? [newest.type, newest.description].filter(Boolean).join(' - ') : null,
    status_action: '',
    error_description: machine.errorDescription,
    owner: machine.owner,
    owner_data: { ...machine.annotations },
    workload_annotations: { ...machine.annotations },
    locked: machine.locked,
    tag_names: machine.tags,
    power_type: machine.powerType,
    power_state: machine.powerState,
    osystem: machine.distroSeries === '' ? '' : 'ubuntu',
    distro_series: machine.distroSeries,
    netboot: status !== 'Deployed',
    current_commissioning_result_id: machine.commissioningRun,
    commissioning_status: SCRIPT_STATUSES[machine.commissioningResult],
    commissioning_status_name: machine.commissioningResult,
    architecture: machine.architecture,
    cpu_count: commissioned ? machine.cpuCount : 0,
    cpu_speed: commissioned ? 2400 : 0,
    memory: commissioned ? machine.memoryMib : 0,
    storage: (disks.length * DISK_BYTES) / 1e6,
    hardware_info: {
      system_vendor: fact('Sandbox'),
      system_product: fact('Simulated server'),
      system_serial: fact(`SN-${id}`),
      cpu_model: fact('Simulated CPU'),
    },
    physicalblockdevice_set: disks,
    blockdevice_set: disks,
    boot_disk: disks[0] ?? null,
    interface_set: interfaces,
    boot_interface: interfaces[0] ?? null,
    ip_addresses: addresses,
    pod: machine.vanishesOnRelease ? { id: 1, name: 'vm-host', resource_uri: '/MAAS/api/2.0/pods/1/' } : null,
    resource_uri: `${API}/machines/${id}/`,
  };
}

export function eventView(machine: Machine, { at, ...event }: MachineEvent): object {
  const created = new Date(at).toUTCString().replace(/ (\d{4}) (.*) GMT$/, '. $1 $2');
  return { ...event, node: machine.id, hostname: machine.hostname, created };
}
