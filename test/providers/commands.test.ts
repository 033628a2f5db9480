import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { observe } from '../../src/activities/observe';
import { remember } from '../../src/config/redaction';
import { consentTo, effectsOf, planChange, stopOf } from '../../src/model/effects';
import { checkClouds } from '../../src/providers/check';
import { machineOf } from '../../src/providers/commands/machine';
import { lastLines, lastWholeLine, TAIL_BYTES } from '../../src/providers/commands/output';
import { KEPT_BYTES, runProgram } from '../../src/providers/commands/program';
import { refuseSharedName } from '../../src/providers/commands/shared-name';
import { call, siteWith } from '../support/commands';
import { eventually } from '../support/eventually';

const machine = { cloud: 'prod', id: 'id-1', name: 'web-1' };
const run = { machine, key: 'k' };
const sh = (script: string) => ['sh', '-c', script];
const commandOf = (entry: object) => siteWith({ commands: { job: entry } }).clouds.command('job');

describe("a machine's name", () => {
  test.each([
    '-v',
    'other@host',
    'a b',
    'a;b',
    '$(a)',
    'web.*',
    'a"}',
    '!a',
    'a,b',
    'a:b',
    '{{ 1 }}',
    'a\n',
    'wéb',
    'localhost',
    'LocalHost.localdomain',
    '127.1',
    '0x7f000001',
    'a'.repeat(64),
  ])('is refused if it is %j', (name) => {
    expect(() => machineOf('prod', { exists: true, id: 'id-1', name }, '{name}.example')).toThrow('no plain host name');
  });

  test('leads to ssh only through the sshHost of its cloud', async () => {
    const facts = { exists: true, id: 'id-1', name: 'web-1', addresses: ['-v', '192.0.2.7'] };
    expect(machineOf('prod', facts, '{name}.example').login).toEqual({ host: 'web-1.example', instanceIds: ['id-1'] });
    expect(machineOf('prod', facts, '{address}').login.host).toBe('192.0.2.7');
    expect(() => machineOf('prod', { ...facts, addresses: [] }, '{address}')).toThrow('gives no address');
    await expect(commandOf({ ssh: 'true' }).validate(machineOf('prod', facts, undefined), call)).rejects.toThrow(
      'needs an sshHost',
    );
  });

  test('is refused if the cloud has it twice', async () => {
    const having = (name: string) => ({ listings: { server: async () => [machine, { id: 'id-2', name }] } });
    await expect(refuseSharedName(having('WEB-1'), 'server', machine, call)).rejects.toThrow(
      'id-1 and id-2 are both named',
    );
    await expect(refuseSharedName(having('web-2'), 'server', machine, call)).resolves.toBeUndefined();
  });
});

