/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { Patrol } from '../../src/activities/attention/patrol';
import { listEntries } from '../../src/cli/ls';
import { MINUTE } from '../../src/contract/duration';
import { Clouds } from '../../src/providers/registry';
import { eventually } from '../support/eventually';
import { useTickets } from '../support/fleet';
import { novaFault, novaOf } from '../support/nova-rig';
import { OpenStackApi } from '../support/openstack-api';
import { endOf, quickRetry, type Rig, statusOf, useRig, withRig } from '../support/rig';
import { Scene } from '../support/scaleway-scene';
import { IronicSite, MaasSite } from '../workflows/hosts/sites';
import { mainScript, useCommands } from './support/command';
import { createNamespaceWithSearchAttributes } from './support/namespace';

jest.setTimeout(180_000);

const namespace = `attention-${randomUUID()}`;
beforeAll(() => createNamespaceWithSearchAttributes(namespace));
const tickets = useTickets('notify: [{ webhook: tickets, on: [failed] }]');
const rig = useRig({ namespace, files: tickets.files });
const commands = useCommands();
const { addServer } = novaOf(rig);
const cloud = 'sandbox';

const needy = (resource: string, now?: number) => listEntries(rig.client, { attention: true, resource, since: 1 }, now);
const newsOf = ({ workflowId }: { workflowId: string }) =>
  tickets.deliveries.filter((each) => each.workflowId === workflowId && String(each.event) === 'needs-attention');
const expectListed = (resource: string, cause: string) =>
  eventually(async () => {
    const entries = await needy(resource);
    expect(entries).toMatchObject([{ cause: expect.stringContaining(cause) }]);
    return entries[0]!;
  });
const expectMended = (resource: string) => eventually(async () => (expect(await needy(resource)).toEqual([]), true));
const watchOf = async (run: WorkflowHandle) =>
  rig.client.workflow.getHandle(`rackhand-loose-ends:${(await run.describe()).runId}`);

async function terminatedHold() {
  const held = addServer();
  const run = await rig.start('terminateServer', { ...held.input, hold: '1h' });
  await statusOf(run, ({ phase }) => phase === 'holding');
  await run.terminate();
  await expectListed(held.serverId, 'is not running: its terminateServer was terminated');
  return { ...held, run };
}

function addNode(on: Rig) {
  const { server, input } = novaOf(on).addServer();
  const pool = `pool-${randomUUID().slice(0, 8)}`;
  const node = on.sandbox.kubernetes.addNode({ machineId: server.id, pool });
  return { server, node, pool, input: { ...input, hooks: [{ type: 'kubernetes', context: 'sandbox' }] } };
}

describe('a machine that is left out', () => {
  test.concurrent('is one entry, whatever --since says, until the job that it shows has run', async () => {
    const { server, node, input } = addNode(rig);
    const hooks = [
      { ...input.hooks[0], deleteEmptyDirData: true },
      { type: 'webhook', name: 'tickets', timeout: 3_661_001 },
    ];
    const { workflowId } = await rig.start('setPower', { ...input, hooks, power: 'off' });
    const entry = await expectListed(server.id, `keeps work off ${node.name}`);
    expect(entry).toMatchObject({ workflowId, target: server.name, phase: 'left-out' });
    const { stdout } = await commands.run({ cwd: rig.folder, env: rig.env }, 'ls', '--resource', server.id);
    expect(entry.job).toMatchObject({ input: { hooks: [hooks[0], { timeout: '3661001ms' }] } });
    expect(JSON.stringify(entry.job)).not.toMatch(/false|1800000|30m/);
    const [, printed] = /puts it back: (.*)/.exec(stdout)!;
    const script = `rackhand() { "${process.execPath}" "${mainScript()}" "$@" --yes; }; ${printed}`;
    const place = { cwd: commands.folder(), env: { ...rig.env, TEMPORAL_TASK_QUEUE: '' } };
    const { code, stderr } = await commands.launch('/bin/sh', ['-c', script], place).ended;
    // The command says so when a busy worker is slow to answer.
    expect([code, stderr.replace(/^Still planning: No status yet.*\n/gm, '')]).toEqual([0, '']);
    expect(node.cordonedBy).toBeUndefined();
    await expectMended(server.id);
  });

  test.concurrent('makes a run that does not put it back exit with 1', async () => {
    const { input } = addNode(rig);
    await rig.run('setPower', { ...input, power: 'off' });
    const hooks = [{ type: 'webhook', name: 'tickets' }];
    const { workflowId } = await rig.start('setPower', { ...input, hooks, power: 'on' });
    const ended = await commands.run({ cwd: rig.folder, env: rig.env }, 'watch', workflowId);
    expect(ended).toMatchObject({ code: 1, stdout: expect.stringContaining('It stays out') });
  });

  test.concurrent('is listed with no worker and a terminated ledger, and so is a terminated hold', async () => {
    const namespace = `attention-${randomUUID()}`;
    await createNamespaceWithSearchAttributes(namespace);
    await withRig({ namespace }, async (own) => {
      const [{ server, input }, held] = [addNode(own), novaOf(own).addServer()];
      const rebooting = server.behaviour.hold('reboot');
      const reboot = await own.start('setPower', { ...input, power: 'reboot' });
      const hold = await own.start('terminateServer', { ...held.input, hold: '1h' });
      await Promise.all([rebooting.arrived, statusOf(hold, ({ phase }) => phase === 'holding')]);
      const ledger = await eventually(async () => {
        for await (const run of own.client.workflow.list({ query: 'WorkflowType = "ledger"' })) return run;
      });
      await own.workers[0]!.stop();
      await Promise.all(
        [reboot, hold, own.client.workflow.getHandle(ledger!.workflowId)].map((run) => run.terminate()),
      );
      await eventually(async () => {
        const entries = await listEntries(own.client, { attention: true, since: 1 });
        const found = Object.fromEntries(entries.map(({ resources, cause }) => [resources[0], cause]));
        expect(found).toEqual({
          [server.id]: expect.stringContaining('Left out: its setPower was terminated'),
          [held.serverId]: expect.stringContaining('no worker has read whether'),
        });
        return true;
      });
    });
  });
});

