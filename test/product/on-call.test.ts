import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { listEntries } from '../../src/cli/ls';
import { listLeft } from '../../src/cli/ls-left';
import { stillUnfinished } from '../../src/cli/ls-mended';
import { shellCommand } from '../../src/cli/terminal';
import { Rackhand } from '../../src/client';
import { DAY, HOUR } from '../../src/contract/duration';
import { withClient } from '../../src/runtime/temporal-client';
import { temporalSettings } from '../../src/runtime/temporal-settings';
import { eventually } from '../support/eventually';
import { forceContinueAsNew } from '../support/fleet';
import { endOf, statusOf, useRig } from '../support/rig';
import { startReceiver } from '../support/webhook-receiver';
import { jsonLines, mainScript, useCommands } from './support/command';
import { createNamespaceWithSearchAttributes } from './support/namespace';

const namespace = `on-call-${randomUUID()}`;
beforeAll(() => createNamespaceWithSearchAttributes(namespace));
const files: Record<string, string> = {};
let receiver: Awaited<ReturnType<typeof startReceiver>>;
beforeAll(async () => {
  receiver = await startReceiver();
  files['rackhand.yaml'] = JSON.stringify({
    webhooks: { check: { url: `${receiver.url}/check` } },
    commands: {
      quick: { exec: ['true'] },
      upgrade: { exec: ['test', '-e', 'repaired'] },
      long: { exec: ['sh', '-c', 'touch long-begun; until [ -e long-go -o ! -e rackhand.yaml ]; do sleep 0.1; done'] },
      slow: { exec: ['sh', '-c', 'touch begun; until [ -e go -o ! -e rackhand.yaml ]; do sleep 0.1; done'] },
    },
  });
});
afterAll(() => void receiver.close());
const rig = useRig({ namespace, files });
const commands = useCommands();
const cloud = 'sandbox';
const place = () => ({ cwd: rig.folder, env: rig.env });
const rackhand = (...args: string[]) => commands.run(place(), ...args);
const sdk = () => new Rackhand({ client: rig.client, taskQueue: rig.taskQueue });
const nova = () => rig.sandbox.openstack.nova;
const writesTo = ({ id }: { id: string }) => rig.sandbox.journal.acceptedWrites(id).length;
const needy = (workflowId: string) =>
  listEntries(rig.client, { since: HOUR }).then((all) => all.filter((entry) => entry.workflowId === workflowId));
const expectNeedy = ({ id }: { id: string }, expected: object[], since = HOUR) =>
  eventually(async () => {
    const entries = await listEntries(rig.client, { attention: true, since, resource: id });
    expect(entries.filter(({ workflow }) => workflow !== 'runFleet')).toMatchObject(expected);
    return true;
  });

/** Servers named PREFIX-1 and so on, and a job that reboots them one at a time. */
function campaign(...specs: object[]) {
  const prefix = randomUUID().slice(0, 8);
  const servers = specs.map((spec, index) => nova().addServer({ name: `${prefix}-${index + 1}`, ...spec }));
  const select = { cloud, kind: 'server', name: `${prefix}-*` } as const;
  const each = { workflow: 'setPower', input: { power: 'reboot', retry: { maximumAttempts: 1 } } } as const;
  return { prefix, servers, job: { select, each, concurrency: 1 } };
}