describe('a command on the worker', () => {
  test("gets a minimal environment, its arguments with no shell, and rackhand.yaml's folder", async () => {
    const script = 'fs.writeFileSync("seen", JSON.stringify([process.env, process.argv.slice(1)]))';
    const entry = { exec: [process.execPath, '-e', script, '{name}/{id} $HOME'], env: { A: 1 }, passEnv: ['B'] };
    const { clouds, folder } = siteWith({ commands: { job: entry } }, {}, () => ({ B: 'b', OS_PASSWORD: 'secret' }));
    await clouds.command('job').start(run, call);
    expect(JSON.parse(readFileSync(join(folder, 'seen'), 'utf8'))).toEqual([
      {
        PATH: '/usr/bin:/bin',
        HOME: folder,
        A: '1',
        B: 'b',
        RACKHAND_NAME: 'web-1',
        RACKHAND_ID: 'id-1',
        RACKHAND_CLOUD: 'prod',
      },
      ['web-1/id-1 $HOME'],
    ]);
  });

  test('tells its last line while it runs, and is not ended by a cancellation', async () => {
    const { clouds, folder } = siteWith({
      commands: { job: { exec: sh('echo working; until [ -e go ]; do sleep 0.1; done') } },
    });
    const [cancel, onLine] = [new AbortController(), jest.fn()];
    const ended = clouds.command('job').start(run, { ...call, signal: cancel.signal }, onLine);
    await eventually(() => onLine.mock.calls.length);
    cancel.abort();
    writeFileSync(join(folder, 'go'), '');
    expect(await ended).toEqual({ state: 'succeeded', lastLine: 'working' });
    expect(onLine).toHaveBeenCalledWith('working');
  });

  test('does not start if its workflow has lost the right to write', async () => {
    const { clouds, folder } = siteWith({ commands: { job: { exec: ['touch', 'ran'] } } });
    const beforeSend = () => Promise.reject(new Error('fenced'));
    await expect(clouds.command('job').start(run, { ...call, beforeSend })).rejects.toThrow('fenced');
    expect(existsSync(join(folder, 'ran'))).toBe(false);
  });

  test('is known afterwards only by what its start returned, or else may be repeated only if it says so', async () => {
    const exec = sh('echo one; echo two; exit 4');
    const memo = await commandOf({ exec }).start(run, call);
    expect(memo).toEqual({
      state: 'failed',
      status: 4,
      message: 'Command "job" on web-1 ended with exit status 4: one | two',
    });
    expect(await commandOf({ exec }).observe({ ...run, sent: { memo } }, call)).toEqual(memo);
    const lost = { ...run, sent: { unconfirmed: true } };
    expect(await commandOf({ exec }).observe(lost, call)).toMatchObject({ state: 'unknown' });
    expect(await commandOf({ exec, repeatable: true }).observe(lost, call)).toMatchObject({ state: 'due' });
  });

  test('fails at its timeout, even if it then exits with 0', async () => {
    const state = await commandOf({ exec: sh('trap "exit 0" TERM; sleep 100 & wait'), timeout: '1s' }).start(run, call);
    expect(state).toMatchObject({ state: 'failed', message: expect.stringContaining('timeout of 1s') });
  });

  test('is refused in the plan and by `rackhand check` if its program or its name is missing', async () => {
    const settings = {
      clouds: { a: { provider: 'ssh', hosts: [] } },
      commands: { a: { exec: ['nothing'] }, b: { ssh: 'true' }, c: { ansible: 'p.yml' }, d: { ansible: 'no.yml' } },
    };
    const { clouds } = siteWith(settings, { 'p.yml': '[]' }, (folder) => ({ PATH: folder }));
    await expect(clouds.command('a').validate(machine, call)).rejects.toThrow('"nothing" is not installed');
    expect(() => clouds.command('e')).toThrow('Unknown command "e"; this worker knows a, b, c, d.');
    expect((await checkClouds(clouds, [])).filter(([verdict]) => verdict === 'FAIL').map(([, , text]) => text)).toEqual(
      ['"nothing" is not', '"ssh" is not', '"ansible-playbook" is not', 'file that is missing'].map((words) =>
        expect.stringContaining(words),
      ),
    );
  });
});

test.each([
  ['exit 0', 'yes'],
  ['echo words; exit 1', 'no'],
  ['echo words >&2; exit 1', 'error'],
  ['exit 16', 'error'],
  ['kill -9 $$', 'error'],
])('a check on the worker takes "%s" for %s', async (script, answer) => {
  const { clouds } = siteWith({ checks: { it: { exec: sh(script) } } });
  expect(await clouds.check('it').ask(machine, call)).toMatchObject({ answer });
});

describe('output', () => {
  const secret = 'correct-horse-battery';
  beforeAll(() => remember(secret));

  test('is kept only at its end, however much there is', async () => {
    let mostHeld = 0;
    const onOutput = ({ buffer }) => (mostHeld = Math.max(mostHeld, buffer.byteLength));
    const argv = sh('yes | head -c 100000000; echo last');
    const { output } = await runProgram({ argv, env: { PATH: '/usr/bin:/bin' }, timeoutMs: 100_000, onOutput });
    expect(lastLines(output).at(-1)).toBe('last');
    expect(mostHeld).toBeLessThan(64 * KEPT_BYTES);
  });

  test('loses its secrets and its control characters', () => {
    expect(lastLines(Buffer.from(`10%\r\u001b[31m${secret}\u001b[0m\u0007 passed-on\n`), ['passed-on'])).toEqual([
      '10%',
      '[redacted] [redacted]',
    ]);
  });

  test('shows no half of a secret at either end', () => {
    expect(lastLines(Buffer.from(secret + 'x'.repeat(TAIL_BYTES - 10))).join()).toMatch(/^x+…$/);
    expect(lastWholeLine(Buffer.from(`done\n${secret.slice(0, 15)}`), [])).toBe('done');
  });
});

