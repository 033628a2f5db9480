import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { startAlertmanager } from '../support/alertmanager';
import { eventually } from '../support/eventually';
import { endingsOf, planned } from '../support/fleet';
import { ledgerOf } from '../support/ledger';
import { shortTimeout } from '../support/nova-rig';
import { endOf, failureOf, Rig, statusOf, withRig } from '../support/rig';

// A machine's state is files in the worker's folder: NAME.log lists what ran, and NAME.FLAG sets a flag.
const sh = (script: string, more = {}) => ({ exec: ['sh', '-c', `m=$RACKHAND_NAME; ${script}`], ...more });
const logging = (word: string, then = '', more = {}) => sh(`echo ${word} >>$m.log; ${then}`, more);
const untilGo =
  'echo Unpacking libc6; until [ -e $m.go -o ! -e $PWD/rackhand.yaml ]; do sleep 0.1; done; echo ended >>$m.log';
const settings = {
  requestsPerSecond: 1000,
  commands: {
    upgrade: logging('upgrade', 'if [ -e $m.broken ]; then echo "dpkg: disk full"; exit 100; fi; touch $m.patched'),
    tidy: logging('tidy'),
    noout: logging('noout'),
    unset: logging('unset'),
    slow: logging('slow', untilGo),
    brief: logging('brief', untilGo, { timeout: '40s' }),
    again: logging('again', untilGo, { timeout: '40s', repeatable: true }),
    missing: { exec: ['no-such-program'] },
    remote: { ssh: 'true' },
    address: { exec: ['sh', '-c', 'echo "$0" >>$RACKHAND_NAME.log', '{address}'] },
  },
  checks: {
    outdated: sh('test ! -e $m.patched'),
    'needs-reboot': sh('test -e $m.kernel'),
    serving: sh('echo asked >>$m.asked; test ! -e $m.sick || { echo 0 of 3 ready; exit 1; }'),
    scraped: { prometheus: 'http://127.0.0.1:1', query: 'up' },
    refused: sh('echo "sudo: a password is required" >&2; exit 1'),
  },
};

const rig = new Rig();
const { leftOut, isIn } = ledgerOf(rig);
let alertmanager: Awaited<ReturnType<typeof startAlertmanager>>;

beforeAll(async () => {
  alertmanager = await startAlertmanager();
  const module = join(process.env.RACKHAND_TEST_DIST!, 'providers/commands/alertmanager.js');
  const files = {
    'rackhand.yaml': JSON.stringify({ ...settings, alertmanagers: { main: { url: alertmanager.url } } }),
    'renew-soon.js': `require(${JSON.stringify(module)}).RENEW_SILENCE_MS = 1500;`,
  };
  await rig.open({ files, env: { NODE_OPTIONS: '--require ./renew-soon.js' } });
});
afterAll(async () => {
  await rig.close();
  alertmanager.close();
});

const silence = { type: 'alertmanager', name: 'main' };
const noout = { type: 'command', before: 'noout', after: 'unset' };
const serving = { type: 'check', name: 'serving' };
const drain = { type: 'kubernetes', context: 'sandbox' };
const unique = () => `m${randomUUID().slice(0, 8)}`;

function addMachine({ flags = [] as string[], name = unique(), on = rig, ...spec } = {}) {
  const server = on.sandbox.openstack.nova.addServer({ name, ...spec });
  const path = (suffix: string) => join(on.folder, `${name}.${suffix}`);
  const lines = (suffix: string) =>
    existsSync(path(suffix)) ? readFileSync(path(suffix), 'utf8').trim().split('\n') : [];
  const set = (flag: string) => on.writeFile(`${name}.${flag}`, '');
  flags.forEach(set);
  const target = { cloud: 'sandbox', serverId: server.id };
  return {
    ...{ id: server.id, name, server, target, set, lines },
    unset: (flag: string) => rmSync(path(flag)),
    log: () => lines('log'),
    maintain: (input: object) => on.start('maintainMachine', { ...target, ...input }),
    run: (input: object) => on.run('maintainMachine', { ...target, ...input }),
    fail: (input: object) => on.fail('maintainMachine', { ...target, ...input }),
  };
}

