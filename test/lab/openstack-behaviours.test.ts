/** @jest-environment ./test/support/one-pool.js */
import { join } from 'node:path';
import type { Cloud } from '../../src/providers/cloud';
import { openstack } from '../../src/providers/openstack';
import { eventually } from '../support/eventually';
import { describeOpenStackBehaviours } from '../support/openstack-behaviours';
import type { Quirks } from '../support/openstack-site';
import { kitFor } from '../support/provider';
import { type Faults, Lab } from './lab';

const SLOW_SECONDS = 15;
const lab = new Lab();
let cloud: Cloud;

beforeAll(async () => {
  await lab.open();
  cloud = openstack.find('lab-demo', { OS_CLIENT_CONFIG_FILE: join(lab.folder, 'clouds.yaml') })!(kitFor());
});

function faultsFor({ fail = {}, slow }: Quirks = {}): Faults {
  return { fail, delay: slow ? { [slow]: SLOW_SECONDS } : {} };
}

async function addSnapshot(volumeId: string) {
  const { snapshot } = await lab.demo.call('cinder', 'POST', '/snapshots', { snapshot: { volume_id: volumeId } });
  const read = () => lab.demo.call('cinder', 'GET', `/snapshots/${snapshot.id}`);
  await eventually(async () => (await read()).snapshot.status === 'available');
}

describeOpenStackBehaviours({
  api: (user = 'demo') => lab[user],
  cloud: () => cloud,
  addServer: (quirks) => lab.seedServer(faultsFor(quirks), { tags: quirks?.tags, metadata: quirks?.metadata }),
  addVolumeBackedServer: () => lab.seedVolumeBackedServer(),
  async addVolume({ multiattach, hasSnapshots, metadata, ...quirks } = {}) {
    const faults = faultsFor(quirks);
    const id = await (multiattach
      ? lab.seedMultiattachVolume(faults)
      : lab.seedVolume(faults, metadata && { metadata }));
    if (hasSnapshots) await addSnapshot(id);
    return id;
  },
  addNode: (quirks) => lab.seedNode(faultsFor(quirks)),
  letFinish: () => undefined,
});
