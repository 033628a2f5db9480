import { readFileSync } from 'node:fs';
import { checkClouds } from '../../../src/providers/check';
import { machineOf } from '../../../src/providers/commands/machine';
import { Unreachable } from '../../../src/providers/commands/ssh';
import { call } from '../../support/commands';
import { fileOn, labSite, on, setting } from './lab';

const inventory = '[web]\nhost-1\nhost-2\n[db]\nhost-3\n[prod:children]\nweb\n';

function playing(hosts: string, tasks: object[], entry: object = { inventory: 'hosts' }, play = {}) {
  const site = labSite(
    { commands: { play: { ansible: 'play.yml', passEnv: ['ANSIBLE_CONFIG'], ...entry } } },
    { hosts: inventory, 'play.yml': JSON.stringify([{ hosts, gather_facts: false, tasks, ...play }]) },
    { ANSIBLE_CONFIG: setting('ANSIBLE_CONFIG') },
  );
  return { ...site, command: site.clouds.command('play') };
}

const named = (name: string) => machineOf('prod', { exists: true, id: 'an-id', name }, '{name}');

test('runs a playbook on the one machine, and evaluates none of its values', async () => {
  const file = fileOn('host-1');
  const { command, runOn } = playing('all', [
    { shell: `echo '{{ rackhand_name }} {{ rackhand_cloud }}' >${file.name}` },
  ]);
  const run = await runOn('host-1');
  expect(await command.start({ ...run, machine: { ...run.machine, cloud: '{{ 6 * 7 }}' } }, call)).toMatchObject({
    state: 'succeeded',
  });
  expect(file.read()).toBe('host-1 {{ 6 * 7 }}\n');
  expect(await on('host-2', `cat ${file.name} || true`)).toBe('');
});

test('needs no inventory, and quotes a task that fails', async () => {
  const { command, runOn } = playing('all', [{ fail: { msg: 'the disk is full' } }], {});
  expect(await command.start(await runOn('host-1'), call)).toMatchObject({
    state: 'failed',
    status: 2,
    message: expect.stringContaining('the disk is full'),
  });
});

test('runs over ssh, whatever transport the settings of Ansible name', async () => {
  const file = fileOn('host-1');
  const entry = { env: { ANSIBLE_TRANSPORT: 'local' } };
  const { command, runOn } = playing('all', [{ shell: `uname -n >${file.name}` }], entry);
  expect(await command.start(await runOn('host-1'), call)).toMatchObject({ state: 'succeeded' });
  expect(file.read()).toBe('host-1\n');
});

/** A jump host that only the lab's host-1 is behind, whatever name is asked for. */
const toHost1 = () => {
  const port = /Host host-1\n +Port (\d+)/.exec(readFileSync(setting('LAB_SSH_CONFIG'), 'utf8'))![1];
  const relay = `import socket, sys, os, select
s = socket.create_connection(('127.0.0.1', ${port}))
while True:
    source = select.select([s.fileno(), 0], [], [])[0][0]
    data = os.read(source, 65536)
    if not data: break
    os.write(s.fileno() if source == 0 else 1, data)`;
  return { relay, args: `-o "ProxyCommand=python3 relay" -o HostKeyAlias=[127.0.0.1]:${port}` };
};
const inCfg = (line: string) => ({ 'ansible.cfg': `[ssh_connection]\n${line}\n` });
const inVars = (file: string, variables: object) => ({ [file]: JSON.stringify(variables) });

function routed(cloud: object, files: Record<string, string>, tasks: object[] = [], env = {}) {
  const site = labSite(
    {
      clouds: { lab: { provider: 'ssh', ...cloud } },
      // The lab's logins get no terminal, which Ansible asks for unless it pipelines.
      commands: {
        play: {
          ansible: 'plays/play.yml',
          env: { ANSIBLE_PIPELINING: 'true', ANSIBLE_PYTHON_INTERPRETER: '/usr/bin/python3' },
        },
      },
      checks: { first: { ssh: '[ $(uname -n) = host-1 ]' } },
    },
    {
      'inventory/hosts': 'host-2\n',
      'plays/play.yml': JSON.stringify([{ hosts: 'all', gather_facts: false, tasks }]),
      ...files,
    },
    env,
  );
  return { ...site, command: site.clouds.command('play') };
}
const fromInventory = { inventory: 'inventory/hosts' };
const plain = { hosts: ['host-2'] };

