import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { readLedger } from '../../src/activities/ledger/read';
import { LEDGER_SIGNAL } from '../../src/model/stored/ledger';
import { eventually } from '../support/eventually';
import { useTickets } from '../support/fleet';
import { ledgerOf } from '../support/ledger';
import { replayErrors } from '../support/replay';
import { statusOf, useRig } from '../support/rig';
import { outcomeOf, roomOf, teamPolicies, waitingBehind } from '../support/room';
import { Scene } from '../support/scaleway-scene';

// These tests share one ledger, so they run one after another.
const tickets = useTickets(`policies: ${JSON.stringify(teamPolicies(5))}`);
const rig = useRig({ files: tickets.files });
const { addMachine, newTeam, mostOut, reset } = roomOf(rig);
const { handle, entryOf } = ledgerOf(rig);
const bookings = async () => (await readLedger(rig.client, handle().workflowId)).bookings.all;
const described = () => handle().describe();

async function lineOf(waiters: number) {
  const add = newTeam();
  const [first, ...rest] = Array.from({ length: waiters + 1 }, () => add());
  const { run, release } = await first!.takeOut();
  const runs: WorkflowHandle[] = [run];
  for (const machine of rest) await waitingBehind(runs[runs.push(await machine.reboot()) - 1]!, first!.id);
  await entryOf(first!.id);

  async function expectAllInOrder() {
    expect(rest.flatMap(({ writes }) => writes())).toEqual([]);
    release();
    expect(new Set(await Promise.all(runs.map(outcomeOf)))).toEqual(new Set(['changed']));
    const order = rest.map(({ writes }) => writes()[0]!.sequence);
    expect(order).toEqual(order.toSorted((a, b) => a - b));
    expect(mostOut([first!, ...rest].map(({ id }) => id))).toBe(1);
    await eventually(async () => (await described()).status.name === 'COMPLETED');
  }
  return { policy: add.policy, first: first!, add, runs, expectAllInOrder };
}

test('one failed listing just before a disruption undoes no hook', async () => {
  const machine = newTeam()();
  let fault: { hits: number } | undefined;
  tickets.answer(machine.id, () => {
    fault ??= rig.sandbox.faults.inject({ path: /servers\/detail/ }, { kind: 'status', status: 503 });
  });
  expect(await outcomeOf(await machine.reboot({ hooks: [{ type: 'webhook', name: 'tickets' }] }))).toBe('changed');
  expect([fault?.hits, tickets.about(machine.id).map(({ event }) => event)]).toEqual([1, ['before', 'after']]);
});

test('the holder and the line outlast a cancellation, a termination and a reset of the ledger', async () => {
  const { expectAllInOrder } = await lineOf(3);
  const isWatchedAnew = (old: string) =>
    eventually(async () => {
      const { runId, raw } = await described();
      return runId !== old && raw.pendingChildren?.some((keeper) => keeper.runId);
    });
  await handle().cancel();
  for (const strike of [() => handle().terminate(), () => reset(handle())]) {
    await isWatchedAnew('');
    const { runId } = await described();
    await strike();
    await isWatchedAnew(runId);
    expect((await bookings()).map(({ state }) => state)).toEqual(['granted', 'waiting', 'waiting', 'waiting']);
  }
  await expectAllInOrder();
  expect(await replayErrors([{ workflowId: handle().workflowId, history: await handle().fetchHistory() }])).toEqual([]);
});

test('hundreds of waiters whose runs have gone share their listings, and are dropped', async () => {
  const { policy, add, expectAllInOrder } = await lineOf(1);
  const listings = () => rig.sandbox.journal.requests({ path: '/servers/detail' }).length;
  const [before, began] = [listings(), Date.now()];
  const ask = ({ id }: { id: string }) => {
    const by = { workflowId: randomUUID(), runId: randomUUID(), workflow: 'setPower' };
    const claims = [{ machine: { cloud: 'sandbox', kind: 'server', id }, limits: [{ type: 'policy', name: policy }] }];
    return handle().signal(LEDGER_SIGNAL, { type: 'ask', request: { by, number: 1, claims } });
  };
  const machines = Array.from({ length: 300 }, () => add());
  while (machines.length > 0) await Promise.all(machines.splice(0, 25).map(ask));
  await eventually(async () => (await bookings()).length === 2);
  // Room that a vanished run gives back forces a listing, and so does the ledger's next run.
  expect(listings() - before).toBeLessThanOrEqual(5 + (Date.now() - began) / 5000);
  await expectAllInOrder();
});

test('the holder and the line outlast a crash of the worker, and the next one counts afresh', async () => {
  const { add, runs, expectAllInOrder } = await lineOf(2);
  await rig.workers[0]!.stop();
  const broken = add({ status: 'ERROR' });
  await rig.startWorker();
  await waitingBehind(runs[1]!, broken.id);
  rig.sandbox.openstack.nova.remove(broken.id);
  await expectAllInOrder();
});

test('a new request replaces a watch whose worker died after its heartbeats had slowed', async () => {
  const add = newTeam();
  const broken = add({ status: 'ERROR' });
  const runs = [await add().reboot()];
  await waitingBehind(runs[0]!, broken.id);
  await entryOf(broken.id);
  const watchWith = (heartbeatSeconds: number) =>
    eventually(async () => {
      const { workflowId, runId, raw } = await described();
      const watch = raw.pendingActivities?.find(({ activityType }) => activityType?.name === 'watchRoom');
      const isIt =
        watch?.lastStartedTime && Number(watch.activityOptions?.heartbeatTimeout?.seconds) === heartbeatSeconds;
      return isIt && { workflowId, runId, activityId: watch.activityId! };
    });
  await rig.client.activity.complete(await watchWith(6), { aged: {} });
  const aged = await watchWith(90);
  await rig.workers.at(-1)!.stop('SIGKILL');
  await rig.startWorker();
  runs.push(await add().reboot());
  await waitingBehind(runs[1]!, broken.id);
  expect((await described()).runId).not.toBe(aged.runId);
  rig.sandbox.openstack.nova.remove(broken.id);
  expect(await Promise.all(runs.map(outcomeOf))).toEqual(['changed', 'changed']);
});

test('a control-plane Node waits for one on another endpoint, and goes on once that run is reset', async () => {
  const { kubernetes } = rig.sandbox;
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  const drain = { type: 'kubernetes', context: 'sandbox' };
  const [first, second] = [new Scene(rig), addMachine()];
  kubernetes.addNode({ labels, providerID: `scaleway://instance/fr-par-1/${first.id}` });
  const node = kubernetes.addNode({ labels, machineId: second.id });
  // It stays before its cordon, so no census shows it.
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  tickets.answer(first.id, () => released);
  const holder = await first.start('setPower', {
    power: 'reboot',
    hooks: [{ type: 'webhook', name: 'tickets' }, drain],
  });
  await eventually(() => tickets.about(first.id)[0]);

  const waiter = await second.reboot({ hooks: [drain] });
  await statusOf(waiter, ({ blockedBy }) => blockedBy?.[0]?.why === `one of its Nodes is out for ${holder.workflowId}`);
  expect([node.cordonedBy, second.writes()]).toEqual([undefined, []]);
  const successor = await reset(holder);
  expect(await outcomeOf(waiter)).toBe('changed');
  expect(first.actions).toEqual([]);
  await successor.terminate().catch(() => undefined);
  release();
});
