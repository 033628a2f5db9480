import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually';
import { endingsOf } from '../../support/fleet';
import { ledgerOf } from '../../support/ledger';
import { endOf, failureOf, Rig, statusOf } from '../../support/rig';
import { fileOn, lab, on, reboot, setting } from './lab';

const hosts = ['host-1', 'host-2', 'host-3'];
const rig = new Rig();
const { leftOut, isIn } = ledgerOf(rig);
const hooks = [
  { type: 'alertmanager', name: 'main' },
  { type: 'check', name: 'serving' },
];

/** A file of one name in each host's home. */
function flag() {
  const { name } = fileOn('host-1');
  const path = (host: string) => join(setting('LAB_HOSTS_DIR'), host, 'home', name);
  return {
    name,
    set: (host: string) => writeFileSync(path(host), ''),
    unset: (host: string) => rmSync(path(host), { force: true }),
    read: (host: string) => on(host, `cat ${name} 2>/dev/null || true`),
  };
}
const [outdated, kernel, broken, held, log, rebootAsked] = Array.from({ length: 6 }, flag);
const upgrade = `echo upgrade >>${log.name}; echo Unpacking libc6
while [ -e ${held.name} ]; do sleep 0.1; done
if [ -e ${broken.name} ]; then echo 'dpkg: no space left on device' >&2; exit 100; fi
if [ -e ${kernel.name} ]; then touch /run/reboot-required; fi
rm -f ${outdated.name}`;

const settings = (more = {}) =>
  JSON.stringify({
    ssh: { config: setting('LAB_SSH_CONFIG') },
    clouds: {
      lab: { provider: 'ssh', hosts, reboot: `echo yes >${rebootAsked.name}` },
      sandbox: { sshHost: '{name}' },
    },
    commands: { upgrade: { ssh: upgrade }, note: { ssh: `echo note >>${log.name}` }, local: { exec: ['true'] } },
    checks: {
      outdated: { ssh: `test -e ${outdated.name}` },
      'needs-reboot': { ssh: 'test -e /run/reboot-required' },
      serving: { ssh: 'true' },
    },
    alertmanagers: { main: { url: setting('LAB_ALERTMANAGER_URL') } },
    ...more,
  });

beforeAll(async () => {
  rig.writeFile('bin/.keep', '');
  symlinkSync(setting('LAB_SSH'), join(rig.folder, 'bin/ssh'));
  await rig.open({ files: { 'rackhand.yaml': settings() }, env: { PATH: `${rig.folder}/bin:/usr/bin:/bin` } });
});
afterEach(() => {
  for (const each of [outdated, kernel, broken, held, log, rebootAsked]) hosts.forEach(each.unset);
});
afterAll(() => rig.close());

const startRound = () =>
  rig.start('runFleet', {
    select: { cloud: 'lab', kind: 'host', name: 'host-*', max: 3 },
    each: {
      workflow: 'maintainMachine',
      input: { onlyIf: 'outdated', run: ['upgrade'], rebootIf: 'needs-reboot', hooks },
    },
    concurrency: 1,
    maxFailures: 3,
  });

async function silencesOf({ workflowId }: { workflowId: string }) {
  const all = await (await fetch(`${setting('LAB_ALERTMANAGER_URL')}/api/v2/silences`)).json();
  const own = all.filter(({ comment }) => comment.includes(workflowId));
  return own.map(({ comment, status }) => `${comment.split(' ')[0]} ${status.state}`).sort();
}

test('a fleet patches only the hosts that need it, and reboots only those that ask, under silences', async () => {
  ['host-1', 'host-3'].forEach(outdated.set);
  kernel.set('host-3');
  const fleet = await startRound();
  await eventually(() => rebootAsked.read('host-3'));
  expect(await silencesOf(fleet)).toEqual(['host-1 expired', 'host-3 active']);
  await reboot('host-3');

  expect(endingsOf(await fleet.result())).toEqual(['maintained', 'unchanged', 'maintained']);
  expect(await Promise.all(hosts.map(log.read))).toEqual(['upgrade\n', '', 'upgrade\n']);
  expect(await Promise.all(hosts.map(rebootAsked.read))).toEqual(['', '', 'yes\n']);
  expect(await silencesOf(fleet)).toEqual(['host-1 expired', 'host-3 expired']);
});

