import { describeCancellations } from '../support/cancelled-anywhere';
import { OpenStackApi } from '../support/openstack-api';
import { useRig } from '../support/rig';

const rig = useRig({ sandbox: { delayMs: 700 } });
let api: OpenStackApi;

beforeAll(async () => {
  const { url: keystoneUrl, users } = rig.sandbox.openstack.keystone;
  const { password } = Object.values(users).find(({ name }) => name === 'demo')!;
  api = await OpenStackApi.logIn({ keystoneUrl, username: 'demo', password });
});

describeCancellations({
  rig,
  cloud: 'sandbox',
  api: () => api,
  addServer: async () => rig.sandbox.openstack.nova.addServer().id,
  addVolume: async () => rig.sandbox.openstack.cinder.addVolume().id,
  addHost: async (state) => rig.sandbox.openstack.ironic.addNode({ state }).id,
  wasWritten: (id) => rig.sandbox.journal.acceptedWrites(id).some(({ userAgent = '' }) => /^rackhand/i.test(userAgent)),
});
