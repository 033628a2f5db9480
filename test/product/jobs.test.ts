import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { listEntries } from '../../src/cli/ls';
import { shellCommand } from '../../src/cli/terminal';
import { BMC_SECRET, seed } from '../../src/dev/seed';
import { eventually } from '../support/eventually';
import { endOf, statusOf, useRig } from '../support/rig';
import { jsonLines, mainScript, useCommands } from './support/command';
import { createNamespaceWithSearchAttributes } from './support/namespace';

const namespace = `jobs-${randomUUID()}`;
beforeAll(() => createNamespaceWithSearchAttributes(namespace));
const { name: secretName, ...credentials } = BMC_SECRET;
const rig = useRig({
  namespace,
  files: {
    [`secrets/bmc/${secretName}`]: JSON.stringify(credentials),
    'rackhand.yaml': 'protectedUnlessApproved: [{ tags: [project=apollo] }, { name: guarded }]',
  },
});
beforeAll(() => void seed(rig.sandbox));

const commands = useCommands();
const cloud = 'sandbox';
const place = () => ({ cwd: rig.folder, env: rig.env });
const rackhand = (...args: string[]) => commands.run(place(), ...args);
const example = (name: string) => join(__dirname, '../../examples', `${name}.yaml`);
const id = (serial: number) => `00000000-0000-4000-8000-000000000${serial}`;
const nova = () => rig.sandbox.openstack.nova;
const cinder = () => rig.sandbox.openstack.cinder;
const writesTo = (resource: string) => rig.sandbox.journal.acceptedWrites(resource).length;

function jobFile(workflow: string, input: object) {
  const name = `${randomUUID()}.json`;
  rig.writeFile(name, JSON.stringify({ workflow, input }));
  return name;
}

/** util-linux's `script` lends the command a terminal. */
async function askedBy(...args: string[]) {
  const command = `exec ${shellCommand(process.execPath, mainScript(), ...args)}`;
  const launched = commands.launch('/usr/bin/script', ['-qec', command, '/dev/null'], place(), 'pipe');
  return { ...launched, plan: await launched.says('Type yes') };
}
const onTerminal = process.platform === 'linux' ? test.concurrent : test.skip;