describe('what a run leaves when it is cut short', () => {
  test.concurrent.each(["hit Temporal's own timeout", 'was reset'])(
    'a hold that %s is one entry, and none once mended',
    async (ending) => {
      const { serverId, input } = addServer();
      const isReset = ending === 'was reset';
      const run = await rig.client.workflow.start('terminateServer', {
        ...{ workflowId: randomUUID(), taskQueue: rig.taskQueue, args: [{ ...input, hold: '1h' }] },
        workflowRunTimeout: isReset ? undefined : '30s',
      });
      await statusOf(run, ({ phase }) => phase === 'holding');
      if (isReset) {
        const { events } = await run.fetchHistory();
        const stop = events!.find(
          (event) => event.activityTaskScheduledEventAttributes?.activityType?.name === 'gatedWrite',
        );
        await rig.client.workflowService.resetWorkflowExecution({
          ...{ namespace, requestId: randomUUID(), workflowExecution: { workflowId: run.workflowId } },
          workflowTaskFinishEventId: stop!.activityTaskScheduledEventAttributes!.workflowTaskCompletedEventId,
        });
        // The new run takes up the hold, but did not stop the server, and so does not start it.
        await statusOf(run, ({ phase }) => phase === 'holding');
        await expectMended(serverId);
        await run.cancel();
      }
      const listed = () => listEntries(rig.client, { attention: true, resource: serverId, since: 60 * MINUTE });
      await expectListed(serverId, `is not running: its terminateServer ${ending}`);
      expect(await listed()).toHaveLength(1);
      await rig.run('setPower', { ...input, power: 'on' });
      await expectMended(serverId);
      await eventually(async () => (await listed()).length === 0);
    },
  );

  test.concurrent('the command says how far a cancelled run got', async () => {
    const run = await rig.start('terminateServer', { ...addServer().input, hold: '1h' });
    await statusOf(run, ({ phase }) => phase === 'holding');
    await run.cancel();
    await eventually(async () => {
      const ended = await commands.run({ cwd: rig.folder, env: rig.env }, 'watch', run.workflowId);
      expect(ended).toMatchObject({ code: 3, stdout: expect.stringContaining('Spared, and running again') });
      return true;
    });
  });

  test.concurrent('a held server is listed and announced until it is started', async () => {
    const { serverId, input, run } = await terminatedHold();
    await eventually(() => newsOf(run)[0]);
    await rig.run('setPower', { ...input, power: 'on' });
    await expectMended(serverId);
    expect(await endOf(await watchOf(run))).toBe('COMPLETED');
    expect(newsOf(run)).toMatchObject([{ cloud, target: { id: serverId } }]);
  });

  test.concurrent('its watch outlives a termination, and a cancellation dismisses it', async () => {
    const { serverId, run } = await terminatedHold();
    const watch = await watchOf(run);
    await watch.terminate();
    await eventually(async () => (await watch.describe()).status.name === 'RUNNING');
    await expectListed(serverId, 'is not running');
    await watch.cancel();
    await expectMended(serverId);
  });

  test.concurrent('a server is listed whose lock was terminated with its user', async () => {
    const scene = new Scene(rig);
    const volume = scene.local();
    const attaching = volume.behaviour.hold('attach');
    const user = await scene.attach(volume);
    await attaching.arrived;
    await user.terminate();
    await scene.lock.terminate();
    attaching.release();
    await expectListed(scene.id, 'is not running: its serverLock was terminated');
    await scene.run('setPower', { power: 'on' });
    await expectMended(scene.id);
  });

  test.concurrent('a host is listed whose reboot was terminated between its two steps', async () => {
    const site = new MaasSite(rig);
    const hostId = site.addRunning();
    const where = (request: object) => /power_on/.test(JSON.stringify(request));
    const refusing = rig.sandbox.faults.inject({ path: hostId, where, times: -1 }, { kind: 'status', status: 503 });
    const run = await site.start('setPower', { hostId, power: 'reboot' });
    await statusOf(run, ({ lastCallError }) => lastCallError);
    await run.terminate();
    await expectListed(hostId, 'is not running');
    refusing.remove();
    await site.run('setPower', { hostId, power: 'on' });
    await expectMended(hostId);
  });

  test.concurrent('a host is listed whose reimage was terminated after the wipe', async () => {
    const site = new IronicSite(rig);
    const hostId = site.addRunning();
    const tearingDown = site.hold(hostId, 'teardown');
    const run = await site.start('provisionHost', { hostId, ...site.otherImage, reimage: true });
    await tearingDown.arrived;
    await run.terminate();
    tearingDown.release();
    await expectListed(hostId, 'is half reimaged');
    await site.run('provisionHost', { hostId, ...site.otherImage });
    await expectMended(hostId);
  });

  test.concurrent('a cold migration is listed until it is confirmed', async () => {
    const { nova, hypervisors, ironic } = rig.sandbox.openstack;
    const host = `compute-${randomUUID().slice(0, 8)}`;
    for (const name of [host, `spare-${host}`]) hypervisors.addService(name, { zone: host });
    const hostId = ironic.addNode({ name: `${host}.example.test`, state: 'active' }).record.uuid;
    const guest = nova.addServer({ host, status: 'SHUTOFF' });
    const migrating = guest.behaviour.hold('migrate');
    const hooks = [{ type: 'hypervisor', cloud: 'sandbox-admin' }];
    const run = await rig.start('setPower', { cloud, hostId, power: 'reboot', hooks });
    await migrating.arrived;
    await run.terminate();
    migrating.release();
    await expectListed(guest.id, `Run "openstack server migration confirm ${guest.id}"`);
    await expectListed(hostId, 'Left out');
    const { url: keystoneUrl, users } = rig.sandbox.openstack.keystone;
    const api = await OpenStackApi.logIn({ keystoneUrl, username: users.demo.name, password: users.demo.password });
    await api.call('nova', 'POST', `/servers/${guest.id}/action`, { confirmResize: null });
    await expectMended(guest.id);
  });

  test.concurrent('a volume is listed that a cancelled termination did not delete', async () => {
    const volume = novaOf(rig).addVolume();
    const { serverId, input } = addServer();
    await rig.run('attachVolume', { ...input, volumeId: volume.id });
    const refusing = rig.sandbox.faults.inject(
      { method: 'DELETE', path: `/volumes/${volume.id}`, times: -1 },
      { kind: 'status', status: 503 },
    );
    const run = await rig.start('terminateServer', { cloud, serverId, deleteVolumes: true });
    await statusOf(run, ({ lastCallError }) => lastCallError);
    await run.cancel();
    await expectListed(volume.id, 'has outlived its server: its terminateServer was cancelled');
    await eventually(() => newsOf(run)[0]);
    refusing.remove();
    await rig.run('deleteVolume', { cloud, volumeId: volume.id });
    await expectMended(volume.id);
  });

  test.concurrent('a fleet is listed until it is run again', async () => {
    const servers = [addServer(), addServer()];
    const operations = servers.map(({ input }) => ({ workflow: 'terminateServer', input }));
    const deleting = servers[0]!.server.behaviour.hold('destroy');
    const fleet = await rig.start('runFleet', { operations, concurrency: 1 });
    const { workflowId } = fleet;
    await deleting.arrived;
    await fleet.terminate();
    deleting.release();
    await expectListed(workflowId, 'starts no more members');
    await rig.client.workflow.start('runFleet', { workflowId, taskQueue: rig.taskQueue, args: [{ operations }] });
    await expectMended(workflowId);
  });
});