describe('get and names', () => {
  test.concurrent('get lists what matches, and keeps a password in metadata out of it', async () => {
    const { prefix, servers } = campaign({ zone: 'north', tags: ['a'], metadata: { admin_pass: 'hunter2' } }, {});
    const flags = ['--cloud', cloud, '--name', `${prefix}-*`, '--tag', 'a', '--json'];
    expect(jsonLines((await rackhand('get', 'servers', ...flags)).stdout)).toMatchObject([
      { id: servers[0].id, name: `${prefix}-1`, zone: 'north', power: 'on', tags: ['a', 'admin_pass=***'] },
    ]);
    await expect(sdk().get({ cloud: 'nowhere', kind: 'server' })).rejects.toMatchObject({ type: 'InvalidInput' });
  });

  test.concurrent('power reboots by name, and its plan shows the ID too', async () => {
    const [server] = campaign({}).servers;
    const { code, stdout } = await rackhand('power', 'reboot', server.name, '--cloud', cloud, '--yes');
    expect(stdout).toMatch(new RegExp(`${server.name} +reboot +downtime +${server.id}`));
    expect([code, writesTo(server)]).toEqual([0, 1]);
  });

  test.concurrent('a name that two servers have reboots neither', async () => {
    const name = `twin-${randomUUID()}`;
    const twins = [nova().addServer({ name }), nova().addServer({ name })];
    await expect(sdk().power({ cloud, name, power: 'reboot' })).rejects.toMatchObject({ type: 'Conflict' });
    expect(twins.map(writesTo)).toEqual([0, 0]);
  });

  test.concurrent('run - reads a job that names a MAAS machine', async () => {
    const { id, hostname } = rig.sandbox.maas.addMachine({ hostname: `m-${randomUUID().slice(0, 8)}` });
    const job = JSON.stringify({ workflow: 'inspectHost', input: { cloud: 'maas', hostId: hostname } });
    const script = `printf %s ${shellCommand(job)} | ${shellCommand(process.execPath, mainScript(), 'run', '-', '--dry-run')}`;
    const ended = await commands.launch('/bin/sh', ['-c', script], place()).ended;
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining(`The host ${hostname} is ${id}.`) });
  });
});

