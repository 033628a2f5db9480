import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startSandbox } from '../../../src/sandbox';
import { eventually } from '../../support/eventually';
import { lab, setting } from './lab';
import { hosts, logOf, setHost, useRecipes, withShortWaits } from './recipe';

const recipe = useRecipes();
const ask = (check: string, name: string) => recipe('patch-ceph').ask(check, name);
const says = (answer: string, words = '') => ({ answer, message: expect.stringContaining(words) });

function ceph(words: string) {
  return new Promise<{ status: unknown; stdout: string }>((resolve) =>
    execFile(setting('LAB_CEPH'), words.split(' '), (error, stdout) => resolve({ status: error?.code ?? 0, stdout })),
  );
}
const flags = async () => JSON.parse((await ceph('osd dump -f json')).stdout).crush_node_flags;

beforeAll(() => lab('up', 'ceph'));
afterAll(() => lab('down', 'ceph'));

test('the Ceph recipe patches one emptied hypervisor at a time, under a noout that it lifts again', async () => {
  const sandbox = await startSandbox();
  try {
    const { nova, hypervisors } = sandbox.openstack;
    const services = hosts.map((host) => hypervisors.addService(host, { zone: 'ceph' }));
    const guest = nova.addServer({ host: 'host-1' });
    await Promise.all(['kernel', 'openssl', ''].map((updates, n) => setHost(hosts[n], { updates })));
    const site = recipe('patch-ceph', withShortWaits, {
      OS_CLIENT_CONFIG_FILE: 'clouds.yaml',
      OS_CLIENT_SECURE_FILE: 'secure.yaml',
    });
    site.write('clouds.yaml', sandbox.openstack.cloudsYaml().replace('sandbox-admin:', 'production:'));
    site.write('secure.yaml', 'clouds: {}');

    const seen: object[] = [];
    const ended = await site.run(async (host) => {
      const wasEmpty = guest.host !== host;
      await lab('down', host, 'osd-1');
      await lab('up', host);
      // The host is back before its OSD is.
      await eventually(async () => (await ceph('osd ok-to-stop 2')).status === 16);
      seen.push({ wasEmpty, flags: await flags(), next: logOf('host-2') });
      await lab('up', 'osd-1');
    });
    expect(ended).toMatch(/ 0 failed.*Exit code 0$/s);
    expect(seen).toEqual([{ wasEmpty: true, flags: { 'host-1': ['noout'] }, next: [] }]);
    expect(hosts.map(logOf)).toEqual([['upgrade', 'reboot'], ['upgrade'], []]);
    expect([await flags(), (await ceph('health')).stdout]).toEqual([{}, 'HEALTH_OK\n']);
    expect(services.map(({ status }) => status)).toEqual(['enabled', 'enabled', 'enabled']);
  } finally {
    await sandbox.close();
  }
}, 240_000);

test('ok-to-stop passes two hosts that cannot both be spared, so the recipe takes one at a time', async () => {
  const answers = await Promise.all(['1', '2', '1 2'].map((ids) => ceph(`osd ok-to-stop ${ids}`)));
  expect(answers.map(({ status }) => status)).toEqual([0, 0, 16]);
  expect(readFileSync(join(__dirname, '../../../examples/patch-ceph/rackhand.yaml'), 'utf8')).toMatch(
    /^ {4}maxUnavailable: 1$/m,
  );
});

test('ok-to-stop passes an unknown ID, while the recipe fails on an unknown host, as noout does', async () => {
  expect((await ceph('osd ok-to-stop 99')).status).toBe(0);
  expect(await ask('ceph-can-spare', 'host-9')).toEqual(says('error', 'host-9'));
  expect((await ceph('osd set-group noout host-9')).status).toBe(22);
});

test("the only monitor's host cannot be spared", async () => {
  // The lab's monitor is named "a".
  await ceph('osd crush rename-bucket host-3 a');
  const verdict = await ask('ceph-can-spare', 'a');
  await ceph('osd crush rename-bucket a host-3');
  expect(verdict).toEqual(says('no', 'monitor'));
});

test("health exits with 0 under somebody's noout, while the recipe says no", async () => {
  await ceph('osd set-group noout host-2');
  const [health, verdict] = await Promise.all([ceph('health'), ask('ceph-healthy', 'host-1')]);
  await ceph('osd unset-group noout host-2');
  expect(health).toEqual({ status: 0, stdout: expect.stringContaining('HEALTH_WARN') });
  expect(verdict).toEqual(says('no', 'flags'));
});

test('ok-to-stop passes while another OSD hangs, and the recipe says no', async () => {
  const pid = Number(readFileSync(join(setting('LAB_HOSTS_DIR'), 'osd-3.pid'), 'utf8'));
  process.kill(pid, 'SIGSTOP');
  try {
    const [plain, verdict] = await Promise.all([ceph('osd ok-to-stop 1'), ask('ceph-can-spare', 'host-1')]);
    expect([plain.status, verdict]).toEqual([0, says('no', 'osd.3 does not answer')]);
  } finally {
    process.kill(pid, 'SIGCONT');
  }
});

test('the recipe says no from the moment that another OSD has stopped', async () => {
  await lab('down', 'osd-2');
  expect(await ask('ceph-can-spare', 'host-1')).toEqual(says('no', 'osd.2 does not answer'));
});