const round = (pool: string, input: object) => ({
  select: { cloud: 'sandbox', kind: 'server', tags: [pool], max: 9 },
  each: { workflow: 'maintainMachine', input },
  concurrency: 1,
  maxFailures: 9,
});

describe('maintainMachine', () => {
  test.concurrent('runs its commands in order between the hooks, each with an audit line', async () => {
    const { id, name, run, log } = addMachine();
    const node = rig.sandbox.kubernetes.addNode({ machineId: id, pool: name });
    const input = { run: ['upgrade', 'tidy'], rebootIf: 'needs-reboot', hooks: [silence, noout, drain, serving] };
    const plan = await run({ ...input, dryRun: true });
    expect(plan.effects).toMatchObject([
      { action: 'run', kind: 'server', id, command: 'upgrade', digest: expect.any(String) },
      ...[{ command: 'tidy' }, { action: 'stop' }, { command: 'noout' }, { command: 'unset' }],
    ]);
    expect([log(), alertmanager.of(name)]).toEqual([[], []]);

    const result = await run({ ...input, approvedEffects: plan.effects });
    expect(result).toMatchObject({ outcome: 'maintained', rebooted: false, effects: plan.effects.slice(0, 2) });
    expect(log()).toEqual(['noout', 'upgrade', 'tidy', 'unset']);
    expect([node.cordonedBy, alertmanager.of(name).map(({ status }) => status.state)]).toEqual([
      undefined,
      ['expired'],
    ]);
    const audited = rig.workers[0]!.output()
      .split('\n')
      .filter((line) => line.includes('Run command') && line.includes(name));
    expect(audited).toHaveLength(4);
  });

  test.concurrent('reboots if the check says so after the commands', async () => {
    const result = await addMachine({ flags: ['kernel'] }).run({ run: ['upgrade'], rebootIf: 'needs-reboot' });
    expect(result).toMatchObject({ rebooted: true, effects: [{ action: 'run' }, { action: 'stop' }] });
  });

  test.concurrent('runs no hook if onlyIf says no', async () => {
    const { run, log } = addMachine({ flags: ['patched'] });
    expect(await run({ onlyIf: 'outdated', run: ['upgrade'], hooks: [noout] })).toMatchObject({ outcome: 'unchanged' });
    expect(log()).toEqual([]);
  });

  test.concurrent.each([
    [{ run: ['upgrad'] }, {}, 'InvalidInput', 'Unknown command "upgrad"'],
    [{ rebootIf: 'nope' }, {}, 'InvalidInput', 'Unknown check "nope"'],
    [{ run: ['missing'] }, {}, 'InvalidInput', '"no-such-program" is not installed'],
    [{ run: ['remote'] }, {}, 'InvalidInput', 'needs an sshHost'],
    [{ run: ['tidy'] }, { name: '-oProxyCommand' }, 'InvalidInput', 'no plain host name'],
    [{ run: ['tidy'] }, { status: 'SHUTOFF' }, 'Conflict', 'not running'],
    [{ run: ['tidy'], onlyIf: 'refused' }, {}, 'OperationFailed', 'a password is required'],
    [{ run: ['tidy'], onlyIf: null }, {}, 'InvalidInput', 'onlyIf: has no value'],
    [{ run: [] }, {}, 'InvalidInput', 'give a command'],
    [{ run: ['tidy'], approvedEffects: [] }, {}, 'PlanChanged', 'run command "tidy"'],
    [{ reboot: true, hooks: [noout, { type: 'command', after: 'missing' }] }, {}, 'HookFailed', 'is not installed'],
    [{ reboot: true, hooks: [{ type: 'check', name: 'scraped', timeout: '1m' }] }, {}, 'InvalidInput', 'too short'],
    [{ reboot: true, hooks: [{ ...serving, for: 90 }] }, {}, 'InvalidInput', 'with its unit'],
  ])('refuses %j on %j before any hook', async (input, spec, type, words) => {
    const { fail, log } = addMachine(spec);
    expect(await fail({ hooks: [noout], ...input })).toMatchObject({ type, message: expect.stringContaining(words) });
    expect(log()).toEqual([]);
  });

  test.concurrent('refuses a name that the cloud has twice', async () => {
    const { name } = addMachine();
    expect((await addMachine({ name }).fail({ run: ['tidy'] })).message).toContain(`both named ${name}`);
  });

  test.concurrent("is held to the digests of its own commands, and of its hooks'", async () => {
    const { run, fail, log } = addMachine();
    const input = { run: ['upgrade'], hooks: [noout] };
    const { effects } = await run({ ...input, dryRun: true });
    for (const command of ['upgrade', 'unset']) {
      const approvedEffects = effects.map((each) => (each.command === command ? { ...each, digest: 'older' } : each));
      expect((await fail({ ...input, approvedEffects })).message).toMatch(`run command "${command}"`);
    }
    expect(log()).toEqual([]);
  });

  test.concurrent('fills in the address of a Nova or a Scaleway server', async () => {
    const addresses = [
      { addr: '10.0.0.4', type: 'fixed' },
      { addr: '192.0.2.4', type: 'floating' },
    ];
    const { name, run, log } = addMachine({ addresses });
    await run({ run: ['address'] });
    const { id, zone } = rig.sandbox.scaleway.addServer({ name, publicIp: '192.0.2.5' });
    await run({ cloud: 'scaleway', serverId: `${zone}/${id}`, run: ['address'] });
    expect(log()).toEqual(['192.0.2.4', '192.0.2.5']);
  });

  test.concurrent('shows the last line, and when cancelled waits for the command and keeps its silence', async () => {
    const { id, name, maintain, set, log } = addMachine();
    const run = await maintain({ run: ['slow', 'tidy'], reboot: true, hooks: [silence, noout] });
    await statusOf(run, ({ activity }) => activity?.endsWith('Unpacking libc6'));
    const { pendingActivities } = (await run.describe()).raw;
    expect(pendingActivities!.map(({ activityType }) => activityType!.name)).toContain('runCommand');
    await run.cancel();
    const { posts, endsAt } = alertmanager.of(name)[0]!;
    await eventually(() => alertmanager.of(name)[0]!.posts > posts + 1);
    expect(Date.parse(endsAt) - Date.now()).toBeLessThanOrEqual(15 * 60_000);
    set('go');
    expect(await endOf(run)).toBe('CANCELLED');
    expect(log()).toEqual(['noout', 'slow', 'ended']);
    expect(alertmanager.of(name)).toMatchObject([{ status: { state: 'expired' } }]);
    const undone = 'command "tidy" has not run; it has not been rebooted';
    expect((await statusOf(run)).summary).toContain(`command "slow" has succeeded; ${undone}`);
    expect((await leftOut(id)).why).toBe(`its maintainMachine was cancelled; ${undone}`);
  });

  test.concurrent('names what is undone when a check fails between its steps', async () => {
    const { message } = await addMachine().fail({ run: ['tidy'], rebootIf: 'refused' });
    expect(message).toContain('it has not been rebooted');
  });

  test.concurrent('names what is undone when its timeout cuts it off', async () => {
    const { maintain, set, log } = addMachine();
    const run = await maintain({ run: ['slow', 'tidy'], reboot: true, timeout: await shortTimeout(rig) });
    await eventually(() => log()[0]);
    const events = async () => (await run.fetchHistory()).events!;
    const { timerId } = (await events()).find(
      (event) => event.timerStartedEventAttributes,
    )!.timerStartedEventAttributes!;
    await eventually(async () =>
      (await events()).some((event) => event.timerFiredEventAttributes?.timerId === timerId),
    );
    set('go');
    expect(await failureOf(run)).toMatchObject({
      type: 'TimedOut',
      message: expect.stringContaining('command "tidy" has not run; it has not been rebooted'),
    });
  });

  test.concurrent('is put back when cancelled in the last of its work', async () => {
    const { maintain, set, log } = addMachine();
    const run = await maintain({ run: ['slow'], hooks: [noout] });
    await eventually(() => log()[1]);
    await run.cancel();
    set('go');
    expect(await endOf(run)).toBe('CANCELLED');
    expect(log()).toEqual(['noout', 'slow', 'ended', 'unset']);
  });

  test.concurrent('says of a check that failed afterwards that it did not pass', async () => {
    const hooks = [{ ...serving, when: 'after', timeout: '2s' }];
    const { message } = await addMachine({ flags: ['sick'] }).fail({ run: ['tidy'], hooks });
    expect(message).toContain('the hook check serving did not pass');
  });

  test.concurrent('keeps a reboot waiting while its program runs, after it was terminated', async () => {
    const { name, target, maintain, set, log } = addMachine();
    const run = await maintain({ run: ['slow'] });
    await eventually(() => log()[0]);
    await run.terminate();
    const { steps } = await rig.run('setPower', { ...target, power: 'reboot', dryRun: true });
    set('go');
    expect(steps[0]).toBe(`Wait for command "slow" to end on ${name}.`);
  });

  test.concurrent('is put back by a start that comes at once after its termination', async () => {
    const { id, target, maintain, set, log } = addMachine();
    const run = await maintain({ run: ['slow'] });
    await eventually(() => log()[0]);
    await run.terminate();
    const start = await rig.start('setPower', { ...target, power: 'on' });
    set('go');
    expect((await start.result()).unhealthy).toBeUndefined();
    await isIn(id);
  });

  test.concurrent(
    'is left out with no mark if it was terminated before its cordon, whoever notices first',
    async () => {
      const { id, name, target, maintain, lines } = addMachine({ flags: ['sick'] });
      rig.sandbox.kubernetes.addNode({ machineId: id, pool: name });
      const run = await maintain({ run: ['upgrade'], hooks: [serving, drain] });
      await statusOf(run, ({ phase }) => phase === 'before-hooks');
      await eventually(() => lines('asked')[0]);
      await run.terminate();
      await rig.run('setPower', { ...target, power: 'on' });
      expect((await leftOut(id)).hooks.map(({ mark }) => mark)).toEqual([undefined, undefined]);
    },
  );

  test.concurrent('keeps the lock after a termination until its program has ended, for all workers', async () => {
    const { id, target, maintain, set, log } = addMachine();
    const run = await maintain({ run: ['slow'] });
    await eventually(() => log()[0]);
    await run.terminate();
    const reboot = await rig.start('setPower', { ...target, power: 'reboot' });
    const timer = await eventually(async () => {
      for await (const { workflowId } of rig.client.workflow.list({ query: 'ExecutionStatus = "Running"' })) {
        if (!workflowId.includes('lock') || !workflowId.includes(id)) continue;
        const lock = rig.client.workflow.getHandle(workflowId);
        if ((await lock.query<{ phase: string }>('status')).phase !== 'settling') continue;
        return (await lock.fetchHistory()).events!.findLast((event) => event.timerStartedEventAttributes);
      }
    });
    expect(Number(timer!.timerStartedEventAttributes!.startToFireTimeout!.seconds)).toBeGreaterThan(25 * 60);
    set('go');
    expect((await reboot.result()).outcome).toBe('changed');
  });

  test.concurrent('stops a program whose worker died, and runs it again only if it is repeatable', () =>
    withRig({ files: { 'rackhand.yaml': JSON.stringify(settings) } }, async (on) => {
      const [once, twice] = [addMachine({ on }), addMachine({ on })];
      const runs = [await once.maintain({ run: ['brief'] }), await twice.maintain({ run: ['again'] })];
      // A program can write its log before its watchdog exists. The worker reads its output only after that.
      await Promise.all(runs.map((run) => statusOf(run, ({ activity }) => activity?.endsWith('Unpacking libc6'))));
      await Promise.all([on.workers[0]!.stop(), on.startWorker()]);
      await eventually(() => twice.log()[1]);
      for (const { set } of [once, twice]) set('go');
      expect(await failureOf(runs[0]!)).toMatchObject({
        type: 'OperationFailed',
        details: { unhealthy: expect.stringContaining('unknown outcome') },
      });
      expect((await runs[1]!.result()).outcome).toBe('maintained');
      expect([once.log(), twice.log()]).toEqual([['brief'], ['again', 'again', 'ended']]);
    }),
  );
});

