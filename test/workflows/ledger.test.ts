import { randomUUID } from 'node:crypto';
import { LEDGER_SIGNAL, type LedgerEntry, ledgerQuery } from '../../src/model/stored/ledger';
import { eventually } from '../support/eventually';
import { ledgerOf } from '../support/ledger';
import { endOf, useRig } from '../support/rig';

// These tests share one ledger, so they run one after another.
const rig = useRig();
const { handle, leftOut } = ledgerOf(rig);
const hooks = [{ type: 'kubernetes', context: 'sandbox' }];
let serverId: string;

const setPower = (power: string) => rig.run('setPower', { cloud: 'sandbox', serverId, power, hooks });
const machines = (): Promise<LedgerEntry[]> => handle().query(ledgerQuery);
const runId = async () => (await handle().describe()).runId;
const keeperOf = () =>
  eventually(async () => (await handle().describe()).raw.pendingChildren?.find(({ runId }) => runId));

async function expectNewRun(after: string) {
  await eventually(async () => (await runId()) !== after);
  await keeperOf();
  expect((await handle().describe()).status.name).toBe('RUNNING');
  expect(await machines()).toMatchObject([{ machine: { id: serverId }, leftOut: { why: 'it is off' } }]);
}

beforeAll(async () => {
  serverId = rig.sandbox.openstack.nova.addServer().id;
  rig.sandbox.kubernetes.addNode({ machineId: serverId });
  await setPower('off');
  await leftOut(serverId);
});

test('starts again by itself when it is terminated', async () => {
  const before = await runId();
  await keeperOf();
  await handle().terminate();
  await expectNewRun(before);
});

test('gets a new keeper when that is terminated', async () => {
  const before = await runId();
  await rig.client.workflow.getHandle((await keeperOf())!.workflowId!).terminate();
  await expectNewRun(before);
});

test('forgets nothing when it is reset', async () => {
  const { workflowId } = handle();
  const { events } = await handle().fetchHistory();
  const before = await runId();
  await rig.client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId, runId: before },
    workflowTaskFinishEventId: events!.findLast((event) => event.workflowTaskCompletedEventAttributes)!.eventId,
    reason: 'test',
    requestId: randomUUID(),
  });
  await expectNewRun(before);
});

test('ignores a cancellation, and signals that are no message', async () => {
  const machine = { cloud: 'sandbox', kind: 'server', id: serverId };
  await handle().cancel();
  for (const junk of [null, 'leave', { type: 'leave', machine }, { type: 'enter', machine, outing: { hooks: [{}] } }])
    await handle().signal(LEDGER_SIGNAL, junk);
  expect(await machines()).toMatchObject([{ outings: [], leftOut: { why: 'it is off' } }]);
});

test('holds a thousand machines in a short history', async () => {
  const ids = Array.from({ length: 1000 }, () => randomUUID());
  const by = { workflowId: 'patch-everything', runId: randomUUID(), workflow: 'setPower' };
  const memory = {
    residents: Array.from({ length: 10 }, (_, index) => `the pod of DaemonSet kube-system/agent-${index}`),
  };
  const record = { by, since: 0, why: 'it is off', announced: true, hooks: [{ spec: hooks[0], memory }] };
  const tellAll = async (message: object) => {
    for (let start = 0; start < ids.length; start += 25) {
      const tell = (id: string) =>
        handle().signal(LEDGER_SIGNAL, { ...message, machine: { cloud: 'another', kind: 'server', id } });
      await Promise.all(ids.slice(start, start + 25).map(tell));
    }
  };
  await tellAll({ type: 'left-out', leftOut: record });
  await eventually(async () => (await handle().describe()).historyLength < 1000);
  expect(await machines()).toHaveLength(1001);
  await tellAll({ type: 'mended', runId: by.runId });
  expect(await eventually(machines)).toHaveLength(1);
});

test('outlives its worker, and ends once nothing is out', async () => {
  await rig.workers[0]!.stop();
  await rig.startWorker();
  await setPower('on');
  expect(await endOf(handle())).toBe('COMPLETED');
});