describe('work that is blocked or failing', () => {
  test.concurrent('is listed with its cause when Temporal has retried it', async () => {
    const serverId = randomUUID();
    const run = await rig.client.workflow.start('setPower', {
      args: [{ cloud, serverId, power: 'on' }],
      taskQueue: `unserved-${serverId}`,
      workflowId: `retried-${serverId}`,
      workflowRunTimeout: 1,
      retry: { initialInterval: '1h', maximumInterval: '1h', maximumAttempts: 2 },
    });
    await eventually(async () => {
      const entries = await listEntries(rig.client, { resource: serverId, since: 10 * MINUTE });
      expect(entries.map(({ cause }) => cause)).toContain("It hit Temporal's own timeout");
      return true;
    });
    await run.terminate();
  });

  const later = (minutes: number) => Date.now() + minutes * MINUTE;

  /** Makes a worker's round as if it were later, and says whether it has announced the run. */
  async function isAnnouncedAfter(minutes: number, run: WorkflowHandle) {
    const clouds = new Clouds(
      { ...rig.env, RACKHAND_CONFIG: `${rig.folder}/rackhand.yaml` },
      { onCall: () => undefined },
    );
    await new Patrol(rig.client, clouds, rig.taskQueue, () => undefined).findTrouble(later(minutes));
    const notification = rig.client.workflow.getHandle(`rackhand-notify:${(await run.describe()).runId}:trouble`);
    return notification.result().then(
      () => true,
      () => false,
    );
  }

  async function expectAnnounced(run: WorkflowHandle, why: string) {
    expect(await isAnnouncedAfter(8, run)).toBe(false);
    await eventually(() => isAnnouncedAfter(11, run));
    await isAnnouncedAfter(30, run);
    expect(newsOf(run)).toMatchObject([{ text: expect.stringContaining(why) }]);
  }

  test('a drain that a budget holds is announced after 10 minutes, once, and is listed', async () => {
    const { server, pool, input } = addNode(rig);
    const { kubernetes } = rig.sandbox;
    kubernetes.addBudget('web', kubernetes.addWorkload({ namespace: pool, name: 'web', replicas: 2 }), 2);
    const run = await rig.start('setPower', { ...input, power: 'reboot' });
    await statusOf(run, ({ activity }) => activity?.includes('disruption budget'));
    await expectAnnounced(run, 'it waits for disruption budget');
    await eventually(async () => {
      const listings = [await needy(server.id), await needy(server.id, later(11))];
      expect(listings).toMatchObject([[], [{ phase: 'before-hooks' }]]);
      return true;
    });
    await run.cancel();
  });

  test('so are failing calls and a long backoff, but not work that is only slow', async () => {
    const [unreachable, failing, slow] = [addServer(), addServer({ fail: { destroy: 1 } }), addServer()];
    rig.sandbox.faults.inject({ path: unreachable.serverId, times: -1 }, novaFault(503, 'Try later'));
    const deleting = slow.server.behaviour.hold('destroy');
    const retry = { ...quickRetry, initialInterval: '1h', maximumInterval: '1h' };
    const start = ({ input }: typeof slow) => rig.start('terminateServer', { ...input, retry });
    const [calls, fine] = await Promise.all([start(unreachable), start(slow), deleting.arrived]);
    await statusOf(calls, ({ lastCallError }) => lastCallError);
    await expectAnnounced(calls, 'its calls are failing');
    const backoff = await start(failing);
    await statusOf(backoff, ({ phase }) => phase === 'backing-off');
    await expectAnnounced(backoff, 'its attempts are failing');
    expect(newsOf(fine)).toEqual([]);
    deleting.release();
    await Promise.all([calls.cancel(), backoff.cancel()]);
  });

  test('a stuck restart is told by its lock alone', async () => {
    const scene = new Scene(rig);
    const starting = scene.server.behaviour.hold('start');
    const user = await scene.attach(scene.local());
    await starting.arrived;
    await expectAnnounced(scene.lock, 'the server does not start again');
    await eventually(async () => {
      expect([newsOf(user), await needy(scene.id, later(11))]).toMatchObject([[], [{ phase: 'stuck' }]]);
      return true;
    });
    starting.release();
  });
});

// Last, since every listing shows it from then on.
test('a ledger that cannot be read needs a person, whatever resource is asked for', async () => {
  await rig.client.workflow.start('ledger', { workflowId: 'garbled', taskQueue: 'nobody', args: [7] });
  await expectListed('any-server', 'It cannot be read');
});