describe('continue', () => {
  test.concurrent('runs the rest of a long, cancelled campaign once, and no newcomer', async () => {
    const { prefix, servers, job } = campaign({}, {});
    rig.writeFile(`${prefix}.json`, JSON.stringify({ workflow: 'runFleet', input: { ...job, cooldown: '1h' } }));
    const run = commands.start(place(), 'run', `${prefix}.json`, '--yes');
    const [, fleetId] = /^Running (\S+)/m.exec(await run.says(/^Running \S+\n/m))!;
    const fleet = rig.client.workflow.getHandle(fleetId);
    await statusOf(fleet, (status) => status.fleet?.succeeded === 1);
    await forceContinueAsNew(rig, fleet);

    expect(await rackhand('pause', fleetId, '--yes')).toMatchObject({ code: 0 });
    await statusOf(fleet, ({ phase }) => phase === 'paused');
    const cancelled = await rackhand('cancel', fleetId, '--yes', '--comment', 'INC-1');
    const lastLines = `Left to do (1): ${prefix}-2\nTo go on: rackhand continue ${fleetId}\n`;
    expect(cancelled).toMatchObject({ code: 0, stdout: expect.stringContaining(lastLines) });
    const requests = (await fleet.fetchHistory()).events!.flatMap(
      (event) => event.workflowExecutionCancelRequestedEventAttributes ?? [],
    );
    expect(requests).toMatchObject([{ identity: userInfo().username, cause: 'INC-1' }]);

    const newcomer = nova().addServer({ name: `${prefix}-3` });
    const continued = await rackhand('continue', fleetId, '--yes');
    expect(continued).toMatchObject({ code: 0, stdout: expect.stringMatching(/cooldown of 1h.*1 succeeded/s) });
    expect(await sdk().continue(fleetId)).toEqual({ setAside: [] });
    expect([...servers, newcomer].map(writesTo)).toEqual([1, 1, 0]);
    const tooLate = ['continue', 'cancel', 'resume'].map((verb) => rackhand(verb, fleetId, '--yes'));
    const endings = await Promise.all([...tooLate, rackhand('continue', 'no-such-fleet', '--yes')]);
    expect(endings.map(({ code }) => code)).toEqual([1, 1, 1, 2]);

    const [markdown, json] = await Promise.all([rackhand('report', fleetId), rackhand('report', fleetId, '--json')]);
    expect(markdown).toMatchObject({ code: 0, stdout: expect.stringMatching(/\| Cancelled \| .* \| `INC-1` \|/) });
    expect(markdown.stdout).toContain(`| \`${prefix}-1\` | \`${servers[0].id}\` |`);
    const by = userInfo().username;
    const record = {
      ...{ outcome: 'cancelled', gaps: [] },
      actions: ['start', 'approve', 'pause', 'cancel'].map((action) => ({ action, by })),
      operations: [
        { name: `${prefix}-1`, outcome: 'changed' },
        { name: `${prefix}-2`, outcome: 'skipped', message: 'The fleet was cancelled before its turn.' },
      ],
    };
    const fromSdk = await withClient(temporalSettings(rig.env), (client) =>
      new Rackhand({ client }).getHandle(fleetId).report(),
    );
    expect([...jsonLines(json.stdout), fromSdk]).toMatchObject([record, record]);
  });

  test.concurrent('waits for the unhealthy member, never reboots it again, and still needs approval', async () => {
    const { servers, job } = campaign({}, {});
    receiver.answer(servers[0].id, ({ event }) => (event === 'after' ? { status: 409, text: 'Sick' } : undefined));
    const hooks = [{ type: 'webhook', name: 'check' }];
    const each = { ...job.each, input: { ...job.each.input, hooks } };
    const fleet = await sdk().start('runFleet', { ...job, each, requireApproval: true, requestedBy: 'Ada' });
    await fleet.approve({ planId: (await fleet.plan()).planId });
    expect(await fleet.result()).toMatchObject({ outcome: 'halted', failed: 1, skipped: 1 });
    await expectNeedy(servers[0], [{ phase: 'left-out' }]);
    await expect(sdk().continue(fleet.workflowId)).rejects.toThrow(`${servers[0].name} is still left out`);
    // Temporal's lists may not show the ledger yet.
    const lagging = new Client({ connection: rig.client.connection, namespace });
    lagging.workflow.list = () => [] as never;
    await expect(new Rackhand({ client: lagging }).continue(fleet.workflowId)).rejects.toThrow('is still left out');

    expect(await rackhand('release', servers[0].name, '--cloud', cloud, '--yes')).toMatchObject({ code: 0 });
    const declined = (await sdk().continue(fleet.workflowId)).handle!;
    await declined.plan();
    await expect(sdk().continue(fleet.workflowId)).rejects.toThrow('is being continued already');
    await declined.reject();
    await declined.result();
    await eventually(async () => (await needy(fleet.workflowId))[0]?.attention);

    const { handle, setAside } = await sdk().continue(fleet.workflowId);
    expect(setAside).toMatchObject([{ name: servers[0].name, why: expect.stringContaining('had begun') }]);
    expect((await handle!.plan()).requestedBy).toBeUndefined();
    await handle!.approve({ planId: (await handle!.plan()).planId });
    expect(await handle!.result()).toMatchObject({ outcome: 'completed', succeeded: 1 });
    expect([servers.map(writesTo), await needy(fleet.workflowId)]).toEqual([[1, 1], []]);
  });

  test.concurrent('keeps the fleet in ls until a member that it set aside has been run', async () => {
    const [first, second] = campaign({}, {}).servers;
    const on = ({ id: serverId }: { id: string }) => ({ cloud, serverId, retry: { maximumAttempts: 1 } });
    const stop = first.behaviour.hold('stop');
    const fleet = await sdk().start('runFleet', {
      operations: [first, second].map((server) => ({ workflow: 'setPower', input: { ...on(server), power: 'off' } })),
      concurrency: 1,
    });
    await stop.arrived;
    await rig.client.workflow.getHandle(`${fleet.workflowId}-0-setPower`).terminate();
    expect(await fleet.result()).toMatchObject({ outcome: 'halted' });
    stop.release();
    await (await sdk().continue(fleet.workflowId)).handle!.result();
    await eventually(async () => (await needy(fleet.workflowId))[0]?.mend?.endsWith(`of their own: ${first.id}`));
    await rig.run('setPower', { ...on(first), power: 'off' });
    await eventually(async () => (await needy(fleet.workflowId)).length === 0);
  });

  test.concurrent('deletes nothing that the first plan did not show', async () => {
    const { servers, job } = campaign({}, {}, {});
    const each = { workflow: 'terminateServer', input: { deleteVolumes: true } } as const;
    const fleet = await sdk().start('runFleet', { ...job, each, cooldown: '1h' });
    await statusOf(rig.client.workflow.getHandle(fleet.workflowId), (status) => status.fleet?.succeeded === 1);
    await fleet.cancel({ by: 'the night shift' });
    await expect(fleet.result()).rejects.toMatchObject({ type: 'Cancelled' });
    nova().attach(servers[1].id, rig.sandbox.openstack.cinder.addVolume().id);
    const { handle, setAside } = await sdk().continue(fleet.workflowId);
    expect(setAside).toMatchObject([{ name: servers[1].name, why: expect.stringContaining('delete volume') }]);
    expect((await handle!.result()).results).toMatchObject([{ id: servers[2].id, outcome: 'deleted' }]);
  });
});

