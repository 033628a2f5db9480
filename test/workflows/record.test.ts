import { randomUUID } from 'node:crypto';
import { Client, type WorkflowHandle } from '@temporalio/client';
import { reportLines } from '../../src/cli/report-text';
import { LEDGER_SIGNAL } from '../../src/model/stored/ledger';
import { withClient } from '../../src/runtime/temporal-client';
import { temporalSettings } from '../../src/runtime/temporal-settings';
import { reportOf } from '../../src/sdk/report';
import { eventually } from '../support/eventually';
import { childOf, forceContinueAsNew, planned } from '../support/fleet';
import { ledgerOf } from '../support/ledger';
import { endOf, statusOf, useRig } from '../support/rig';

const settings = { requestsPerSecond: 1000, commands: { broken: { exec: ['false'] } } };
const rig = useRig({ files: { 'rackhand.yaml': JSON.stringify(settings) } });
const ledger = ledgerOf(rig);

function addPool(...ends: string[]) {
  const pool = `p${randomUUID().slice(0, 8)}`;
  const servers = ends.map((end) => rig.sandbox.openstack.nova.addServer({ name: `${pool}-${end}`, tags: [pool] }));
  const job = {
    select: { cloud: 'sandbox', kind: 'server', tags: [pool], max: 9 },
    each: { workflow: 'setPower', input: { power: 'reboot' } },
    ...{ concurrency: 1, requestedBy: 'Ada', reason: 'kernel' },
  };
  return { servers, job, names: servers.map(({ name }) => name) };
}

const handleOf = (identity: string, { workflowId }: WorkflowHandle) =>
  new Client({ connection: rig.client.connection, identity }).workflow.getHandle(workflowId);
const report = ({ workflowId }: WorkflowHandle) =>
  withClient(temporalSettings(rig.env), (client) => reportOf(client, workflowId));

/** A workflow's audit lines, once one of them has this action. */
async function auditOf({ workflowId }: WorkflowHandle, last: string) {
  const lines = () =>
    rig.workers[0]!.output()
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.includes('"audit":true'))
      .map((line) => JSON.parse(line))
      .filter((line) => line.workflowId === workflowId);
  await eventually(() => lines().some(({ action }) => action === last), `the audit line of ${last}`);
  return lines();
}

test.concurrent('tells the plan and who steered a fleet, also across its runs, in the log and the report', async () => {
  const { servers, job, names } = addPool('a', 'b', 'c', 'd');
  const holds = servers.slice(1, 3).map((server) => server.behaviour.hold('reboot'));
  const { fleet, plan } = await planned(rig, job);
  await fleet.signal('approve', { by: 'Mallory', planId: 'another' });
  await handleOf('grace@laptop', fleet).signal('approve', { by: 'Grace', comment: 'Ticket 12' });
  const rebooting = (index: number) =>
    statusOf(childOf(rig, fleet, index, 'setPower'), ({ effects }) => effects?.length);
  await rebooting(1);
  await handleOf('temporal-cli:linus@desk', fleet).signal('pause');
  await forceContinueAsNew(rig, fleet);

  const soFar = await report(fleet);
  expect(soFar).toMatchObject({ outcome: 'running', gaps: [] });
  expect(soFar.operations.map(({ outcome }) => outcome)).toEqual(['changed', 'running', 'waiting', 'waiting']);

  holds[0]!.release();
  await fleet.signal('resume', { by: 'Linus', comment: 'all clear' });
  await rebooting(2);
  await rig.client.workflowService.requestCancelWorkflowExecution({
    ...{ namespace: 'default', workflowExecution: { workflowId: fleet.workflowId } },
    ...{ identity: 'Edsger', reason: 'wrong night', requestId: randomUUID() },
  });
  await statusOf(childOf(rig, fleet, 2, 'setPower'), ({ phase }) => phase !== 'rebooting');
  holds[1]!.release();
  expect(await endOf(fleet)).toBe('CANCELLED');

  const steering = [
    { action: 'approve', by: 'Grace', identity: 'grace@laptop', comment: 'Ticket 12', planId: plan.planId },
    { action: 'pause', identity: 'temporal-cli:linus@desk' },
    { action: 'resume', by: 'Linus', comment: 'all clear' },
    { action: 'cancel', by: 'Edsger', comment: 'wrong night' },
  ];
  const members = names.map((name) => ({ name, effects: [{ action: 'stop' }] }));
  expect(await auditOf(fleet, 'cancel')).toMatchObject([
    { action: 'start', identity: rig.client.options.identity, requestedBy: 'Ada', reason: 'kernel', dryRun: false },
    { action: 'plan', planId: plan.planId, requestedBy: 'Ada', reason: 'kernel', total: 4, parts: 1 },
    { action: 'plan', part: 1, members },
    ...steering,
  ]);
  const ran = { startedAt: expect.any(String), endedAt: expect.any(String), effects: [{ action: 'stop' }] };
  const whole = await report(fleet);
  expect(whole).toMatchObject({
    ...{ outcome: 'cancelled', gaps: [], input: job, plan: { planId: plan.planId, members } },
    actions: [{ action: 'start', by: 'Ada', comment: 'kernel' }, ...steering],
    operations: [
      { name: names[0], outcome: 'changed', ...ran },
      { name: names[1], outcome: 'changed', ...ran },
      { name: names[2], outcome: 'cancelled', ...ran, actions: [{ by: `workflow ${fleet.workflowId}` }] },
      { name: names[3], outcome: 'skipped' },
    ],
  });
  expect(whole.operations[3]).not.toHaveProperty('startedAt');
  expect(reportLines(whole).join('\n')).toContain('| Cancelled | `Edsger` |');
});

