import { z } from 'zod';
import type { Hardware } from '../../contract/results';
import type { Facts } from '../../model/stored/observation';
import { lenient } from '../fields';
import { isAmong, isFailed, statusOf } from './status';

export const TENANCY_ANNOTATION = 'rackhand-tenancy';

const words = z.string().nullish();
const annotations = lenient(z.record(z.string(), words));

export const machineSchema = z
  .object({
    system_id: z.string().min(1),
    status: z.int().nullish(),
    status_name: words,
    owner: z.string().nullable(),
    locked: z.boolean().nullish(),
    ephemeral_deploy: z.boolean().nullish(),
    hostname: words,
    fqdn: words,
    description: words,
    osystem: words,
    distro_series: words,
    power_type: words,
    power_state: words,
    current_commissioning_result_id: z.number().nullish(),
    current_installation_result_id: z.number().nullish(),
    commissioning_status_name: words,
    interface_set: z.array(z.object({ mac_address: words })).nullish(),
    workload_annotations: annotations,
    owner_data: annotations,
    tag_names: lenient(z.array(z.string())),
    status_message: lenient(z.string()),
    error_description: lenient(z.string()),
    ip_addresses: lenient(z.array(z.string())),
    zone: lenient(z.object({ name: z.string() })),
    /** The VM host, if the machine is a VM on one. */
    pod: lenient(z.object({})),
    architecture: lenient(z.string()),
    cpu_count: lenient(z.number()),
    memory: lenient(z.number()),
    storage: lenient(z.number()),
    physicalblockdevice_set: lenient(z.array(z.object({ name: words, size: z.number() }))),
    hardware_info: lenient(z.object({ system_vendor: words, system_product: words, system_serial: words })),
  })
  .refine((raw) => typeof raw.status === 'number' || !!raw.status_name?.trim(), { path: ['status'] })
  .transform(({ system_id: id, status: code, status_name: name, ...rest }) => {
    const status = statusOf(code, name);
    const state = status === 'unknown' ? name?.trim() || `status ${code}` : status;
    return { ...rest, id, status, state };
  });

export type Machine = z.output<typeof machineSchema>;

export function hasTenant(machine: Machine): boolean {
  if (!machine.owner) return false;
  // Whoever commissions a machine owns it meanwhile. Tests, though, can also be run on a tenant's machine.
  if (isAmong(machine.status, 'Testing', 'Failed testing')) return !!(machine.distro_series || annotationOf(machine));
  return !isAmong(machine.status, 'New', 'Commissioning', 'Failed commissioning', 'Ready');
}

export function annotationOf(machine: Machine): string | undefined {
  return machine.workload_annotations?.[TENANCY_ANNOTATION] || machine.owner_data?.[TENANCY_ANNOTATION] || undefined;
}

export function imageOf({ osystem, distro_series: series }: Machine): string | undefined {
  if (!series) return undefined;
  return osystem && !series.includes('/') ? `${osystem}/${series}` : series;
}

/** `jammy` and `ubuntu/jammy` both name the image `ubuntu/jammy`. */
export function namesImage(given: string, fullName: string): boolean {
  return given === fullName || fullName.endsWith(`/${given}`);
}

export function runsImage(machine: Machine, image: string): boolean {
  const [wanted, actual] = [image.trim().toLowerCase(), imageOf(machine)?.toLowerCase()];
  return actual !== undefined && (namesImage(wanted, actual) || namesImage(actual, wanted));
}

export function macAddressesOf(machine: Machine): string[] {
  return [...new Set((machine.interface_set ?? []).flatMap((nic) => nic.mac_address?.toLowerCase() || []))];
}

export function hasPowerControl({ power_type: type }: Machine): boolean {
  return type !== '' && type !== 'manual';
}

export function hardwareOf(machine: Machine): Hardware {
  const known = (value: string | null | undefined): string | undefined =>
    value && value !== 'Unknown' ? value : undefined;
  const gigabytes = (bytes: number): number => Math.round(bytes / 1e8) / 10;
  return {
    architecture: known(machine.architecture)?.replace(/\/.*/, ''),
    cpuCount: machine.cpu_count || undefined,
    memoryMb: machine.memory || undefined,
    storageGb: machine.storage ? gigabytes(machine.storage * 1e6) : undefined,
    disks: machine.physicalblockdevice_set?.map((disk) => ({ name: known(disk.name), sizeGb: gigabytes(disk.size) })),
    macAddresses: macAddressesOf(machine),
    vendor: known(machine.hardware_info?.system_vendor),
    model: known(machine.hardware_info?.system_product),
    serial: known(machine.hardware_info?.system_serial),
  };
}

/** MAAS keeps no time of creation. */
export function factsOf(machine: Machine): Facts & { id: string } {
  const { power_state: power } = machine;
  const deployed = machine.status === 'Deployed';
  return {
    exists: true,
    id: machine.id,
    name: machine.hostname ?? undefined,
    aliases: machine.fqdn ? [machine.fqdn] : [],
    ...tagsOf(machine),
    zone: machine.zone?.name,
    location: machine.zone ? { zone: machine.zone.name } : undefined,
    power: power === 'on' || power === 'off' ? power : 'unknown',
    stage: stageOf(machine),
    image: deployed ? imageOf(machine) : undefined,
    addresses: deployed ? (machine.ip_addresses ?? []) : undefined,
  };
}

function stageOf(machine: Machine): Facts['stage'] {
  if (machine.status === 'Deployed') return 'provisioned';
  if (isFailed(machine.status)) return 'failed';
  if (hasTenant(machine)) return 'busy';
  if (machine.status === 'New')
    return machine.power_state === 'on' || machine.power_state === 'off' ? 'free' : 'unverified';
  return machine.status === 'Ready' ? 'free' : 'busy';
}

/** A tag cannot hold `=`, so `key=value` is a workload annotation. */
function tagsOf({
  tag_names: names,
  workload_annotations,
  owner_data,
}: Machine): Pick<Facts, 'tags' | 'tagsIncomplete'> {
  const annotations = workload_annotations ?? owner_data;
  const pairs = Object.entries(annotations ?? {}).map(([key, value]) => `${key}=${value ?? ''}`);
  return { tags: [...(names ?? []), ...pairs], tagsIncomplete: !names || !annotations || undefined };
}
