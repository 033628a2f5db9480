import { describeCancellations, image } from '../support/cancelled-anywhere';
import { eventually } from '../support/eventually';
import { useLab } from './lab';

const { lab, rig } = useLab();
const slowly = (...operations: string[]) => ({ delay: Object.fromEntries(operations.map((name) => [name, 1])) });

async function addHost(state: 'manageable' | 'available' | 'active') {
  const instance_info = state === 'active' ? { image_source: image.image, image_checksum: image.imageChecksum } : {};
  const id = await lab.seedNode({}, { instance_info });
  for (const [target, reached] of Object.entries({ manage: 'manageable', provide: 'available', active: 'active' })) {
    await eventually(async () => {
      return (await lab.demo.send('ironic', 'PUT', `/v1/nodes/${id}/states/provision`, { target })).status === 202;
    });
    await eventually(async () => (await lab.demo.node(id)).provision_state === reached);
    if (reached === state) break;
  }
  return id;
}

describeCancellations({
  rig,
  cloud: 'lab-demo',
  api: () => lab.demo,
  addServer: () => lab.seedServer(slowly('destroy', 'start', 'stop', 'attach', 'detach')),
  addVolume: () => lab.seedVolume(),
  addHost,
  wasWritten: (id) => lab.writes(id).some(({ status }) => status < 300),
});