describe('a failed command', () => {
  test.concurrent('leaves its machine out, unsilenced, until work that onlyIf cannot skip has passed', async () => {
    const { id, name, server, target, maintain, fail, set, unset, log, lines } = addMachine({ flags: ['broken'] });
    const node = rig.sandbox.kubernetes.addNode({ machineId: id, pool: name });
    const hooks = [silence, { type: 'command', after: 'tidy', always: true }, noout, drain, serving];
    const input = { onlyIf: 'outdated', run: ['upgrade', 'slow'], hooks };
    expect(await fail({ ...input, reboot: true })).toMatchObject({
      type: 'OperationFailed',
      message: expect.stringMatching(/exit status 100: dpkg: disk full.*"unset" has not run/),
      details: { effects: [{ command: 'upgrade' }] },
    });
    expect([log(), lines('asked'), node.cordonedBy]).toEqual([['noout', 'upgrade', 'tidy'], ['asked'], 'rackhand']);
    expect(alertmanager.of(name)).toMatchObject([{ status: { state: 'expired' } }]);
    expect((await leftOut(id)).why).toContain('disk full');

    unset('broken');
    set('patched');
    await rig.run('setPower', { ...target, power: 'off' });
    const repair = await maintain({ ...input, run: ['upgrade'] });
    await statusOf(repair, ({ phase }) => phase === 'done');
    expect(await repair.result()).toMatchObject({ outcome: 'maintained', rebooted: false });
    expect(log().slice(3)).toEqual(['noout', 'upgrade', 'unset', 'tidy']);
    expect([lines('asked').length, node.cordonedBy, server.status]).toEqual([2, undefined, 'ACTIVE']);
    await isIn(id);
  });

  test.concurrent('halts a later fleet whose plain reboot does not put the machine back', async () => {
    for (const hooks of [[], [noout]]) {
      const [first, second] = [addMachine({ flags: ['broken'] }), addMachine()];
      await first.fail({ run: ['upgrade'], hooks });
      await leftOut(first.id);
      const operations = [first, second].map(({ target }) => ({
        workflow: 'setPower',
        input: { ...target, power: 'reboot' },
      }));
      expect(await rig.run('runFleet', { operations, concurrency: 1, maxFailures: 9 })).toMatchObject({
        outcome: 'halted',
        haltedBecause: expect.stringContaining('it was left out'),
        skipped: 1,
      });
    }
  });

  test.concurrent('of a hook leaves its machine to the same hooks, though the later ones never began', async () => {
    const { id, target, fail, unset } = addMachine({ flags: ['broken'] });
    const hooks = [{ type: 'command', before: 'upgrade', after: 'upgrade' }, serving];
    await fail({ run: ['tidy'], hooks });
    await leftOut(id);
    unset('broken');
    expect((await rig.run('setPower', { ...target, power: 'on', hooks })).unhealthy).toBeUndefined();
    await isIn(id);
  });

  test.concurrent('is told of by a plain reboot that was waiting for it', async () => {
    const { target, maintain, set, log } = addMachine({ flags: ['broken'] });
    await maintain({ run: ['slow', 'upgrade'] });
    await eventually(() => log()[0]);
    const reboot = await rig.start('setPower', { ...target, power: 'reboot' });
    await statusOf(reboot, ({ phase }) => phase === 'queued');
    set('go');
    expect((await reboot.result()).unhealthy).toContain('it was left out');
  });

  test.concurrent('halts a fleet that has no hooks, and its machine stays out until it is put back', async () => {
    const pool = unique();
    const [first, second] = ['a', 'b'].map((end) => addMachine({ name: pool + end, tags: [pool], flags: ['broken'] }));
    const fleet = await rig.run('runFleet', round(pool, { run: ['upgrade'] }));
    expect([fleet.outcome, second!.log()]).toEqual(['halted', []]);
    await eventually(async () => (await leftOut(first!.id)).announced);

    first!.set('patched');
    const { effects } = await first!.run({ onlyIf: 'outdated', run: ['upgrade'], dryRun: true });
    expect(effects).toHaveLength(1);
    await rig.run('setPower', { ...first!.target, power: 'on' });
    await isIn(first!.id);
  });
});

