// The ledger, policies, and the runs and fleets that wait for room.
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../../support/eventually';
import { childOf, useTickets } from '../../support/fleet';
import { ledgerOf } from '../../support/ledger';
import { statusOf } from '../../support/rig';
import { roomOf, teamPolicies, waitingBehind } from '../../support/room';
import { expectEnd, inPhase, openstack, save, startedChild, useRecordingRig } from './recorder';

const webhook = { type: 'webhook', name: 'tickets' };
const drain = { type: 'kubernetes', context: 'sandbox' };
const policies = {
  ...teamPolicies(5),
  hooked: { select: { cloud: 'sandbox', kind: 'server', tags: ['hooked'] }, hooks: [webhook, drain] },
};
const tickets = useTickets(`policies: ${JSON.stringify(policies)}`);
const rig = useRecordingRig(tickets.files);
const { addMachine, newTeam } = roomOf(rig);
const ledger = ledgerOf(rig);
const each = { workflow: 'setPower', input: { power: 'reboot' } };

/** A handle that stays with the present run. */
async function runOf(handle: WorkflowHandle) {
  return rig.client.workflow.getHandle(handle.workflowId, (await handle.describe()).runId);
}

// Alone, since the other stories share this ledger.
test('a ledger with a machine that is left out and two that wait, through three runs', async () => {
  const add = newTeam();
  const [off, patient, impatient] = [add(), add(), add()];
  rig.sandbox.kubernetes.addNode({ machineId: off.id });
  await expectEnd('setPower.left-out', await off.start('setPower', { power: 'off', hooks: [drain] }));
  await ledger.leftOut(off.id);
  const [waiter, quitter] = [await patient.reboot(), await impatient.reboot()];
  for (const run of [waiter, quitter]) await waitingBehind(run, off.id);
  await save('setPower.waiting-for-room.running', waiter);

  const first = await runOf(ledger.handle());
  const firstKeeper = await startedChild(rig, first, 'ledgerKeeper');
  await save('ledger.running', first);
  await save('ledgerKeeper.running', firstKeeper);
  await first.terminate();
  await expectEnd('ledgerKeeper.revival', firstKeeper);
  await save('ledger.terminated', first);

  const second = await runOf(ledger.handle());
  await (await startedChild(rig, second, 'ledgerKeeper')).terminate();
  await eventually(async () => (await second.describe()).status.name === 'CONTINUED_AS_NEW');
  await save('ledger.keeper-lost.continued', second);

  const third = await runOf(ledger.handle());
  const lastKeeper = await startedChild(rig, third, 'ledgerKeeper');
  await quitter.cancel();
  await expectEnd('setPower.waiting-for-room', quitter, 'CANCELLED');
  await expectEnd('setPower.put-back', await off.start('setPower', { power: 'on', hooks: [drain] }));
  await expectEnd('setPower.waiting-for-room', waiter);
  await expectEnd('ledger', third);
  await expectEnd('ledgerKeeper', lastKeeper);
});

describe('with one ledger for all', () => {
  test.concurrent('a run that is held back after its before half, and begins again', async () => {
    const add = newTeam();
    const [machine, other] = [add(), add()];
    tickets.answer(machine.id, async () => void (tickets.about(machine.id).length === 1 && other.set('ERROR')));
    const run = await machine.reboot({ hooks: [webhook] });
    await waitingBehind(run, other.id);
    await save('setPower.held-back.running', run);
    other.set('ACTIVE');
    await expectEnd('setPower.held-back', run);
    expect(tickets.about(machine.id).map(({ errorType }) => errorType)).toContain('HeldBack');
  });

  test.concurrent("a policy's hooks", async () => {
    const machine = addMachine({ tags: ['hooked'] });
    rig.sandbox.kubernetes.addNode({ machineId: machine.id });
    await expectEnd('setPower.policy-hooks.dry-run', await machine.reboot({ dryRun: true }));
    const { run, release } = await machine.takeOut();
    await save('setPower.policy-hooks.running', run);
    release();
    await expectEnd('setPower.policy-hooks', run);
    expect(tickets.about(machine.id).map(({ event }) => event)).toEqual(['before', 'after']);
  });

  test.concurrent('a control-plane Node, and its marker', async () => {
    const labels = { 'node-role.kubernetes.io/control-plane': '' };
    const machines = [addMachine(), addMachine(), addMachine()];
    for (const { id } of machines) rig.sandbox.kubernetes.addNode({ machineId: id, labels });
    const { run, release } = await machines[0]!.takeOut({ hooks: [drain] });
    await save('controlPlaneMarker.running', await startedChild(rig, run, 'controlPlaneMarker'));
    await save('setPower.control-plane.running', run);
    release();
    await expectEnd('setPower.control-plane', run);
  });

  test.concurrent('a fleet under a policy, whose member waits, stands back, and waits again', async () => {
    const add = newTeam();
    const [broken, machine] = [add({ status: 'ERROR' }), add()];
    const select = { cloud: 'sandbox', kind: 'server', ids: [machine.id] };
    const fleet = await rig.start('runFleet', { select, each });
    const member = childOf(rig, fleet, 0, 'setPower');
    await inPhase(fleet, 'waiting-for-room');
    const first = await runOf(member);
    await save('runFleet.waiting-for-room.running', fleet);
    await save('setPower.member-waits.running', first);
    await fleet.signal('pause');
    expect(await first.result()).toMatchObject({ outcome: 'stood-back' });
    await expectEnd('setPower.stood-back', first);
    await statusOf(fleet, (status) => status.phase === 'paused' && status.fleet?.running === 0);
    await save('runFleet.stood-back.running', fleet);
    await fleet.signal('resume');
    await inPhase(fleet, 'waiting-for-room');
    broken.set('ACTIVE');
    await expectEnd('runFleet.stood-back', fleet);
    await expectEnd('setPower.member-waits', member);
  });

  test.concurrent('a fleet with group limits, whose member backs off', async () => {
    const machines = [addMachine({ zone: 'a', fail: { stop: 1 } }), addMachine({ zone: 'b' })];
    const select = { cloud: 'sandbox', kind: 'server', ids: machines.map(({ id }) => id) };
    const input = { power: 'off', retry: openstack.retry };
    const job = { select, each: { ...each, input }, groupBy: 'zone', concurrentGroups: 1, requireApproval: true };
    const fleet = await rig.start('runFleet', job);
    await inPhase(fleet, 'awaiting-approval');
    await save('runFleet.group-limits.approval.running', fleet);
    await fleet.signal('approve');
    await expectEnd('runFleet.group-limits', fleet);
    const index = machines[0]!.name < machines[1]!.name ? 0 : 1;
    await expectEnd('setPower.member-backoff', childOf(rig, fleet, index, 'setPower'));
    expect(machines[0]!.server.behaviour.attempts('stop')).toBe(2);
  });
});
