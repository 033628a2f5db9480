import type { Cloud } from '../../src/providers/cloud';
import { openstack } from '../../src/providers/openstack';
import { type Behaviour, Core, type Hold } from '../../src/sandbox/core';
import { type OpenStack, startOpenStack, volumeIdsOf } from '../../src/sandbox/openstack';
import { fileWith } from '../config/scratch';
import { OpenStackApi } from '../support/openstack-api';
import { describeOpenStackBehaviours } from '../support/openstack-behaviours';
import type { Quirks } from '../support/openstack-site';
import { kitFor } from '../support/provider';

const core = new Core();
const holds = new Map<string, Hold>();
const apis = new Map<string, OpenStackApi>();
let os: OpenStack;
let cloud: Cloud;

beforeAll(async () => {
  os = await startOpenStack(core);
  cloud = openstack.find('sandbox', { OS_CLIENT_CONFIG_FILE: fileWith(os.cloudsYaml()) })!(kitFor());
  for (const { name: username, password } of Object.values(os.keystone.users)) {
    apis.set(username, await OpenStackApi.logIn({ keystoneUrl: os.keystone.url, username, password }));
  }
});
afterAll(() => core.close());

async function withQuirks(
  { id, behaviour }: { id: string; behaviour: Behaviour<string> },
  { fail, slow }: Quirks = {},
) {
  behaviour.set({ fail });
  if (slow) holds.set(id, behaviour.hold(slow));
  return id;
}

describeOpenStackBehaviours({
  api: (user = 'demo') => apis.get(user)!,
  cloud: () => cloud,
  addServer: (quirks) => withQuirks(os.nova.addServer(quirks), quirks),
  async addVolumeBackedServer() {
    const server = os.nova.addServer({ volumes: [{ root: true, deleteOnTermination: true }] });
    return { serverId: server.id, volumeId: volumeIdsOf(server)[0]! };
  },
  addVolume: (quirks) => withQuirks(os.cinder.addVolume(quirks), quirks),
  addNode: (quirks) => withQuirks(os.ironic.addNode({ state: 'enroll' }), quirks),
  letFinish: (id) => holds.get(id)?.release(),
});