describe('the recipes', () => {
  test('are all on their page', () => {
    const page = readFileSync(join(__dirname, '../../docs/recipes.md'), 'utf8');
    expect(readdirSync(join(example('any'), '..')).filter((file) => !page.includes(`examples/${file}`))).toEqual([]);
  });

  test.concurrent('rolling-reboot reboots each web server once', async () => {
    const { code, stdout } = await rackhand('run', example('rolling-reboot'), '--yes');
    expect(stdout).toMatch(/group zone-a\n {2}~ web-1 +reboot +downtime.*group zone-b.*6 succeeded, 0 failed/s);
    expect(code).toBe(0);
    expect([101, 102, 103, 104, 105, 106].map(id).map(writesTo)).toEqual([1, 1, 1, 1, 1, 1]);
  });

  test.concurrent('decommission-by-tag waits for a second person, even with --yes', async () => {
    const asked = await rackhand('run', example('decommission-by-tag'), '--yes');
    expect(asked).toMatchObject({ code: 0, stdout: expect.stringContaining('deletes 2 servers and 1 volume') });
    const [, workflowId] = /rackhand approve (\S+)/.exec(asked.stdout)!;
    const fleet = rig.client.workflow.getHandle(workflowId);
    const { phase, planId } = await statusOf(fleet);
    expect([phase, writesTo(id(121))]).toEqual(['awaiting-approval', 0]);

    const own = await rackhand('approve', workflowId, '--yes');
    expect(own).toMatchObject({ code: 1, stdout: expect.stringMatching(/goes on waiting.*other than the requester/) });

    const approved = await rackhand('approve', workflowId, '--by', 'a colleague', '--comment', 'CHG-7', '--yes');
    expect(approved.stdout).toContain(asked.stdout.split(/Planned .* ago/)[0]);
    expect(approved.code).toBe(0);
    const approval = { by: 'a colleague', comment: 'CHG-7', planId };
    expect(await fleet.result()).toMatchObject({ succeeded: 2, approval });
    expect([nova().find(id(121)), nova().find(id(122)), cinder().find(id(222))]).toEqual(Array(3).fill(undefined));
  });

  test.concurrent('nightly-sweep deletes only the old volumes, and a dry run none', async () => {
    const left = () => [241, 242, 243].filter((serial) => cinder().find(id(serial)));
    const { stdout } = await rackhand('run', example('nightly-sweep'), '--dry-run');
    expect([stdout, left()]).toEqual([expect.stringContaining('deletes 2 volumes'), [241, 242, 243]]);
    expect(await rackhand('run', example('nightly-sweep'), '--yes')).toMatchObject({ code: 0 });
    expect(left()).toEqual([243]);
  });

  test.concurrent('move-volume moves it', async () => {
    expect(await rackhand('run', example('move-volume'), '--yes')).toMatchObject({ code: 0 });
    expect([111, 112].map((serial) => nova().server(id(serial)).mappings.has(id(211)))).toEqual([false, true]);
  });

  test.concurrent('enrol-hosts registers and inspects both', async () => {
    const { code, stdout } = await rackhand('run', example('enrol-hosts'), '--yes');
    expect([code, stdout.match(/rack2-u\d +(registered|inspected)$/gm)?.length]).toEqual([0, 4]);
    expect(rig.sandbox.openstack.ironic.node('rack2-u2').record.resource_class).toBe('baremetal');
  });

  test.concurrent('retire-with-hold outlives Ctrl-C, and cancelling it restores the server', async () => {
    const run = commands.start(place(), 'run', example('retire-with-hold'), '--yes');
    const [, workflowId] = /^Running (\S+)/m.exec(await run.says('held until'))!;
    run.kill('SIGINT');
    expect(await run.ended).toMatchObject({ code: 130, stdout: expect.stringContaining(`watch ${workflowId}`) });
    const handle = rig.client.workflow.getHandle(workflowId);
    expect([(await statusOf(handle)).phase, nova().server(id(131)).power]).toEqual(['holding', 'off']);
    await handle.cancel();
    expect([await endOf(handle), nova().server(id(131)).power]).toEqual(['CANCELLED', 'on']);
  });
});

describe('run', () => {
  onTerminal('does no more than the plan showed', async () => {
    const serverId = nova().addServer().id;
    const run = await askedBy('run', jobFile('terminateServer', { cloud, serverId, deleteVolumes: true }));
    nova().attach(serverId, cinder().addVolume().id);
    run.type('yes\n');
    expect(await run.ended).toMatchObject({ code: 1, stdout: expect.stringContaining('PlanChanged') });
    expect(writesTo(serverId)).toBe(0);
  });

  onTerminal('acts on the planned host, although its name has moved to another', async () => {
    const { ironic } = rig.sandbox.openstack;
    const [planned, other] = ['moving', 'other'].map((name) => ironic.addNode({ name, power: 'off' }).record);
    const run = await askedBy('run', jobFile('setPower', { cloud, hostId: 'moving', power: 'on' }));
    [planned.name, other.name] = ['renamed', 'moving'];
    run.type('yes\n');
    expect(await run.ended).toMatchObject({ code: 0 });
    expect([writesTo(planned.uuid), writesTo(other.uuid)]).toEqual([1, 0]);
  });

  onTerminal.each([
    ['no\n', 3],
    ['\x03', 130],
  ])('rejects its fleet when the answer is %j', async (answer, code) => {
    const name = randomUUID();
    const server = nova().addServer({ name });
    const input = { select: { cloud, kind: 'server', name }, each: { workflow: 'terminateServer' } };
    const run = await askedBy('run', jobFile('runFleet', input));
    run.type(answer);
    expect(await run.ended).toMatchObject({ code });
    const workflowId = await eventually(async () => {
      for await (const each of rig.client.workflow.list()) if (each.workflowId.includes(name)) return each.workflowId;
    });
    expect(await rig.client.workflow.getHandle(workflowId).result()).toMatchObject({ outcome: 'rejected' });
    expect(writesTo(server.id)).toBe(0);
  });

  test.concurrent('is no second person, even for a file that names another requester', async () => {
    const serverId = nova().addServer({ name: 'guarded' }).id;
    const operations = [{ workflow: 'terminateServer', input: { cloud, serverId } }];
    const file = jobFile('runFleet', { operations, requestedBy: `not ${userInfo().username}` });
    expect(await rackhand('run', file, '--yes')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Protected( {2}|: This needs a second person)/),
    });
    expect(writesTo(serverId)).toBe(0);
  });

  test.concurrent.each([
    [[], 'There is no terminal'],
    [['--yes', '--task-queue', 'deserted'], 'No worker polls task queue "deserted"'],
  ])('with %j starts nothing, and says why', async (flags, cause) => {
    const serverId = nova().addServer().id;
    const file = jobFile('terminateServer', { cloud, serverId });
    expect(await rackhand('run', file, ...flags)).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(cause),
    });
    expect(rig.sandbox.journal.timeline(serverId).filter(({ kind }) => kind !== 'change')).toEqual([]);
  });
});