test.concurrent('reports a halted fleet with its failure, and audits the release of the machine', async () => {
  const { servers, job, names } = addPool('a', 'b');
  const fleet = await rig.start('runFleet', {
    ...job,
    each: { workflow: 'maintainMachine', input: { run: ['broken'] } },
  });
  const { haltedBecause } = await fleet.result();
  expect(await report(fleet)).toMatchObject({
    ...{ outcome: 'halted', message: haltedBecause, actions: [{ action: 'start' }] },
    operations: [
      { name: names[0], outcome: 'failed', errorType: 'OperationFailed', unhealthy: expect.any(String) },
      { name: names[1], outcome: 'skipped' },
    ],
  });

  // News that reached the ledger as it closes would make Temporal repeat that task, and so its audit line.
  await eventually(async () => (await ledger.leftOut(servers[0]!.id)).announced);
  const { by } = await ledger.leftOut(servers[0]!.id);
  const { machine } = (await ledger.entryOf(servers[0]!.id))!;
  for (const [runId, name] of [
    [randomUUID(), 'Nobody'],
    [by.runId, 'Grace'],
  ])
    await ledger.handle().signal(LEDGER_SIGNAL, { type: 'mended', machine, runId, releasedBy: { by: name } });
  expect(await auditOf(ledger.handle(), 'release')).toMatchObject([{ by: 'Grace', target: { name: names[0] } }]);
});

test.concurrent("does not report a rejected fleet's dry runs as work", async () => {
  const { servers, names } = addPool('a');
  const operations = [{ workflow: 'terminateServer', input: { cloud: 'sandbox', serverId: servers[0]!.id } }];
  const { fleet } = await planned(rig, { operations });
  await fleet.signal('reject', { by: 'Grace' });
  await fleet.result();
  expect(await report(fleet)).toMatchObject({
    outcome: 'rejected',
    actions: [{ action: 'start' }, { action: 'reject', by: 'Grace' }],
    operations: [{ name: names[0], outcome: 'skipped' }],
  });
});

test.concurrent('tells the plan of one operation, and who terminated it', async () => {
  const { servers, names } = addPool('a');
  const hold = servers[0]!.behaviour.hold('reboot');
  const run = await rig.start('setPower', {
    cloud: 'sandbox',
    serverId: servers[0]!.id,
    power: 'reboot',
    requestedBy: 'Ada',
  });
  await statusOf(run, ({ effects }) => effects?.length);
  await handleOf('grace@laptop', run).terminate('stuck');
  hold.release();
  const effects = [{ action: 'stop', id: servers[0]!.id }];
  expect((await auditOf(run, 'plan'))[1]).toMatchObject({ requestedBy: 'Ada', target: { name: names[0] }, effects });
  expect(await report(run)).toMatchObject({
    gaps: [],
    actions: [{ by: 'Ada' }, { action: 'terminate', identity: 'grace@laptop', comment: 'stuck' }],
    operations: [{ name: names[0], outcome: 'terminated', effects }],
  });
});

test.concurrent('says so when an earlier run of the fleet is gone', async () => {
  const { fleet } = await planned(rig, addPool('a').job);
  const { runId } = await fleet.describe();
  await forceContinueAsNew(rig, fleet);
  const workflowExecution = { workflowId: fleet.workflowId, runId };
  // Temporal puts a deletion off, so this reader is led to a run that does not exist.
  const { workflowService } = rig.client;
  const getWorkflowExecutionHistory = (request) =>
    workflowService.getWorkflowExecutionHistory(
      request.execution.runId === runId
        ? { ...request, execution: { ...workflowExecution, runId: randomUUID() } }
        : request,
    );
  const forgetful = Object.create(rig.client, {
    workflowService: {
      value: Object.create(workflowService, { getWorkflowExecutionHistory: { value: getWorkflowExecutionHistory } }),
    },
  });
  const partial = await reportOf(forgetful, fleet.workflowId);
  expect(partial.gaps).toEqual([expect.stringContaining(`Run ${runId} has expired`)]);
  expect(reportLines(partial)).toContain('**This record is not whole.**');
  await fleet.signal('reject');
});
