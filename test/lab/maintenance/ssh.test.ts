import { readFileSync, writeFileSync } from 'node:fs';
import { checkClouds } from '../../../src/providers/check';
import { machineOf } from '../../../src/providers/commands/machine';
import { standingOf } from '../../../src/providers/commands/records';
import { call } from '../../support/commands';
import { eventually } from '../../support/eventually';
import { endOf, fileOn, lab, labSite, on, reboot, setting, untilExists } from './lab';

async function commandOn(host: string, entry: object, env = {}) {
  const site = labSite({ commands: { job: entry } }, {}, env);
  return { site, command: site.clouds.command('job'), run: await site.runOn(host) };
}

async function outcomeOf(entry: object, env = {}) {
  const { command, run } = await commandOn('host-1', entry, env);
  await command.start(run, call);
  return endOf(command, run);
}

describe('a command over ssh', () => {
  test('starts and ends in one round trip if it is quick', async () => {
    const { site, command, run } = await commandOn('host-1', {
      ssh: 'echo "$RACKHAND_NAME $RACKHAND_CLOUD $(uname -n)"',
    });
    expect(await command.start(run, call)).toEqual({ state: 'succeeded', lastLine: 'host-1 lab host-1' });
    expect(site.sshCalls()).toHaveLength(1);
  });

  test('runs once, however many workers start it at once or later', async () => {
    const log = fileOn('host-1');
    const { site, command, run } = await commandOn('host-1', { ssh: `echo ran >>${log.name}` });
    expect(await command.observe(run, call)).toEqual({ state: 'due', after: [] });
    await Promise.all([1, 2, 3, 4, 5].map(() => site.worker().command('job').start(run, call)));
    await command.start(run, call);
    expect(await endOf(command, run)).toMatchObject({ state: 'succeeded' });
    expect(log.read()).toBe('ran\n');
  });

  test('outlives a killed client while it prints, and the next worker picks up its status', async () => {
    const [log, go] = [fileOn('host-1'), fileOn('host-1')];
    const ssh = `echo ran >>${log.name}; until [ -e ${go.name} ]; do echo unpacking; sleep 0.1; done; echo broke; exit 3`;
    const { site, command, run } = await commandOn('host-1', { ssh });
    await command.start(run, call);
    const waiting = command.observe(run, call, 60_000).catch((error) => error);
    process.kill(await eventually(() => site.sshCalls()[1]), 'SIGKILL');
    expect(await waiting).toMatchObject({ name: 'CallFailure', options: { harmless: false } });

    const next = site.worker().command('job');
    expect(await next.start(run, call)).toEqual({ state: 'running', lastLine: 'unpacking' });
    expect(await next.observe({ ...run, key: 'another' }, call)).toEqual({ state: 'due', after: ['job'] });
    writeFileSync(go.path, '');
    expect(await endOf(next, run)).toMatchObject({
      state: 'failed',
      status: 3,
      message: expect.stringMatching(/unpacking \| broke$/),
    });
    expect(log.read()).toBe('ran\n');
    expect((await standingOf(site.clouds.ssh, run.machine, call)).running).toEqual([]);
  });

  test.each([
    ['exit 255', 255],
    ['no-such-program', 127],
    ['kill -9 $$', 137],
    ['if then', 2],
  ])('tells its own status for "%s"', async (ssh, status) => {
    expect(await outcomeOf({ ssh })).toMatchObject({ state: 'failed', status });
  });

  test("gets its variables as text, none of the worker's others, no input, and the login's umask", async () => {
    const out = fileOn('host-1');
    const value = `a 'b' "c" $(echo d) \`echo e\` \\ *\nf`;
    const ssh = `cat; printf '%s|' "$TEXT" "$OTHER" "$(umask)" >${out.name}; echo "token $TOKEN"`;
    const state = await outcomeOf(
      { ssh, env: { TEXT: value }, passEnv: ['TOKEN'] },
      { TOKEN: 'hunter2-hunter2', OTHER: 'x' },
    );
    expect(out.read()).toBe(`${value}||${(await on('host-1', 'umask')).trim()}|`);
    expect(state).toEqual({ state: 'succeeded', lastLine: 'token [redacted]' });
  });

  test('ends although it leaves a daemon behind', async () => {
    const stop = fileOn('host-1');
    expect(await outcomeOf({ ssh: `(${untilExists(stop)}) & echo left` })).toEqual({
      state: 'succeeded',
      lastLine: 'left',
    });
    writeFileSync(stop.path, '');
  });

  test('leaves a small, private record of 100 MB of output', async () => {
    expect(await outcomeOf({ ssh: 'yes | head -c 100000000; echo last' })).toEqual({
      state: 'succeeded',
      lastLine: 'last',
    });
    expect(await on('host-1', 'find .local/state/rackhand -perm /077 -o -size +100k')).toBe('');
  });

  test('is left running past its timeout', async () => {
    const go = fileOn('host-1');
    const { command, run } = await commandOn('host-1', { ssh: untilExists(go), timeout: '1s' });
    await command.start(run, call);
    await eventually(async () => (await command.observe(run, call)).state === 'overdue');
    writeFileSync(go.path, '');
    expect(await eventually(async () => (await command.observe(run, call)).state === 'succeeded')).toBe(true);
  });

  test('keeps its status through a reboot, and is unknown if the reboot cut it short, unless repeatable', async () => {
    const [log, go] = [fileOn('host-2'), fileOn('host-2')];
    const slow = `echo $TAG >>${log.name}; ${untilExists(go)}`;
    const jobs = await Promise.all(
      [
        { ssh: 'exit 7' },
        { ssh: slow, env: { TAG: 'once' } },
        { ssh: slow, env: { TAG: 'again' }, repeatable: true },
      ].map((entry) => commandOn('host-2', entry)),
    );
    const states = async (how: 'start' | 'observe') =>
      Promise.all(jobs.map(({ command, run }) => command[how](run, call)));
    await states('start');
    await endOf(jobs[0].command, jobs[0].run);
    await eventually(() => ['once', 'again'].every((tag) => log.read().includes(tag)));
    await reboot('host-2');
    writeFileSync(go.path, '');
    expect(await states('observe')).toMatchObject([
      { state: 'failed', status: 7 },
      { state: 'unknown', message: expect.stringContaining('the machine rebooted') },
      { state: 'due', after: [] },
    ]);
    expect((await states('start')).slice(0, 2)).toMatchObject([{ state: 'failed' }, { state: 'unknown' }]);
    expect(await endOf(jobs[2].command, jobs[2].run)).toMatchObject({ state: 'succeeded' });
    expect(log.read().trim().split('\n').sort()).toEqual(['again', 'again', 'once']);
  });

  test('is unknown if its record has gone', async () => {
    const { command, run } = await commandOn('host-1', { ssh: 'true' });
    expect(await command.observe({ ...run, sent: {} }, call)).toMatchObject({ state: 'unknown' });
    expect(await command.observe({ ...run, sent: { unconfirmed: true } }, call)).toMatchObject({ state: 'due' });
  });

  test('runs only on the instance that was meant', async () => {
    const log = fileOn('host-3');
    const { command } = await commandOn('host-3', { ssh: `echo $RACKHAND_ID >>${log.name}` });
    await on('host-3', 'mkdir -p /run/cloud-init && echo RIGHT-ID >/run/cloud-init/.instance-id');
    const as = (id: string) => ({
      key: log.name,
      machine: machineOf('prod', { exists: true, id, name: 'host-3' }, '{name}'),
    });
    await expect(command.start(as('wrong-id'), call)).rejects.toThrow('its instance ID is right-id');
    await command.start(as('right-id'), call);
    await endOf(command, as('right-id'));
    expect(log.read()).toBe('right-id\n');
  });
});

