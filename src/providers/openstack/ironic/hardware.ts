import { z } from 'zod';
import type { Hardware } from '../../../contract/results';
import { lenient } from '../../fields';
import type { Node } from './node';

const MAX_LISTED = 64;
const GIB = 2 ** 30;
const ironicArchitectures = new Map([
  ['amd64', 'x86_64'],
  ['arm64', 'aarch64'],
  ['ppc64el', 'ppc64le'],
]);

// Inspection writes some numbers as text, and a fact that cannot be read is left out.
const amount = lenient(z.union([z.number(), z.string()]).transform(Number).pipe(z.number().positive()));
const word = lenient(z.string().min(1));

const properties = z.object({ cpu_arch: word, cpus: amount, memory_mb: amount, local_gb: amount, vendor: word });

export const inventorySchema = z.object({
  cpu: lenient(z.object({ count: amount, architecture: word })),
  memory: lenient(z.object({ physical_mb: amount })),
  disks: lenient(z.array(z.object({ name: word, size: amount }))),
  interfaces: lenient(z.array(z.object({ mac_address: word }))),
  system_vendor: lenient(z.object({ manufacturer: word, product_name: word, serial_number: word })),
});

export type Inventory = z.output<typeof inventorySchema>;

/** Ironic uses the kernel's names for architectures, and our contract Debian's. */
export function cpuArchOf(architecture: string): string {
  return ironicArchitectures.get(architecture) ?? architecture;
}

function architectureOf(cpuArch: string | undefined): string | undefined {
  return [...ironicArchitectures].find(([, name]) => name === cpuArch)?.[0] ?? cpuArch;
}

export function hardwareOf(node: Node, inventory: Inventory = {}, portMacs: string[] = []): Hardware {
  const known = properties.parse(node.properties);
  const disks = (inventory.disks ?? []).flatMap(({ name, size }) =>
    size ? [{ name, sizeGb: Math.round(size / GIB) }] : [],
  );
  const seenMacs = (inventory.interfaces ?? []).flatMap(({ mac_address: mac }) => (mac ? [mac.toLowerCase()] : []));
  const macs = [...new Set([...portMacs, ...seenMacs])];
  const hardware: Hardware = {
    architecture: architectureOf(inventory.cpu?.architecture ?? known.cpu_arch),
    cpuCount: inventory.cpu?.count ?? known.cpus,
    memoryMb: inventory.memory?.physical_mb ?? known.memory_mb,
    storageGb: disks.length > 0 ? disks.reduce((sum, disk) => sum + disk.sizeGb, 0) : known.local_gb,
    disks: disks.length > 0 ? disks.slice(0, MAX_LISTED) : undefined,
    macAddresses: macs.length > 0 ? macs.slice(0, MAX_LISTED) : undefined,
    vendor: inventory.system_vendor?.manufacturer ?? known.vendor,
    model: inventory.system_vendor?.product_name,
    serial: inventory.system_vendor?.serial_number,
  };
  return Object.fromEntries(Object.entries(hardware).filter(([, value]) => value !== undefined));
}