test.each([
  ['ansible.cfg', (args: string) => inCfg(`ssh_args = -C\n  ${args}`)],
  ['group_vars', (args: string) => inVars('inventory/group_vars/all', { ansible_ssh_common_args: args })],
])('logins and playbooks both take the jump host in %s', async (_, filesWith) => {
  const { relay, args } = toHost1();
  const file = fileOn('host-1');
  const site = routed(fromInventory, { relay, ...filesWith(args) }, [{ shell: `uname -n >${file.name}` }]);
  const run = await site.runOn('host-2');
  expect(await site.clouds.check('first').ask(run.machine, call)).toMatchObject({ answer: 'yes' });
  expect(await site.command.start(run, call)).toMatchObject({ state: 'succeeded' });
  expect(file.read()).toBe('host-1\n');
});

test("logins obey the worker's own ANSIBLE_ variables", async () => {
  const { relay, args } = toHost1();
  const { clouds, machine } = routed(fromInventory, { relay }, [], { ANSIBLE_SSH_EXTRA_ARGS: args });
  expect(await clouds.check('first').ask(await machine('host-2'), call)).toMatchObject({ answer: 'yes' });
});

test.each([
  ['a jump host in ansible.cfg', plain, inCfg('ssh_common_args = -J host-3'), 'through host-3, but'],
  [
    'a jump host beside it',
    fromInventory,
    inVars('plays/group_vars/all', { ansible_ssh_args: '-J host-3' }),
    'through host-3, but',
  ],
  ['a port beside it', fromInventory, inVars('plays/host_vars/host-2', { ansible_port: 1 }), 'port 1, but'],
  [
    'a local connection',
    plain,
    inVars('plays/group_vars/all', { ansible_connection: 'local' }),
    'its ansible_connection',
  ],
])("refuses a playbook that has %s, which Rackhand's own logins lack", async (_, cloud, files, words) => {
  const { command, machine } = routed(cloud, files);
  await expect(command.validate(await machine('host-2'), call)).rejects.toThrow(words);
});

test('checks host keys, whatever the inventory says', async () => {
  const lax = '-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null';
  const vars = { ansible_host_key_checking: false, ansible_ssh_args: lax, ansible_ssh_common_args: lax };
  const file = fileOn('host-1');
  const { clouds, runOn } = labSite(
    { commands: { play: { ansible: 'play.yml', inventory: 'hosts.json', passEnv: ['ANSIBLE_CONFIG'] } } },
    {
      // A user of its own, so that no login of another test is shared.
      'hosts.json': JSON.stringify({ all: { hosts: { 'host-1': { ...vars, ansible_user: 'nobody' } } } }),
      'play.yml': JSON.stringify([{ hosts: 'all', gather_facts: false, tasks: [{ shell: `echo ran >${file.name}` }] }]),
    },
    { ANSIBLE_CONFIG: setting('ANSIBLE_CONFIG') },
  );
  expect(await clouds.command('play').start(await runOn('host-1'), call)).toMatchObject({
    state: 'failed',
    message: expect.stringContaining('Host key verification failed'),
  });
  expect(file.read()).toBe('');
});

test('begins no play for a machine that cannot be reached, so that it can be skipped or waited for', async () => {
  const { command } = playing('all', [{ shell: 'true' }], {});
  const machine = { cloud: 'lab', id: 'host-9', name: 'host-9', login: { host: 'host-9' } };
  await expect(command.start({ machine, key: 'k' }, call)).rejects.toThrow(Unreachable);
});