describe('a check over ssh', () => {
  test.each([
    ['true', 'yes', 'says yes'],
    ['echo a warning >&2', 'yes', 'says yes'],
    ['echo HEALTH_WARN; test -e /run/nothing', 'no', 'says no: HEALTH_WARN'],
    ['echo sudo: a password is required >&2; exit 1', 'error', 'a password is required'],
    ['exit 2', 'error', 'exit status 2'],
    ['exit 255', 'error', 'exit status 255'],
    ['yes | head -c 100000000; yes | head -c 1000000 >&2; exit 3', 'error', 'exit status 3'],
  ])('takes "%s" for %s', async (ssh, answer, words) => {
    const { clouds, machine } = labSite({ checks: { it: { ssh } } });
    expect(await clouds.check('it').ask(await machine('host-1'), call)).toEqual({
      answer,
      message: expect.stringContaining(words),
    });
  });

  test('is an error past its timeout', async () => {
    const { clouds, machine } = labSite({ checks: { it: { ssh: 'sleep 100', timeout: '1s' } } });
    expect(await clouds.check('it').ask(await machine('host-1'), call)).toMatchObject({
      answer: 'error',
      message: expect.stringContaining('within 1s'),
    });
  });

  test('is an error while the server is frozen, and while it is down', async () => {
    const stopOwnSshd = `p=$$; until grep -qx sshd /proc/$p/comm; do p=$(cut -d' ' -f4 /proc/$p/stat) || exit 2; done; kill -STOP $p`;
    const { clouds, machine } = labSite({ checks: { freeze: { ssh: stopOwnSshd }, no: { ssh: 'false' } } });
    const host = await machine('host-2');
    try {
      expect(await clouds.check('freeze').ask(host, call)).toMatchObject({
        unreachable: true,
        message: expect.stringContaining('status 255'),
      });
      await lab('down', 'host-2');
      expect(await clouds.check('no').ask(host, call)).toMatchObject({ answer: 'error', unreachable: true });
    } finally {
      await reboot('host-2');
    }
  });
});