describe('a fleet', () => {
  test.concurrent('plans who needs the work, takes a no as final, and skips what is off', async () => {
    const pool = unique();
    const specs = [{}, { flags: ['patched'] }, { status: 'SHUTOFF' }];
    const machines = specs.map((spec, index) => addMachine({ name: pool + index, tags: [pool], ...spec }));
    const input = { onlyIf: 'outdated', run: ['upgrade'], hooks: [noout] };
    const listed = await planned(rig, {
      operations: [{ workflow: 'maintainMachine', input: { ...machines[1]!.target, ...input } }],
    });
    const { fleet, plan } = await planned(rig, round(pool, input));
    const members = plan.members.toSorted((a, b) => a.index - b.index);
    expect(members.map(({ effects }) => effects.length)).toEqual([3, 0, 0]);

    machines[1]!.unset('patched');
    await fleet.signal('approve', { planId: plan.planId, by: 'ops' });
    await listed.fleet.signal('approve', { planId: listed.plan.planId, by: 'ops' });
    expect(endingsOf(await fleet.result())).toEqual(['maintained', 'unchanged', 'not-running']);
    expect(endingsOf(await listed.fleet.result())).toEqual(['unchanged']);
    expect(machines.map(({ log }) => log())).toEqual([['noout', 'upgrade', 'unset'], [], []]);
  });

  test.concurrent('whose check could never pass in its timeout is refused as a whole', async () => {
    const pool = unique();
    addMachine({ tags: [pool] });
    const hooks = [{ type: 'check', name: 'scraped', when: 'after', timeout: '8s' }];
    expect((await rig.fail('runFleet', round(pool, { run: ['tidy'], hooks }))).message).toContain('too short');
  });

  test.concurrent('that names an unknown command is refused as a whole', async () => {
    const pool = unique();
    addMachine({ tags: [pool] });
    expect((await rig.fail('runFleet', round(pool, { run: ['upgrad'] }))).message).toContain('Unknown command');
  });
});