test('a command runs exactly once, although its worker is killed and its operation is cancelled', async () => {
  held.set('host-1');
  const run = await rig.start('maintainMachine', { cloud: 'lab', hostId: 'host-1', run: ['upgrade', 'note'] });
  await statusOf(run, ({ activity }) => activity?.endsWith('Unpacking libc6'));
  await rig.workers.at(-1)!.stop('SIGKILL');
  await run.cancel();
  await rig.startWorker();
  await eventually(async () => (await run.describe()).raw.pendingActivities?.some(({ attempt }) => attempt! > 1));
  held.unset('host-1');
  expect(await endOf(run)).toBe('CANCELLED');
  expect((await statusOf(run)).summary).toBe('Cancelled; command "upgrade" has succeeded; command "note" has not run');
  expect(await log.read('host-1')).toBe('upgrade\n');
  expect((await leftOut('host-1')).why).toContain('"note" has not run');
  await rig.run('setPower', { cloud: 'lab', hostId: 'host-1', power: 'on' });
  await isIn('host-1');
});

test('a failed upgrade halts the fleet, quotes its last lines, and leaves that host out', async () => {
  hosts.forEach(outdated.set);
  broken.set('host-2');
  const fleet = await startRound();
  const result = await fleet.result();
  expect([result.outcome, ...endingsOf(result)]).toEqual(['halted', 'maintained', 'OperationFailed']);
  expect(JSON.stringify(result)).toContain('exit status 100: Unpacking libc6 | dpkg: no space left on device');
  expect((await leftOut('host-2')).why).toContain('no space left');
  expect([await log.read('host-3'), ...(await silencesOf(fleet))]).toEqual(['', 'host-1 expired', 'host-2 expired']);

  await rig.run('setPower', { cloud: 'lab', hostId: 'host-2', power: 'on', hooks });
  await isIn('host-2');
});

test("a cloud's server is not disrupted under a command, and only a new boot ID proves its reboot", async () => {
  const server = rig.sandbox.openstack.nova.addServer({ name: 'host-2' });
  const target = { cloud: 'sandbox', serverId: server.id };
  held.set('host-2');
  const first = await rig.start('maintainMachine', { ...target, run: ['upgrade'] });
  await eventually(() => log.read('host-2'));
  await first.terminate();
  for (const [workflow, input] of [
    ['terminateServer', {}],
    ['maintainMachine', { run: ['local'] }],
  ] as const) {
    const run = await rig.start(workflow, { ...target, ...input });
    await statusOf(run, ({ activity }) => activity === 'Waiting for command "upgrade" to end on host-2');
    await run.cancel();
    await endOf(run);
  }
  held.unset('host-2');

  const run = await rig.start('maintainMachine', { ...target, run: ['note'], reboot: true });
  await statusOf(run, ({ activity }) => activity?.includes('new boot ID'));
  await reboot('host-2');
  expect(await run.result()).toMatchObject({ outcome: 'maintained', rebooted: true });
  await isIn(server.id);
});

test('a server that ssh does not reach can be rebooted, past its before check and its before command', async () => {
  const { id: serverId } = rig.sandbox.openstack.nova.addServer({ name: 'host-3' });
  const hooks = [
    { type: 'check', name: 'serving' },
    { type: 'command', before: 'note' },
  ];
  await lab('down', 'host-3');
  const run = await rig.start('setPower', { cloud: 'sandbox', serverId, power: 'reboot', hooks });
  await statusOf(run, ({ phase }) => phase === 'after-hooks').finally(() => lab('up', 'host-3'));
  expect([(await run.result()).outcome, await log.read('host-3')]).toEqual(['changed', '']);
});

test('an unknown host key is refused before any hook', async () => {
  rig.writeFile('config', `HostKeyAlias unknown\n${readFileSync(setting('LAB_SSH_CONFIG'), 'utf8')}`);
  rig.writeFile('rackhand.yaml', settings({ ssh: { config: 'config' } }));
  await rig.workers.at(-1)!.stop();
  await rig.startWorker();
  const run = await rig.start('maintainMachine', { cloud: 'lab', hostId: 'host-1', run: ['upgrade'], hooks });
  expect(await failureOf(run)).toMatchObject({ type: 'InvalidInput', message: expect.stringContaining('host key') });
  expect(await silencesOf(run)).toEqual([]);
});
