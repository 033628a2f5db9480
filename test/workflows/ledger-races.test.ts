/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import { MockActivityEnvironment } from '@temporalio/testing';
import { isMended } from '../../src/activities/ledger/mended';
import { readLedger } from '../../src/activities/ledger/read';
import { Rackhand } from '../../src/client';
import { LEDGER_SIGNAL, LEDGER_WORKFLOW, ledgerIdFor } from '../../src/model/stored/ledger';
import { lockIdFor } from '../../src/model/stored/lock';
import { pack } from '../../src/model/stored/packed';
import { Clouds } from '../../src/providers/registry';
import { eventually } from '../support/eventually';
import { ledgerOf } from '../support/ledger';
import { endOf, quickRetry, statusOf, useRig } from '../support/rig';

const rig = useRig();
const { leftOut, isIn } = ledgerOf(rig);
const drain = { type: 'kubernetes', context: 'sandbox' };
const unique = (prefix: string) => `${prefix}-${randomUUID().slice(0, 8)}`;
const record = { by: { workflowId: 'a', runId: randomUUID(), workflow: 'setPower' }, since: 0, why: 'off', hooks: [] };
const startUnserved = (type: string, workflowId: string, ...args: unknown[]) =>
  rig.client.workflow.start(type, { workflowId, taskQueue: workflowId, args });

function addHost(name = unique('compute')) {
  const node = rig.sandbox.openstack.ironic.addNode({ name, state: 'active' });
  const id = node.record.uuid;
  return { id, name, node, input: { cloud: 'sandbox', hostId: id, retry: quickRetry } };
}

test.concurrent('the end of a hold gives no work to a machine that another run has left out meanwhile', async () => {
  const { kubernetes, openstack } = rig.sandbox;
  const serverId = openstack.nova.addServer().id;
  const node = kubernetes.addNode({ machineId: serverId });
  const input = { cloud: 'sandbox', serverId, retry: quickRetry };
  const held = await rig.start('terminateServer', { ...input, hold: '1h', hooks: [drain] });
  await statusOf(held, ({ phase }) => phase === 'holding');
  const check = { type: 'workflow', taskQueue: unique('nobody'), after: 'check', timeout: '1s' };
  await rig.fail('setPower', { ...input, power: 'on', hooks: [drain, check] });
  await leftOut(serverId);

  await held.cancel();
  await endOf(held);
  expect(node.cordonedBy).toBe('rackhand');
  expect((await leftOut(serverId)).hooks).toEqual(
    expect.arrayContaining([expect.objectContaining({ mark: node.name })]),
  );
});

test.concurrent('a reader sees a message that came while the ledger was in a workflow task', async () => {
  const ledger = await startUnserved(LEDGER_WORKFLOW, unique('ledger'), pack({ entries: [] }));
  const { workflowService } = rig.client;
  const { namespace } = rig.client.options;
  const task = await rig.client.withDeadline(Date.now() + 60_000, () =>
    workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: ledger.workflowId } }),
  );
  expect(task.taskToken.length).toBeGreaterThan(0);
  const machine = { cloud: 'sandbox', kind: 'server', id: randomUUID() };
  await ledger.signal(LEDGER_SIGNAL, { type: 'left-out', machine, leftOut: record });
  // Nobody answers the task, so it times out.
  expect((await readLedger(rig.client, ledger.workflowId)).entries).toMatchObject([{ machine }]);
  await ledger.terminate();
});

test.concurrent('a machine can be released before any worker has noticed that its run was cut short', async () => {
  const machine = { cloud: 'sandbox', kind: 'server', id: randomUUID() } as const;
  const ledger = await startUnserved(
    LEDGER_WORKFLOW,
    unique('ledger'),
    pack({ entries: [{ machine, outings: [record] }] }),
  );
  const rackhand = new Rackhand({ client: rig.client, taskQueue: rig.taskQueue });
  await eventually(() => rackhand.release({ cloud: 'sandbox', name: machine.id }).then(() => true));
  expect((await readLedger(rig.client, ledger.workflowId)).entries).toEqual([]);
  await ledger.terminate();
});

describe('a host that is given back is no longer left out', () => {
  test.concurrent('after a drain that was terminated', async () => {
    const { id, name, input } = addHost();
    const { kubernetes } = rig.sandbox;
    kubernetes.addNode({ name, machineId: id, pool: name });
    kubernetes.addBudget('strict', kubernetes.addWorkload({ name: 'web', namespace: name }), 1);
    const reboot = await rig.start('setPower', { ...input, power: 'reboot', hooks: [drain] });
    await statusOf(reboot, ({ activity }) => activity?.includes('disruption budget'));
    await reboot.terminate();
    expect((await leftOut(id)).tenancy).toBeDefined();
    await rig.run('deprovisionHost', input);
    await isIn(id);
  });

  test.concurrent('after a reimage that failed', async () => {
    const { id, node, input } = addHost();
    node.behaviour.fail('deployWait', 10);
    const image = { image: 'http://images.example.test/new.qcow2', imageChecksum: 'a'.repeat(64) };
    await rig.fail('provisionHost', {
      ...input,
      ...image,
      reimage: true,
      retry: { ...quickRetry, maximumAttempts: 1 },
    });
    expect((await leftOut(id)).tenancy).toBeDefined();
    await rig.run('deprovisionHost', input);
    await isIn(id);
  });
});

describe('a machine does not pass for mended', () => {
  function watchOf(ledgerScope?: string) {
    const clouds = new Clouds(rig.env, { onCall: () => undefined });
    const { scope } = clouds.get('sandbox');
    const workflowExecution = { workflowId: ledgerIdFor(ledgerScope ?? scope), runId: randomUUID() };
    const activity = new MockActivityEnvironment({ workflowExecution }, { client: rig.client });
    const [left, { signal }] = [{ ...record, tenancy: 'earlier' }, new AbortController()];
    const ask = (id: string) =>
      activity.run(() => isMended(clouds, { cloud: 'sandbox', kind: 'host', id }, left, signal));
    return { scope, ask };
  }

  test.concurrent("where its cloud's name stands for another endpoint", async () => {
    await eventually(() => watchOf().ask(randomUUID()));
    expect(await watchOf('https://elsewhere.example.test').ask(randomUUID())).toBe(false);
  });

  test.concurrent('while it is free under its lock, as in a reimage', async () => {
    const id = rig.sandbox.openstack.ironic.addNode({ state: 'available' }).record.uuid;
    const { scope, ask } = watchOf();
    const lock = await startUnserved('anyWork', lockIdFor('lock', scope, id));
    expect(await ask(id)).toBe(false);
    await lock.terminate();
    await eventually(() => ask(id));
  });
});
