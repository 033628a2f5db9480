import { z } from 'zod';
import type { Location } from '../../../contract/results';
import type { Facts, Identity, Refuse } from '../../../model/stored/observation';
import type { LiveObservation } from '../../cloud';
import { label, lenient, metadataTags, utcTime } from '../../fields';
import { refuse } from '../../next';

/** Nova's own record of a volume. Old microversions do not show the mark. */
export interface Mapping {
  id: string;
  deleteOnTermination?: boolean;
}

const address = z.object({
  addr: z.string(),
  version: z.number().optional(),
  'OS-EXT-IPS:type': z.string().optional(),
});

/** Floating ones first, since two tenant networks may hold the same fixed address. Then IPv4. */
function addressesOf(all: z.output<typeof address>[]): string[] | undefined {
  const rank = (each: (typeof all)[number]): number =>
    each['OS-EXT-IPS:type'] === 'floating' ? 0 : (each.version ?? 4);
  return all.length > 0 ? all.toSorted((a, b) => rank(a) - rank(b)).map(({ addr }) => addr) : undefined;
}

/** Only `id` and `status` are sure: the stub for a server in an unreachable cell has little else. */
export const serverRow = z
  .object({
    id: z.string(),
    status: z.string().min(1),
    name: label,
    tags: z.array(z.string()).optional().catch(undefined),
    metadata: metadataTags,
    created: utcTime,
    addresses: lenient(z.record(z.string(), z.array(address))),
    'OS-EXT-AZ:availability_zone': label,
    updated: z.string().nullish(),
    locked: z.boolean().nullish(),
    locked_reason: z.string().nullish(),
    image: z.unknown().optional(),
    flavor: lenient(z.object({ extra_specs: z.record(z.string(), z.string()) })),
    fault: z.object({ message: z.string().nullish(), created: z.string().nullish() }).nullish(),
    'OS-EXT-STS:task_state': z.string().nullish(),
    'OS-EXT-SRV-ATTR:host': label,
    'OS-EXT-SRV-ATTR:root_device_name': z.string().nullish(),
    'os-extended-volumes:volumes_attached': z
      .array(z.object({ id: z.string(), delete_on_termination: z.boolean().nullish() }))
      .nullish(),
  })
  .transform((row) => {
    const task = row['OS-EXT-STS:task_state'] || undefined;
    const state = task ? `${row.status}/${task}` : row.status;
    return {
      id: row.id,
      identity: {
        name: row.name,
        tags: [...(row.tags ?? []), ...(row.metadata ?? [])],
        ...(!(row.tags && row.metadata) && { tagsIncomplete: true }),
        zone: row['OS-EXT-AZ:availability_zone'],
        createdAt: row.created,
      } satisfies Identity,
      addresses: addressesOf(Object.values(row.addresses ?? {}).flat()),
      host: row['OS-EXT-SRV-ATTR:host'],
      status: row.status,
      task,
      state,
      updated: row.updated ?? undefined,
      // `updated` counts whole seconds, so the state is part of the revision.
      revision: [state, row.updated, row.fault?.created].filter(Boolean).join(' '),
      fault: row.fault?.message ?? undefined,
      locked: row.locked === true,
      lockReason: row.locked_reason ?? undefined,
      bootsFromVolume: row.image === '',
      extraSpecs: row.flavor?.extra_specs ?? {},
      rootDevice: row['OS-EXT-SRV-ATTR:root_device_name'] ?? undefined,
      volumes: row['os-extended-volumes:volumes_attached']?.map((volume): Mapping => ({
        id: volume.id,
        deleteOnTermination: volume.delete_on_termination ?? undefined,
      })),
    };
  });

export type Server = z.output<typeof serverRow>;

/** A server stays in one of these until somebody acts on it. Any other status, known or not, is waited through. */
const RESTING = new Set([
  'ACTIVE',
  'SHUTOFF',
  'ERROR',
  'PAUSED',
  'SUSPENDED',
  'RESCUE',
  'SHELVED',
  'SHELVED_OFFLOADED',
  'SOFT_DELETED',
  'VERIFY_RESIZE',
]);
const POWER_TASK = /^(powering-|reboot)/;
const powerByStatus = new Map<string, Facts['power']>([
  ['ACTIVE', 'on'],
  ['RESCUE', 'on'],
  ['SHUTOFF', 'off'],
  ['SHELVED', 'off'],
  ['SHELVED_OFFLOADED', 'off'],
  ['SOFT_DELETED', 'off'],
  ['PAUSED', 'standby'],
  ['SUSPENDED', 'standby'],
  ['BUILD', 'changing'],
  ['REBOOT', 'changing'],
  ['HARD_REBOOT', 'changing'],
]);

export function isResting(server: Server): boolean {
  return server.task === undefined && RESTING.has(server.status);
}

export function powerOf(server: Server): Facts['power'] {
  return POWER_TASK.test(server.task ?? '') ? 'changing' : (powerByStatus.get(server.status) ?? 'unknown');
}

export function serverFacts(server: Server, location: Location): Facts & { id: string } {
  const warning = server.status === 'SOFT_DELETED' ? softDeletionWarning(server) : undefined;
  const { id, identity, addresses } = server;
  return { exists: true, id, ...identity, addresses, location, power: powerOf(server), warning };
}

function softDeletionWarning({ id, volumes = [] }: Server): string {
  const marked = volumes.filter(({ deleteOnTermination }) => deleteOnTermination).map((volume) => volume.id);
  const lost = marked.length > 0 ? `, and with it its delete-on-termination volumes (${marked.join(', ')})` : '';
  return `Nova will purge server ${id} later${lost}. Until then, "openstack server restore ${id}" brings it back.`;
}

/** The IDs of the servers that have each volume. */
export function byVolume(servers: Server[]): Map<string, string[]> {
  const holders = new Map<string, string[]>();
  for (const server of servers) {
    for (const { id } of server.volumes ?? []) holders.set(id, [...(holders.get(id) ?? []), server.id]);
  }
  return holders;
}

export function observeServer(server: Server, location: Location): Omit<LiveObservation, 'next'> {
  return { state: server.state, message: server.fault, stamp: server.revision, facts: serverFacts(server, location) };
}

/** Nova lets an admin through a lock, so its own refusal cannot be relied on. */
export function refuseLocked({ id, lockReason }: Server): Refuse {
  return refuse('Protected', `Server ${id} is locked${lockReason ? ` (${lockReason})` : ''}.`);
}

export function refuseMissing(noun: 'Server' | 'Volume', id: string): Refuse {
  return refuse('NotFound', `${noun} ${id} does not exist in this project and region.`);
}

/** `action` completes "cannot …". */
export function refuseInState(server: Server, action: string, type: Refuse['type'] = 'Conflict'): Refuse {
  const why = server.fault ? ` (${server.fault})` : '';
  return refuse(type, `Server ${server.id} cannot ${action} while it is ${server.status}${why}.`);
}
