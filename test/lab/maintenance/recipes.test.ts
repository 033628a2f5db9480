import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { eventually } from '../../support/eventually';
import { on, reboot } from './lab';
import { homeOf, hosts, logOf, setHost, silencedHosts, useRecipes, withoutMonitoring, withShortWaits } from './recipe';

const recipe = useRecipes();
const succeeded = / 0 failed.*Exit code 0$/s;

describe('the Debian recipe', () => {
  test('patches the hosts that need it, and reboots the one with a new kernel under a silence', async () => {
    await Promise.all(['', 'openssl', 'kernel'].map((updates, n) => setHost(hosts[n], { updates })));
    const silenced: string[][] = [];
    const ended = await recipe('patch-debian', withShortWaits).run(async (host) => {
      silenced.push(await silencedHosts());
      await reboot(host);
    });
    expect(ended).toMatch(succeeded);
    expect(hosts.map(logOf)).toEqual([[], ['upgrade'], ['upgrade', 'reboot']]);
    expect([...silenced, await silencedHosts()]).toEqual([['host-3'], []]);
  });

  test('halts at a host that stops answering Prometheus, although its last sample still says up', async () => {
    await setHost('host-1', { updates: 'openssl', fault: 'exporter' });
    await setHost('host-2', { updates: 'openssl' });
    const site = recipe('patch-debian', (text) => withShortWaits(text, '4s, timeout: 6s'));
    await eventually(async () => (await site.ask('scraped', 'host-1')).answer === 'yes');
    try {
      expect(await site.run(reboot)).toMatch(/HookFailed.*"scraped".*Exit code 1$/s);
      expect([logOf('host-1'), logOf('host-2'), await silencedHosts()]).toEqual([['upgrade'], [], []]);
    } finally {
      rmSync(join(homeOf('host-1'), 'metrics/hang.prom'), { force: true });
      await reboot('host-1');
    }
  });

  test('reboots for reboot-required, where the kernel is current', async () => {
    await setHost('host-1');
    await on('host-1', 'touch /run/reboot-required');
    expect(await answersOf('patch-debian')).toEqual(['yes', 'yes']);
  });
});

test('the RHEL recipe does the same round, also without its monitoring', async () => {
  await Promise.all(['kernel', '', 'openssl'].map((updates, n) => setHost(hosts[n], { updates })));
  expect(await recipe('patch-rhel', withoutMonitoring).run(reboot)).toMatch(succeeded);
  expect(hosts.map(logOf)).toEqual([['upgrade', 'reboot'], [], ['upgrade']]);
});

test('the Ansible recipe runs its playbook on the hosts of one group that need it', async () => {
  await Promise.all(['', 'dbus', 'openssl'].map((updates, n) => setHost(hosts[n], { updates })));
  expect(await recipe('patch-ansible', withShortWaits).run(reboot)).toMatch(succeeded);
  expect(hosts.map(logOf)).toEqual([[], ['upgrade', 'reboot'], []]);
});

async function answersOf(name: string) {
  const { ask } = recipe(name);
  return [(await ask('needs-patching', 'host-1')).answer, (await ask('needs-reboot', 'host-1')).answer];
}

test.each([
  ['debian', 'a new kernel without reboot-required', { newKernel: true }, ['yes', 'yes']],
  ['debian', 'a kernel that needrestart cannot tell', { updates: 'tar', fault: 'kernel-unknown' }, ['yes', 'error']],
  ['debian', 'a mirror that is down', { fault: 'mirror' }, ['error', 'no']],
  ['debian', 'a refused sudo', { fault: 'sudo' }, ['error', 'error']],
  ['rhel', 'the 0 of needs-restarting', {}, ['no', 'no']],
  ['rhel', 'the 1 of needs-restarting', { newKernel: true }, ['yes', 'yes']],
  ['rhel', 'the 1 of a failing dnf', { fault: 'dnf' }, ['error', 'error']],
  ['rhel', 'a mirror that is down', { fault: 'mirror' }, ['error', 'no']],
  ['rhel', 'a refused sudo', { fault: 'sudo' }, ['error', 'error']],
])('on %s, %s (%j) answers needs-patching and needs-reboot with %j', async (system, _, state, answers) => {
  await setHost('host-1', state);
  expect(await answersOf(`patch-${system}`)).toEqual(answers);
});

const shipped = (path: string) => parse(readFileSync(join(__dirname, '../../../examples', path), 'utf8'));

test.each(['ansible', 'ceph'])("the %s recipe has the Debian recipe's checks", (name) => {
  expect(shipped(`patch-${name}/rackhand.yaml`).checks).toMatchObject(shipped('patch-debian/rackhand.yaml').checks);
});

test.each(['debian', 'rhel', 'ansible', 'ceph'])(
  "the %s recipe outwaits Prometheus's lag before its silence ends",
  (name) => {
    const [{ hooks }] = Object.values(shipped(`patch-${name}/rackhand.yaml`).policies);
    expect(hooks[0].type).toBe('alertmanager');
    // With no `for`, a Prometheus check must hold for 90 s.
    expect(hooks).toContainEqual({ type: 'check', name: 'scraped', when: 'after' });
  },
);