test('fails where Ansible succeeds with no task run', async () => {
  const { command, runOn } = playing('all', []);
  expect(await command.start(await runOn('host-1'), call)).toMatchObject({
    state: 'failed',
    message: expect.stringContaining('ran no task'),
  });
});

test('runs nothing on the wrong instance', async () => {
  await on('host-3', 'mkdir -p /run/cloud-init && echo right-id >/run/cloud-init/.instance-id');
  const file = fileOn('host-3');
  const { command } = playing('all', [{ shell: `echo ran >${file.name}` }]);
  await expect(command.start({ machine: named('host-3'), key: 'k' }, call)).rejects.toThrow(
    'its instance ID is right-id',
  );
  expect(file.read()).toBe('');
});

test.each([
  ["a group's name", 'all', 'web', 'hosts', 'would run on host-1, host-2'],
  ['a machine that no play has', 'db', 'host-1', 'hosts', 'has no play for host-1'],
  ['a machine that the inventory lacks', 'all', 'host-9', 'hosts', 'exit status 1'],
  ['a missing inventory', 'all', 'host-1', 'nowhere', 'exit status 1'],
])('refuses %s in the plan', async (_, hosts, name, file, words) => {
  const { command } = playing(hosts, [{ shell: 'true' }], { inventory: file });
  await expect(command.validate(named(name), call)).rejects.toMatchObject({
    type: 'InvalidInput',
    message: expect.stringContaining(words),
  });
});

test('has `rackhand check` parse each playbook', async () => {
  expect(await checkClouds(playing('all', []).clouds, [])).toContainEqual([
    'ok',
    'Command play',
    'ansible-playbook accepts play.yml',
  ]);
  expect(await checkClouds(playing('all', [], {}, { taks: [] }).clouds, [])).toContainEqual([
    'FAIL',
    'Command play',
    expect.stringContaining('--syntax-check'),
  ]);
});

test("lists an inventory's hosts with their groups as tags, and reaches each as Ansible would", async () => {
  const hosts = `${inventory}[other]\nalias ansible_host=host-3\nlocalhost\nodd ansible_host="{{ x }}"\n`;
  const { clouds, machine } = labSite(
    {
      clouds: { lab: { provider: 'ssh', inventory: 'hosts' } },
      checks: { third: { ssh: '[ $(uname -n) = host-3 ]' } },
    },
    { hosts },
  );
  const listed = await clouds.get('lab').listings.host(call, {});
  expect(Object.fromEntries(listed.map(({ id, tags }) => [id, tags.sort()]))).toMatchObject({
    'host-1': ['prod', 'web'],
    'host-3': ['db'],
  });
  expect(await clouds.check('third').ask(await machine('alias'), call)).toMatchObject({ answer: 'yes' });
  await expect(machine('localhost')).rejects.toThrow('no plain host name');
  await expect(machine('odd')).rejects.toThrow('ansible_host');
});

test("follows the route that only the inventory's ssh arguments give", async () => {
  const { clouds, machine } = labSite(
    { clouds: { lab: { provider: 'ssh', inventory: 'hosts' } }, checks: { any: { ssh: 'true' } } },
    {
      hosts: [
        `host-1 ansible_ssh_common_args='-o "ProxyCommand=sh -c \\"echo by the jump host >&2\\""'`,
        'host-2 ansible_ssh_extra_args="-C -o ConnectionAttempts=2"',
        'host-3 ansible_ssh_args="-J {{ bastion }}"',
      ].join('\n'),
    },
  );
  const ask = async (name: string) => clouds.check('any').ask(await machine(name), call);
  expect(await ask('host-1')).toMatchObject({ answer: 'error', unreachable: true });
  expect(await ask('host-2')).toMatchObject({ answer: 'yes' });
  await expect(ask('host-3')).rejects.toThrow('ansible_ssh_args');
});

test('refuses a missing inventory, and does not take it for an empty one', async () => {
  const { clouds } = labSite({ clouds: { lab: { provider: 'ssh', inventory: 'nowhere' } } });
  await expect(clouds.get('lab').listings.host(call, {})).rejects.toThrow('cannot be read');
});