test.concurrent('release settles what a terminated hold left', async () => {
  const [server] = campaign({}).servers;
  const run = await rig.start('terminateServer', { cloud, serverId: server.id, hold: '1h' });
  await statusOf(run, ({ phase }) => phase === 'holding');
  await run.terminate();
  const watch = rig.client.workflow.getHandle(`rackhand-loose-ends:${(await run.describe()).runId}`);
  await eventually(() =>
    sdk()
      .release({ cloud, name: server.id })
      .then(() => true),
  );
  expect([await endOf(watch), await needy(run.workflowId), server.power]).toEqual(['COMPLETED', [], 'off']);
});

test.concurrent('ls shows a machine that is locked for the command of a terminated run', async () => {
  const [server] = campaign({}).servers;
  const target = { cloud, serverId: server.id };
  const run = await rig.start('maintainMachine', { ...target, run: ['slow'] });
  await eventually(() => existsSync(join(rig.folder, 'begun')));
  await run.terminate();
  const locked = async () => (await needy(run.workflowId)).find(({ phase }) => phase === 'locked');
  expect(await eventually(locked)).toMatchObject({
    ...{ target: server.name, attention: true, cause: expect.stringContaining('command "slow"') },
    mend: expect.stringMatching(/or at \d{4}-/),
  });
  rig.writeFile('go', '');
  // Nobody waits for the lock, so it outlives the command.
  const lock = rig.client.workflow.getHandle(`rackhand-lock:${server.id}`);
  await eventually(async () =>
    (await lock.fetchHistory()).events!.some(
      (event) => event.workflowExecutionSignaledEventAttributes?.signalName === 'lockWriteEnded',
    ),
  );
  expect(await locked()).toBeUndefined();
  await rig.run('setPower', { ...target, power: 'on' });
  await expectNeedy(server, [{ workflowId: run.workflowId, phase: 'terminated' }], 1);
});

test.concurrent(
  'a failed upgrade stays in ls, once and at any age, until it has been run again, and continue says so',
  async () => {
    const { servers, job } = campaign({}, {});
    const target = { cloud, serverId: servers[0].id };
    const each = { workflow: 'maintainMachine', input: { run: ['upgrade'] } };
    const fleet = await rig.start('runFleet', { ...job, each });
    expect(await fleet.result()).toMatchObject({ outcome: 'halted' });
    const advice = expect.stringContaining('run the job again');
    await expectNeedy(servers[0], [{ phase: 'left-out', mend: advice }]);
    await expect(sdk().continue(fleet.workflowId)).rejects.toThrow('run the job again');
    const again = await rig.start('maintainMachine', { ...target, ...each.input });
    await endOf(again);
    await expectNeedy(servers[0], [{ phase: 'left-out', workflowId: again.workflowId }]);

    await rig.run('setPower', { ...target, power: 'on' });
    rig.writeFile('repaired', '');
    expect(await rackhand('continue', fleet.workflowId, '--yes')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(new RegExp(`1 succeeded.*Unfinished.*${servers[0].name}: It had begun`, 's')),
    });
    await expectNeedy(servers[0], Array(2).fill({ phase: 'failed', mend: advice }));
    await expectNeedy(servers[0], Array(2).fill({ phase: 'failed', mend: advice }), 1);
    const setAside = [{ index: 0, name: servers[0].name, workflowId: again.workflowId, why: '' }];
    expect(await stillUnfinished(rig.client, setAside)).toEqual(setAside);
    await rig.run('maintainMachine', { ...target, ...each.input });
    await expectNeedy(servers[0], []);
    expect(await stillUnfinished(rig.client, setAside)).toEqual([]);
  },
);

test.concurrent('a patch that was refused has left no work half done, so it ages out of ls', async () => {
  const [server] = campaign({}).servers;
  await endOf(await rig.start('maintainMachine', { cloud, serverId: server.id, run: ['unknown'] }));
  await expectNeedy(server, [{ phase: 'failed' }]);
  await expectNeedy(server, [], 1);
});

test.concurrent('a patch that ran to its end is not to be run again, though a check failed after it', async () => {
  const [server] = campaign({}).servers;
  const target = { cloud, serverId: server.id, hooks: [{ type: 'webhook', name: 'check' }] };
  let isSick = true;
  receiver.answer(server.id, ({ event }) => (isSick && event === 'after' ? { status: 409 } : undefined));
  await endOf(await rig.start('maintainMachine', { ...target, run: ['quick'] }));
  await expectNeedy(server, [{ phase: 'left-out' }]);
  isSick = false;
  await rig.run('setPower', { ...target, power: 'on' });
  await expectNeedy(server, [{ phase: 'failed', mend: undefined }]);
  await expectNeedy(server, [], 1);
});

