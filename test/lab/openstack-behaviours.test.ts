import { describeOpenStackBehaviours } from '../support/openstack-behaviours';
import type { Quirks } from '../support/openstack-site';
import { type Faults, Lab } from './lab';

const SLOW_SECONDS = 15;
const lab = new Lab();
beforeAll(() => lab.open());

function faultsFor({ fail = {}, slow }: Quirks = {}): Faults {
  return { fail, delay: slow ? { [slow]: SLOW_SECONDS } : {} };
}

describeOpenStackBehaviours({
  api: (user = 'demo') => lab[user],
  addServer: (quirks) => lab.seedServer(faultsFor(quirks)),
  addVolumeBackedServer: () => lab.seedVolumeBackedServer(),
  addVolume: (quirks) => lab[quirks?.multiattach ? 'seedMultiattachVolume' : 'seedVolume'](faultsFor(quirks)),
  addNode: (quirks) => lab.seedNode(faultsFor(quirks)),
  letFinish: () => undefined,
});