describe('a host key', () => {
  const anotherKey = () => readFileSync(`${setting('LAB_HOSTS_DIR')}/host-2/host_key.pub`, 'utf8');

  test.each([
    ['unknown', () => ''],
    ['changed', () => `pinned ${anotherKey()}`],
  ])('that is %s stops a command and fails `rackhand check`, whatever the config allows', async (_, knownHosts) => {
    const log = fileOn('host-1');
    const site = labSite(
      {
        ssh: { config: 'config' },
        commands: { job: { ssh: `echo ran >${log.name}` } },
        clouds: { lab: { provider: 'ssh', hosts: ['host-1'] } },
      },
      { known: knownHosts() },
    );
    const own = `StrictHostKeyChecking no\nHostKeyAlias pinned\nUserKnownHostsFile ${site.folder}/known\n`;
    writeFileSync(`${site.folder}/config`, own + readFileSync(setting('LAB_SSH_CONFIG'), 'utf8'));
    await expect(site.clouds.command('job').start(await site.runOn('host-1'), call)).rejects.toMatchObject({
      options: { lasting: true, harmless: true },
    });
    expect(log.read()).toBe('');
    expect(await checkClouds(site.clouds, [])).toContainEqual([
      'FAIL',
      'Cloud lab',
      expect.stringContaining('The host key of host-1 is unknown'),
    ]);
  });
});

describe('the provider ssh', () => {
  async function rebooting(script: string) {
    const { clouds } = labSite({ clouds: { lab: { provider: 'ssh', hosts: ['host-2'], reboot: script } } });
    const observe = (sentSteps) =>
      clouds
        .get('lab')
        .goals.hostPower({ kind: 'hostPower', hostId: 'host-2', power: 'reboot' }, { ...call, sentSteps });
    const { next, stamp } = await observe([]);
    const sent = { name: next.name, stamp, at: Date.now(), ...(await next.perform({ purpose: 'write' })) };
    return { next, observe: (changes = {}) => observe([{ ...sent, ...changes }]) };
  }

  test('takes only a new boot ID for a reboot', async () => {
    const asked = fileOn('host-2');
    const { next, observe } = await rebooting(`echo now >>${asked.name}`);
    expect(next.does).toEqual(['stop']);
    await eventually(asked.read);
    expect(await observe()).toMatchObject({ next: { kind: 'wait' } });
    expect(await observe({ at: 0 })).toMatchObject({
      next: { kind: 'refuse', message: expect.stringContaining('same boot ID') },
    });
    await lab('down', 'host-2');
    const whileDown = await observe().finally(() => lab('up', 'host-2'));
    expect(whileDown).toMatchObject({ state: 'unreachable', next: { kind: 'wait' } });
    expect(await observe()).toMatchObject({ next: { kind: 'reached' }, facts: { power: 'on' } });
    await next.perform({ purpose: 'write' });
    expect(asked.read()).toBe('now\n');
  });

  test('quotes a reboot script that fails', async () => {
    const { observe } = await rebooting('echo a password is required >&2; exit 1');
    await eventually(async () => (await observe()).next.kind !== 'wait');
    expect((await observe()).next).toMatchObject({
      type: 'OperationFailed',
      message: expect.stringContaining('a password is required'),
    });
  });

  test('does not reboot while a command runs', async () => {
    const go = fileOn('host-1');
    const { site, command, run } = await commandOn('host-1', { ssh: untilExists(go) });
    await command.start(run, call);
    const { next } = await site.clouds
      .get('lab')
      .goals.hostPower({ kind: 'hostPower', hostId: 'host-1', power: 'reboot' }, { ...call, sentSteps: [] });
    writeFileSync(go.path, '');
    expect(next).toEqual({ kind: 'wait', for: 'command "job" to end on host-1' });
    await endOf(command, run);
  });

  test('logs in to each host for `rackhand check`, and names one that does not answer', async () => {
    expect(await checkClouds(labSite({}).clouds, [])).toContainEqual(['ok', 'Cloud lab', 'ssh logs in to 3 hosts']);
    const { clouds } = labSite({ clouds: { lab: { provider: 'ssh', hosts: ['host-1', 'hots-2'] } } });
    expect(await checkClouds(clouds, [])).toContainEqual([
      'FAIL',
      'Cloud lab',
      expect.stringMatching(/hots-2.*refused/),
    ]);
  });
});
