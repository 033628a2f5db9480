import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { transpile, ModuleKind, ScriptTarget } from 'typescript';
import { check } from '../../src/hooks/check';
import { workRequestOf } from '../../src/model/commands';
import { shortfallOf } from '../../src/model/owed-hooks';
import { maintainMachine } from '../../src/operations/maintain-machine';
import { connectionOf } from '../../src/providers/commands/ansible-connection';
import { sshArgumentsIn } from '../../src/providers/commands/ssh-arguments';
import { folderWith } from '../config/scratch';
import { siteWith } from '../support/commands';
import { eventually } from '../support/eventually';

describe("an inventory's ssh arguments", () => {
  test.each([
    ['-J ops@bastion', ['-J', 'ops@bastion']],
    [`-C -o ProxyCommand="ssh -W %h:%p 'a b'" -oPort=22`, ['-C', '-o', "ProxyCommand=ssh -W %h:%p 'a b'", '-oPort=22']],
    ['', []],
    ['-o UserKnownHostsFile=/dev/null -C -oUserKnownHostsFile=/dev/null', ['-C']],
  ])('%j are split as a shell would', (text, words) => expect(sshArgumentsIn(text)).toEqual(words));

  test.each(['-J {{ bastion }}', '-o "open', '-N', 'other-host', '-J'])('%j are refused', (text) =>
    expect(sshArgumentsIn(text)).toBeUndefined(),
  );
});

describe("Ansible's connection to a host", () => {
  const configured = { ssh_args: '-C', ssh_common_args: '-J outer', remote_user: 'ops', port: 2200 };
  const settings = Object.entries(configured).map(([name, value]) => ({ name, value, origin: 'ansible.cfg' }));

  test("takes from ansible.cfg what the host's variables do not say", () => {
    const variables = { ansible_ssh_common_args: '-J inner', ansible_private_key_file: 'key', ansible_user: null };
    expect(connectionOf('web', { variables, settings })).toMatchObject({
      login: { host: 'web', sshArguments: ['-C', '-p', '2200', '-i', 'key', '-l', 'ops', '-J', 'inner'] },
      sshArgs: ['-C'],
    });
  });

  test('prefers ansible_ssh_host to ansible_host, as Ansible does', () => {
    const variables = { ansible_host: 'a', ansible_ssh_host: 'b' };
    expect(connectionOf('web', { variables, settings })).toMatchObject({ login: { host: 'b' } });
  });

  test('names the source of what ssh cannot be told', () => {
    const templated = [{ name: 'ssh_args', value: '-J {{ bastion }}', origin: 'ansible.cfg' }];
    expect(connectionOf('web', { variables: {}, settings: templated })).toBe(
      'ssh cannot use the ssh_args of ansible.cfg',
    );
    expect(connectionOf('web', { variables: { ansible_connection: 'paramiko' }, settings })).toBe(
      'ssh cannot use its ansible_connection',
    );
  });
});

describe("a playbook's digest", () => {
  const files = {
    'plays/site.yml': `- hosts: all
  vars_files: ["{{ playbook_dir }}/../shared/sizes.yml"]
  roles: [base]
  tasks: [{ include_tasks: "os-{{ ansible_os_family }}.yml" }, { import_tasks: steps/one.yml }]`,
    'plays/os-Debian.yml': '[]',
    'plays/steps/one.yml': '- include_tasks: two.yml',
    'plays/steps/two.yml': '- include_tasks: one.yml',
    'plays/group_vars/all': 'a: 1',
    'plays/roles/base/templates/motd': 'a',
    'roles/other/tasks/main.yml': '[]',
    'shared/sizes.yml': 'a: 1',
    'ansible.cfg': '[defaults]',
    'plays/collections/ansible_collections/site/own/plugins/modules/patch.py': '',
    'collections/ansible_collections/community/general/MANIFEST.json': '{}',
  };
  const digest = (changed = {}) =>
    siteWith({ commands: { play: { ansible: 'plays/site.yml' } } }, { ...files, ...changed }).clouds.command('play')
      .digest;

  test.each(Object.keys(files))('changes with %s', (file) => {
    expect(digest({ [file]: `${files[file]}\n` })).not.toBe(digest());
  });

  test('does not change with its place, or with files that it does not use', () => {
    expect(digest({ 'plays/other.yml': '[]', 'plays/run.log': 'a', 'roles/.git/HEAD': 'a' })).toBe(digest());
  });
});