test('reject ends a waiting fleet, after which there is nothing to approve', async () => {
  const operations = [{ workflow: 'terminateServer', input: { cloud, serverId: nova().addServer().id } }];
  const fleet = await rig.start('runFleet', { operations, requireApproval: true });
  expect(await rackhand('reject', fleet.workflowId, '--yes')).toMatchObject({ code: 0 });
  expect(await fleet.result()).toMatchObject({ outcome: 'rejected', approval: { by: userInfo().username } });
  const late = await rackhand('approve', fleet.workflowId, '--yes');
  expect(late).toMatchObject({ code: 2, stderr: expect.stringContaining('is not awaiting approval') });
});

// Last, since it takes the namespace's search attributes away.
test('ls finds what runs or needs a person, with all, some or none of the search attributes', async () => {
  const terminate = (server: object, input = {}) =>
    rig.start('terminateServer', { cloud, serverId: nova().addServer(server).id, ...input });
  const slow = nova().addServer({ name: 'slow' });
  slow.behaviour.hold('destroy');
  const handles = await Promise.all([
    rig.start('terminateServer', { cloud, serverId: slow.id }),
    terminate({ name: 'stuck', fail: { destroy: 1 } }, { retry: { initialInterval: '1h', maximumInterval: '1h' } }),
    terminate({ name: 'broken', fail: { destroy: -1 } }, { retry: { maximumAttempts: 1 } }),
    rig.start('runFleet', { operations: [{ workflow: 'inspectHost', input: { cloud, hostId: 'nowhere' } }] }),
    terminate({ name: 'fine' }),
    terminate({ name: 'guessed' }, { dryRun: true, expect: { name: 'another' } }),
  ]);
  await Promise.all([statusOf(handles[1], ({ phase }) => phase === 'backing-off'), ...handles.slice(2).map(endOf)]);
  const ours = async (options = {}) =>
    (await listEntries(rig.client, { since: 3_600_000, ...options }))
      .filter(({ workflowId }) => handles.some((handle) => handle.workflowId === workflowId))
      .map(({ target, phase, attention }) => `${target}: ${phase}${attention ? '!' : ''}`)
      .sort();
  const needy = ['broken: failed!', 'fleet of 1: halted!', 'stuck: backing-off!'];
  const all = [...needy, 'slow: terminating'].sort();
  await eventually(async () => {
    expect(await ours()).toEqual(all);
    expect(await ours({ attention: true })).toEqual(needy);
    expect(await ours({ since: 1 })).toEqual(['slow: terminating', 'stuck: backing-off!']);
    return true;
  });
  expect(jsonLines((await rackhand('ls', '--json', '--resource', 'Broken')).stdout)).toMatchObject([
    { workflowId: handles[2].workflowId, cloud, cause: expect.stringContaining('The hypervisor failed') },
  ]);

  const released = ['RackhandCloud', 'RackhandResource', 'RackhandPhase', 'RackhandErrorType'];
  for (const searchAttributes of [['RackhandOutcome', 'RackhandAttention'], released]) {
    await rig.client.connection.operatorService.removeSearchAttributes({ namespace, searchAttributes });
    await eventually(async () => (expect(await ours()).toEqual(all), true));
  }
  await Promise.all(handles.slice(0, 2).map((handle) => handle.terminate()));
});