describe('the hook check', () => {
  test.concurrent('that is only for afterwards takes no step beforehand, and still holds the machine out', async () => {
    const { id, maintain, unset, log } = addMachine({ flags: ['sick'] });
    const run = await maintain({ run: ['tidy'], hooks: [{ ...serving, when: 'after' }] });
    await statusOf(run, ({ activity }) => activity?.includes('says no: 0 of 3 ready'));
    expect(log()).toEqual(['tidy']);
    unset('sick');
    await run.result();
    await isIn(id);
    const { events } = await run.fetchHistory();
    const names = events!.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType?.name ?? []);
    expect(names.slice(0, 4)).toEqual(['observe', 'planWork', 'runHook', 'runCommand']);
  });

  test.concurrent('waits, says why, and goes on once the answer has been yes for long enough', async () => {
    const { maintain, unset, log, lines } = addMachine({ flags: ['sick'] });
    const run = await maintain({ run: ['tidy'], hooks: [{ ...serving, when: 'before', for: '1s' }] });
    await statusOf(run, ({ activity }) => activity?.includes('says no: 0 of 3 ready'));
    expect(log()).toEqual([]);
    expect(await run.query('trouble')).toMatchObject({ why: expect.stringMatching(/^it waits for check.*0 of 3/) });
    const asked = lines('asked').length;
    unset('sick');
    await run.result();
    expect(await run.query('trouble')).toBeNull();
    expect(lines('asked').length).toBeGreaterThan(asked + 1);
  });

  test.concurrent('waits through errors until its timeout, and then the machine is put back', async () => {
    const { fail, log } = addMachine();
    const failure = await fail({ run: ['tidy'], hooks: [noout, { type: 'check', name: 'refused', timeout: '5s' }] });
    expect(failure).toMatchObject({ type: 'HookFailed', message: expect.stringContaining('timed out') });
    expect([log(), failure.details.unhealthy]).toEqual([['noout', 'unset'], undefined]);
  });

  test.concurrent('is left out for a machine that is off or deleted, and made once it has started', async () => {
    const { target, log, lines } = addMachine();
    const input = { ...target, hooks: [noout, serving] };
    await rig.run('setPower', { ...input, power: 'off' });
    expect([log(), lines('asked').length]).toEqual([['noout'], 1]);
    await rig.run('setPower', { ...input, power: 'on' });
    expect([log().at(-1), lines('asked').length]).toEqual(['unset', 2]);
    await rig.run('terminateServer', input);
    expect([log().slice(3), lines('asked').length]).toEqual([['noout', 'unset'], 3]);
  });
});