test('a program and its children are stopped when their worker is killed', async () => {
  const compiled = (file: string) =>
    transpile(readFileSync(join(__dirname, '../../src', file), 'utf8'), {
      module: ModuleKind.CommonJS,
      target: ScriptTarget.ES2022,
      esModuleInterop: true,
    });
  const folder = folderWith({
    'providers/commands/program.js': compiled('providers/commands/program.ts'),
    // The program is given no cause to use these.
    ...{ 'providers/errors.js': '', 'config/errors.js': '', 'contract/duration.js': '' },
  });
  const script = `(trap 'touch stopped; exit' TERM; touch begun; while [ -e begun ]; do sleep 0.1; done) 2>/dev/null & wait`;
  const program = { argv: ['sh', '-c', script], env: {}, timeoutMs: 600_000, endsWithWorker: true };
  writeFileSync(
    join(folder, 'worker.js'),
    `require('./providers/commands/program').runProgram(${JSON.stringify(program)}); console.log('watched');`,
  );
  const env = { NODE_PATH: join(__dirname, '../../node_modules') };
  const worker = spawn(process.execPath, ['worker.js'], { cwd: folder, env });
  await once(worker.stdout, 'data');
  await eventually(() => existsSync(join(folder, 'begun')));
  worker.kill('SIGKILL');
  expect(await eventually(() => existsSync(join(folder, 'stopped')))).toBe(true);
});

test('workflow hooks on different task queues do not stand in for each other', () => {
  const on = (taskQueue: string) => ({ type: 'workflow', taskQueue, before: 'drain', after: 'undrain' });
  const leftOut = { hooks: [{ spec: on('east') }] };
  expect(shortfallOf(leftOut, [on('east')])).toBeUndefined();
  expect(shortfallOf(leftOut, [on('west')])).toContain('must also pass workflow drain/undrain on east');
});

test('the plan refuses a query with no sample that would only be asked afterwards', async () => {
  const prometheus = createServer((request, response) => {
    const result = request.url!.includes('typo') ? [] : [{ value: [1, '0'] }];
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ status: 'success', data: { resultType: 'vector', result } }));
  });
  await once(prometheus.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(prometheus.address() as AddressInfo).port}`;
  const { clouds } = siteWith({
    clouds: { site: { provider: 'ssh', hosts: ['web-1'] } },
    checks: { down: { prometheus: url, query: 'up' }, typo: { prometheus: url, query: 'up{typo="{name}"}' } },
  });
  const ref = { cloud: 'site', kind: 'host', id: 'web-1', name: 'web-1' };
  const plan = (name: string, more = {}) =>
    check.onWorker.plan({ machine: { ref, planned: 'stop', ...more } }, { spec: { name, when: 'after' }, clouds });
  try {
    await expect(plan('typo')).rejects.toThrow('a label may be mistyped');
    expect((await plan('down')).after).toHaveLength(1);
    expect((await plan('typo', { needsRepair: true })).after).toHaveLength(1);
    expect((await plan('typo', { planned: 'destroy', isRedeployed: true })).after).toHaveLength(1);

    const planReboot = (rebootIf: string, wasLeftOut = false) => {
      const request = workRequestOf(maintainMachine.work({ rebootIf }), ref, true, wasLeftOut);
      return clouds.planWork({ ...request, login: undefined }, new AbortController().signal);
    };
    await expect(planReboot('typo')).rejects.toThrow('a label may be mistyped');
    expect([await planReboot('down'), await planReboot('typo', true)]).toMatchObject([
      { commands: [] },
      { commands: [] },
    ]);
  } finally {
    prometheus.close().closeAllConnections();
  }
});
