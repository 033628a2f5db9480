import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { DAY } from '../contract/duration';
import type { OperationName } from '../operations';
import type { Input } from '../operations/schemas';
import type { Sandbox, SandboxOptions } from '../sandbox';

export type Operation = { [Name in OperationName]: { workflow: Name; input: Input<Name> } }[OperationName];

/** Slow enough to watch, and bounded for a sandbox that runs for days. */
export const WATCHABLE: SandboxOptions = { delayMs: 1500, journalLimit: 10_000 };
export const BMC_SECRET = { name: 'sandbox', username: 'admin', password: 'sandbox-bmc-password' };

/** The same on every start, so that a command from the docs or the shell's history works again. */
const id = (serial: number): string => `00000000-0000-4000-8000-${String(serial).padStart(12, '0')}`;

/** Fills the sandbox, and returns things to try on it. They work in any order. */
export function seed({
  openstack,
  scaleway,
  maas,
  equinixMetal,
  kubernetes,
}: Sandbox): (Operation & { title: string })[] {
  seedForRecipes(openstack);
  seedCluster(openstack, kubernetes);
  for (let serial = 1; serial <= 5; serial++) {
    openstack.cinder.addVolume({ id: id(200 + serial), name: `spare-${serial}` });
    openstack.ironic.addNode({ name: `node-${serial}`, state: serial <= 3 ? 'active' : 'available' });
    scaleway.addServer({ id: id(300 + serial), name: `app-${serial}` });
    scaleway.addVolume({ id: id(400 + serial), name: `scratch-${serial}` });
    maas.addMachine({ hostname: `machine-${serial}` });
    const reservation = equinixMetal.addReservation({ id: id(600 + serial) });
    equinixMetal.addDevice({ id: id(500 + serial), hostname: `metal-${serial}`, reservationId: reservation.id });
  }
  openstack.ironic.node('node-1').behaviour.fail('clean');
  return [
    {
      title: 'Terminate a Nova server',
      workflow: 'terminateServer',
      input: { cloud: 'sandbox', serverId: id(101) },
    },
    {
      title: 'Attach a Cinder volume',
      workflow: 'attachVolume',
      input: { cloud: 'sandbox', serverId: id(102), volumeId: id(201) },
    },
    {
      title: 'Deprovision an Ironic host whose first cleaning fails',
      workflow: 'deprovisionHost',
      input: { cloud: 'sandbox', hostId: 'node-1', retry: { initialInterval: '5s' } },
    },
    {
      title: 'Attach a Scaleway volume that needs a stop and a start',
      workflow: 'attachVolume',
      input: { cloud: 'scaleway', serverId: id(301), volumeId: id(401), allowDowntime: true },
    },
    {
      title: 'Allocate and deploy a MAAS machine',
      workflow: 'provisionHost',
      input: { cloud: 'maas', constraints: { cpuCount: 1 }, image: 'noble', idempotencyKey: 'first-try' },
    },
    {
      title: 'Delete an Equinix Metal device and wait for its reservation',
      workflow: 'deprovisionHost',
      input: { cloud: 'equinix-metal', hostId: id(501) },
    },
  ];
}

/** What the job files in examples/ work on. */
function seedForRecipes({ nova, cinder }: Sandbox['openstack']): void {
  for (let serial = 1; serial <= 6; serial++) {
    const zone = serial <= 3 ? 'zone-a' : 'zone-b';
    nova.addServer({ id: id(100 + serial), name: `web-${serial}`, zone, tags: ['role=web'] });
  }
  const add = (serial: number, name: string, tag: string, volume?: string): unknown =>
    nova.addServer({
      id: id(serial),
      name,
      zone: 'zone-a',
      tags: [tag],
      volumes: volume ? [{ id: id(100 + serial), name: volume }] : [],
    });
  add(111, 'db-1', 'role=db', 'db-data');
  add(112, 'db-2', 'role=db');
  add(121, 'apollo-api', 'project=apollo');
  add(122, 'apollo-db', 'project=apollo', 'apollo-data');
  add(131, 'old-wiki', 'role=wiki', 'wiki-pages');
  for (const [index, days] of [30, 9, 1].entries()) {
    cinder.addVolume({ id: id(241 + index), name: `ci-cache-${index + 1}`, createdAt: Date.now() - days * DAY });
  }
}

function seedCluster({ nova }: Sandbox['openstack'], kubernetes: Sandbox['kubernetes']): void {
  for (const [index, zone] of ['zone-a', 'zone-b', 'zone-b'].entries()) {
    const name = `k8s-${index + 1}`;
    const server = nova.addServer({ id: id(141 + index), name, zone, tags: ['role=worker'] });
    kubernetes.addNode({ name, machineId: server.id });
  }
  kubernetes.addWorkload({ name: 'cni', kind: 'DaemonSet' });
  kubernetes.addBudget('shop', kubernetes.addWorkload({ name: 'shop', replicas: 6 }), 5);
}

/** Writes the files that a worker needs, and returns its variables. They keep it from the machine's own files. */
export function writeWorkerSettings(sandbox: Sandbox, folder: string, settings: object = {}): Record<string, string> {
  const { name, ...credentials } = BMC_SECRET;
  const files = {
    'clouds.yaml': sandbox.openstack.cloudsYaml(),
    kubeconfig: sandbox.kubernetes.kubeconfig(),
    'secure.yaml': 'clouds: {}\n',
    'rackhand.yaml': stringify({ version: 1, ...settings }),
    [`secrets/bmc/${name}`]: JSON.stringify(credentials),
    [`secrets/user-data/${name}`]: '#cloud-config\npackage_update: true\n',
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return {
    ...sandbox.env(),
    KUBECONFIG: join(folder, 'kubeconfig'),
    OS_CLIENT_CONFIG_FILE: join(folder, 'clouds.yaml'),
    OS_CLIENT_SECURE_FILE: join(folder, 'secure.yaml'),
    RACKHAND_CONFIG: join(folder, 'rackhand.yaml'),
    RACKHAND_SECRETS_DIR: join(folder, 'secrets'),
  };
}
