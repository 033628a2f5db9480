import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { script } from '../../config/commands';
import type { CloudSettings } from '../../config/rackhand-config';
import { text } from '../../config/values';
import { SECOND } from '../../contract/duration';
import { counted, firstOf, messageOf, oneLine } from '../../contract/text';
import type { Call, Cloud, Listed } from '../cloud';
import { isHostName, type Machine } from '../commands/machine';
import { reach } from '../commands/reach';
import { standingOf } from '../commands/records';
import { type Ssh, Unreachable } from '../commands/ssh';
import { Refusal } from '../errors';
import { gone, reached, refuse } from '../next';
import type { Provider } from '../provider';
import { type Host, readInventory } from './inventory';
import { hostPower } from './power';

const NAME = 'ssh';
const MAX_HOSTS = 5000;
const MAX_HOSTS_TRIED = 32;
/** Ansible takes about a second to list an inventory. */
const INVENTORY_TTL_MS = 15 * SECOND;

const hostEntry = z.preprocess(
  (entry) => (typeof entry === 'string' ? { name: entry } : entry),
  z.strictObject({
    name: text.refine(
      isHostName,
      'must be a plain host name other than localhost; a user or port goes in the ssh config',
    ),
    tags: z.array(text).default([]),
    zone: text.optional(),
  }),
);
const declared = z
  .strictObject({
    hosts: z
      .array(hostEntry)
      .max(MAX_HOSTS, `must list at most ${MAX_HOSTS} hosts`)
      .refine(
        (hosts) => new Set(hosts.map(({ name }) => name.toLowerCase())).size === hosts.length,
        'must list no host twice',
      )
      .optional(),
    inventory: text.optional(),
    reboot: script.default('sudo -n systemctl reboot'),
  })
  .refine(({ hosts, inventory }) => !hosts !== !inventory, 'must have exactly one of hosts and inventory');

/** Hosts that no API owns. */
export const plainMachines: Provider = {
  name: NAME,
  list: () => [],
  find: () => undefined,
  declare: (settings) => (kit) => open(settings, kit.ssh),
};

function open(settings: CloudSettings, ssh: Ssh): Cloud {
  const { hosts = [], inventory, reboot: rebootScript } = settings.parse(declared);
  const listed = hosts.map((host): Host => ({ ...host, login: { host: host.name } }));
  const inventories = new LRUCache<string, Host[]>({
    max: 1,
    ttl: INVENTORY_TTL_MS,
    fetchMethod: (path) => readInventory(path, settings.path('.'), ssh.env),
  });
  const all = async (): Promise<Host[]> =>
    inventory === undefined ? listed : inventories.forceFetch(settings.path(inventory));
  const find = async (id: string): Promise<Host | undefined> => (await all()).find(({ name }) => name === id);
  const missing = (id: string): string => `Cloud "${settings.name}" has no host "${oneLine(id, 100)}".`;

  const rebootDigest = createHash('sha256').update(rebootScript).digest('hex').slice(0, 32);

  /** Its power is not known without a login. */
  function factsOf({ name, tags, zone = '' }: Host): Listed {
    return { exists: true, id: name, name, tags, zone, rebootDigest };
  }

  function machineOf({ name, login }: Host): Machine {
    if (typeof login !== 'string') return { cloud: settings.name, id: name, name, address: login.host, login };
    throw new Refusal('InvalidInput', `Host "${oneLine(name, 100)}" of the inventory cannot be used: ${login}.`);
  }

  async function check(call: Call): Promise<string> {
    const known = await all();
    const tried = known.slice(0, MAX_HOSTS_TRIED);
    const results = await Promise.allSettled(tried.map(async (host) => standingOf(ssh, machineOf(host), call)));
    const faults = new Set(results.flatMap((result) => (result.status === 'rejected' ? messageOf(result.reason) : [])));
    if (faults.size > 0) throw new Refusal('OperationFailed', firstOf([...faults], 3).join('; '));
    return `ssh logs in to ${tried.length < known.length ? `the first ${tried.length} of ` : ''}${counted(known.length, 'host')}`;
  }

  return {
    provider: NAME,
    // Two clouds that list one host share its lock.
    scope: NAME,
    listings: { host: async () => (await all()).map(factsOf) },
    goals: {
      async hostObserved({ hostId }, read) {
        const host = await find(hostId);
        if (!host) return gone(reached);
        const standing = await reach(ssh, machineOf(host), read);
        const facts = factsOf(host);
        return standing instanceof Unreachable
          ? {
              state: 'unreachable',
              message: standing.message,
              stamp: '',
              facts: { ...facts, power: 'unknown' },
              next: reached,
            }
          : { state: 'up', stamp: standing.bootId, facts: { ...facts, power: 'on' }, next: reached };
      },
      async hostPower(goal, read) {
        const host = await find(goal.hostId);
        if (!host) return gone(refuse('NotFound', missing(goal.hostId)));
        return hostPower({ ssh, rebootScript, machine: machineOf(host), facts: factsOf(host) }, goal, read);
      },
    },
    validate(goal) {
      if (goal.kind !== 'hostPower' || (goal.power !== 'off' && !goal.force)) return;
      throw new Refusal(
        'Unsupported',
        'A host that is reached only over ssh can be rebooted, but its power cannot be cut.',
      );
    },
    async machine(id) {
      const host = await find(id);
      if (!host) throw new Refusal('NotFound', missing(id));
      return machineOf(host);
    },
    check,
  };
}