test("consent to a plain host's reboot does not cover a script that was edited since", async () => {
  const rebootBy = async (reboot: string) => {
    const cloud = siteWith({ clouds: { a: { provider: 'ssh', hosts: ['web-1'], reboot } } }).clouds.get('a');
    const [facts] = await cloud.listings.host(call, {});
    return effectsOf({ kind: 'hostPower', hostId: 'web-1', power: 'reboot' }, facts, ['stop']);
  };
  const planned = await rebootBy('reboot');
  for (const approved of [planned, [stopOf({ kind: 'host', id: 'web-1' }, planned)]]) {
    expect(planChange(await rebootBy('reboot'), consentTo(approved))).toBeUndefined();
    expect(planChange(await rebootBy('poweroff'), consentTo(approved))).toContain('reboot script');
  }
});

test('plain machines are listed with their tags and zones, and their power cannot be cut', async () => {
  const cloud = siteWith({
    clouds: { a: { provider: 'ssh', hosts: ['web-1', { name: 'db-1', tags: ['db'], zone: 'z' }] } },
  }).clouds.get('a');
  expect(await cloud.listings.host(call, {})).toMatchObject([
    { id: 'web-1', tags: [] },
    { id: 'db-1', tags: ['db'], zone: 'z' },
  ]);
  expect(() => cloud.validate({ kind: 'hostPower', hostId: 'web-1', power: 'off' })).toThrow('cannot be cut');
  await expect(cloud.machine('web-2')).rejects.toMatchObject({ type: 'NotFound' });
});

test('a command holds up a disruption that follows a harmless step, also if one login fails', async () => {
  const { clouds, folder } = siteWith(
    {
      clouds: { a: { provider: 'ssh', hosts: ['web-1'] } },
      commands: { job: { ssh: 'until [ -e go -o ! -e rackhand.yaml ]; do sleep 0.1; done' } },
    },
    { ssh: '#!/bin/sh\nrm "$HOME/restarting" 2>/dev/null && exit 255\nexec sh\n' },
    (folder) => ({ PATH: `${folder}:/usr/bin:/bin` }),
  );
  chmodSync(join(folder, 'ssh'), 0o755);
  const facts = { exists: true, id: 'web-1', name: 'web-1', power: 'on' };
  const next = { kind: 'step', name: 'reboot', summary: 'Reboot', does: ['stop'] };
  const cloud = clouds.get('a');
  jest.spyOn(clouds, 'get').mockReturnValue({ ...cloud, goals: { hostPower: async () => ({ facts, next }) } });
  const goal = { kind: 'hostPower', hostId: 'web-1', power: 'reboot' };
  const nextAfter = async (does: string[]) =>
    (await observe(clouds, { cloud: 'a', goal, trail: [{ name: 'earlier', stamp: '', does }] }, call)).next;

  await clouds.command('job').start({ machine: await clouds.machine('a', facts), key: 'k' }, call);
  writeFileSync(join(folder, 'restarting'), '');
  const seen = [await nextAfter([]), await nextAfter(['stop'])];
  writeFileSync(join(folder, 'go'), '');
  expect(seen).toMatchObject([{ kind: 'wait', for: 'command "job" to end on web-1' }, { kind: 'step' }]);
  await eventually(async () => (await nextAfter([])).kind === 'step');
});

test('sends Prometheus and Alertmanager their tokens, and quotes neither', async () => {
  const seen: unknown[] = [];
  const server = createServer(({ headers: { authorization } }, response) => {
    seen.push(authorization);
    response
      .writeHead(503, { connection: 'close' })
      .end(JSON.stringify({ error: authorization, message: authorization }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const { clouds } = siteWith(
    {
      checks: { a: { prometheus: url, query: 'up', tokenEnv: 'TOKEN' } },
      alertmanagers: { a: { url, tokenFile: 'token' } },
    },
    { token: 'from-a-file\n' },
    () => ({ TOKEN: 'from-a-variable' }),
  );
  const verdict = await clouds.check('a').ask(machine, call);
  const failure = await clouds
    .alertmanager('a')
    .check(call)
    .catch((error) => error);
  server.close();
  expect(seen).toEqual(['Bearer from-a-variable', 'Bearer from-a-file']);
  expect(verdict).toMatchObject({ answer: 'error', message: expect.stringContaining('[redacted]') });
  expect(failure.message).toContain('[redacted]');
});