test.concurrent('an upgrade that was cancelled before its reboot stays in ls after it is put back', async () => {
  const [server] = campaign({}).servers;
  const target = { cloud, serverId: server.id };
  const input = { ...target, run: ['long '], reboot: true };
  const run = await rig.start('maintainMachine', input);
  await eventually(() => existsSync(join(rig.folder, 'long-begun')));
  await run.cancel();
  rig.writeFile('long-go', '');
  await endOf(run);
  await expectNeedy(server, [{ phase: 'left-out' }]);
  await rig.run('setPower', { ...target, power: 'on' });
  await expectNeedy(server, [{ workflowId: run.workflowId, phase: 'cancelled' }]);
  await rig.run('maintainMachine', input);
  await expectNeedy(server, []);
});

test.concurrent('ls does not call a machine left out whose run ends well between two of its reads', async () => {
  const [server] = campaign({}).servers;
  const rebooting = server.behaviour.hold('reboot');
  const hooks = [{ type: 'webhook', name: 'check' }];
  const run = await rig.start('setPower', { cloud, serverId: server.id, power: 'reboot', hooks });
  await rebooting.arrived;
  let hasEnded = false;
  const client = new Client({
    connection: rig.client.connection,
    namespace,
    dataConverter: rig.client.options.dataConverter,
    interceptors: {
      workflow: [
        {
          async describe(input, next) {
            if (input.workflowExecution.workflowId === run.workflowId) {
              rebooting.release();
              await run.result();
              hasEnded = true;
            }
            return next(input);
          },
        },
      ],
    },
  });
  const { entries } = await eventually(async () => {
    const left = await listLeft(client, [], Date.now(), {});
    return hasEnded && left;
  });
  expect(entries.filter(({ resources }) => resources.includes(server.id))).toEqual([]);
});

test.concurrent('ls drops a failure once a later success has mended it, and --all shows both', async () => {
  const [server] = campaign({}).servers;
  const input = { cloud, serverId: server.id, power: 'reboot' };
  const failed = await rig.start('setPower', { ...input, expect: { name: 'another' } });
  await eventually(async () => (await needy(failed.workflowId))[0]?.phase === 'failed');
  await rig.run('setPower', input);
  await eventually(async () => (await needy(failed.workflowId)).length === 0);
  expect(jsonLines((await rackhand('ls', '--all', '--json', '--resource', server.id)).stdout)).toMatchObject([
    { phase: 'changed', attention: false },
    { phase: 'failed', attention: false, cause: expect.stringContaining('Since mended') },
  ]);
});

describe('select', () => {
  test.concurrent('takes the oldest, and asks except again at each turn', async () => {
    const aged = (days: number, tags: string[] = []) => ({ createdAt: Date.now() - days * DAY, tags });
    const { servers, job } = campaign(aged(1), aged(2), aged(3), aged(4, ['keep']));
    const select = { ...job.select, except: { tags: ['keep'] }, oldest: 2, max: 2 };
    const fleet = await sdk().start('runFleet', { ...job, select, requireApproval: true });
    expect((await fleet.plan()).members.map(({ id }) => id)).toEqual([servers[2].id, servers[1].id]);
    servers[1].tags.push('keep');
    await fleet.approve();
    expect((await fleet.result()).results.map(({ outcome }) => outcome)).toEqual(['changed', 'no-longer-matches']);
    expect(servers.map(writesTo)).toEqual([0, 0, 1, 0]);
  });

  test.concurrent("reaches other projects' servers for an admin, and refuses anybody else", async () => {
    const { servers, job } = campaign({});
    const on = (more: object) => sdk().runFleet({ ...job, select: { ...job.select, ...more } });
    await expect(on({ allProjects: true })).rejects.toMatchObject({ type: 'Unauthorized' });
    await expect(on({ cloud: 'scaleway', allProjects: true })).rejects.toMatchObject({ type: 'Unsupported' });
    expect(await on({ cloud: 'sandbox-admin' })).toMatchObject({ succeeded: 0 });
    expect(await on({ cloud: 'sandbox-admin', allProjects: true })).toMatchObject({ succeeded: 1 });
    expect(servers.map(writesTo)).toEqual([1]);
  });
});
