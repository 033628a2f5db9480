import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { observe } from '../../src/activities/observe';
import type { Goal } from '../../src/model/stored/goal';
import type { Call } from '../../src/providers/cloud';
import { Clouds } from '../../src/providers/registry';
import { type Sandbox, startSandbox } from '../../src/sandbox';
import { folderWith } from '../config/scratch';

const [FIRST, SECOND, REMARKED] = [randomUUID(), randomUUID(), randomUUID()];
const PROTECTED = `protected:
  - prod-*
  - ${FIRST}
    ${SECOND}
  - ${REMARKED} (the database)
  - db-1.maas
  - ledger
  - { tags: [env=prod] }
`;
let sandbox: Sandbox;
let clouds: Clouds;

beforeAll(async () => {
  sandbox = await startSandbox();
  const HOME = folderWith({ 'rackhand.yaml': PROTECTED, 'clouds.yaml': sandbox.openstack.cloudsYaml() });
  const files = { RACKHAND_CONFIG: join(HOME, 'rackhand.yaml'), OS_CLIENT_CONFIG_FILE: join(HOME, 'clouds.yaml') };
  clouds = new Clouds({ ...sandbox.env(), HOME, ...files }, { onCall() {} });
});
afterAll(() => sandbox.close());

/** The type of the refusal, or else the kind of what is next. */
async function verdict(cloud: string, goal: Goal, purpose: Call['purpose'] = 'act') {
  const { next } = await observe(clouds, { cloud, goal, trail: [] }, { purpose });
  return next.kind === 'refuse' ? next.type : next.kind;
}

const terminate = (serverId: string, deleteVolumes = false): Goal => ({
  kind: 'serverGone',
  serverId,
  force: false,
  deleteVolumes,
});

describe.each([
  {
    cloud: 'sandbox',
    addServer: (spec: object, volume?: object) =>
      sandbox.openstack.nova.addServer({ ...spec, volumes: volume && [volume] }).id,
    addVolume: (spec: object) => sandbox.openstack.cinder.addVolume(spec).id,
    tagged: { metadata: { env: 'prod' } },
    busy: { taskState: 'soft-deleting' },
  },
  {
    cloud: 'scaleway',
    addServer(spec: object, volume?: object) {
      const { id } = sandbox.scaleway.addServer(spec);
      if (volume) sandbox.scaleway.addVolume({ ...volume, type: 'sbs_volume', attachedTo: id });
      return id;
    },
    addVolume: (spec: object) => sandbox.scaleway.addVolume(spec).id,
    tagged: { tags: ['env=prod'] },
    busy: { state: 'stopping' },
  },
])('rackhand.yaml on $cloud', ({ cloud, addServer, addVolume, tagged, busy }) => {
  test('protects a server by a pattern, a tag, and each ID in a folded or remarked entry', async () => {
    for (const spec of [{ name: 'prod-web' }, tagged, { id: FIRST }, { id: SECOND }, { id: REMARKED }]) {
      expect([spec, await verdict(cloud, terminate(addServer(spec)))]).toEqual([spec, 'Protected']);
    }
    expect(await verdict(cloud, terminate(addServer({ name: 'preprod-web' })))).toBe('step');
  });

  test('protects a volume by its name or tag, alone and with its server', async () => {
    for (const spec of [{ name: 'ledger' }, tagged]) {
      const serverId = addServer({}, spec);
      expect(await verdict(cloud, terminate(serverId, true))).toBe('Protected');
      expect(await verdict(cloud, terminate(serverId))).toBe('step');
      expect(await verdict(cloud, { kind: 'volumeGone', volumeId: addVolume(spec) })).toBe('Protected');
    }
  });

  test("does not take a volume's name for withheld while a termination waits to begin", async () => {
    expect(await verdict(cloud, terminate(addServer(busy, { name: 'scratchpad' }), true), 'poll')).toBe('wait');
  });
});

test('rackhand.yaml protects a MAAS machine by its FQDN, and an Ironic node by a pattern', async () => {
  const release = (hostId: string): Goal => ({ kind: 'hostReleased', hostId, tenancy: null });
  const machine = (hostname: string) => release(sandbox.maas.addMachine({ hostname, status: 'Deployed' }).id);
  expect(await verdict('maas', machine('db-1'))).toBe('Protected');
  expect(await verdict('maas', machine('db-2'))).not.toBe('Protected');
  const node = (name: string) => release(sandbox.openstack.ironic.addNode({ name, state: 'active' }).id);
  expect(await verdict('sandbox', node('prod-7'))).toBe('Protected');
  expect(await verdict('sandbox', node('test-7'))).not.toBe('Protected');
});
