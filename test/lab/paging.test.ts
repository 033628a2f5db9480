import { join } from 'node:path';
import { openstack } from '../../src/providers/openstack';
import { kitFor } from '../support/provider';
import { Lab } from './lab';

// The size of a page is a setting of the whole cloud, so this takes a run of its own: see the README.
const onLabWithSmallPages = process.env.LAB_PAGE_SIZE ? describe : describe.skip;

onLabWithSmallPages('with LAB_PAGE_SIZE set', () => {
  test('servers and volumes are listed from every page', async () => {
    const lab = await new Lab().open();
    const { listings } = openstack.find('lab-demo', { OS_CLIENT_CONFIG_FILE: join(lab.folder, 'clouds.yaml') })!(
      kitFor(),
    );
    const length = 2 * Number(process.env.LAB_PAGE_SIZE) + 1;
    for (const [kind, service, seed] of [
      ['server', 'nova', () => lab.seedServer()],
      ['volume', 'cinder', () => lab.seedVolume()],
    ] as const) {
      const ids = await Promise.all(Array.from({ length }, seed));
      expect((await lab.demo.call(service, 'GET', `/${kind}s/detail`))[`${kind}s`].length).toBeLessThan(length);
      const listed = await listings![kind]!({ purpose: 'act' }, {});
      expect(listed.map(({ id }) => id)).toEqual(expect.arrayContaining(ids));
    }
  });
});
