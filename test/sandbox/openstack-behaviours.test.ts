import { type Behaviour, Core, type Hold } from '../../src/sandbox/core';
import { type OpenStack, startOpenStack, volumeIdsOf } from '../../src/sandbox/openstack';
import { OpenStackApi } from '../support/openstack-api';
import { describeOpenStackBehaviours } from '../support/openstack-behaviours';
import type { Quirks } from '../support/openstack-site';

const core = new Core();
const holds = new Map<string, Hold>();
const apis = new Map<string, OpenStackApi>();
let os: OpenStack;

beforeAll(async () => {
  os = await startOpenStack(core);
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
  addServer: (quirks) => withQuirks(os.nova.addServer(), quirks),
  async addVolumeBackedServer() {
    const server = os.nova.addServer({ volumes: [{ root: true, deleteOnTermination: true }] });
    return { serverId: server.id, volumeId: volumeIdsOf(server)[0]! };
  },
  addVolume: (quirks) => withQuirks(os.cinder.addVolume({ multiattach: quirks?.multiattach }), quirks),
  addNode: (quirks) => withQuirks(os.ironic.addNode({ state: 'enroll' }), quirks),
  letFinish: (id) => holds.get(id)?.release(),
});
