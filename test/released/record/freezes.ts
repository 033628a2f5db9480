// Freezes, and the work that they hold back. These stories run one after another, as each has its own freeze.
import { eventually } from '../../support/eventually';
import { childOf, terminating, useTickets } from '../../support/fleet';
import { novaOf } from '../../support/nova-rig';
import { begun, expectEnd, inPhase, save, useRecordingRig } from './recorder';

const tickets = useTickets('');
const rig = useRecordingRig(tickets.files);
const { addServer } = novaOf(rig);
const said = { reason: 'Recorded for replay', requestedBy: 'rackhand' };
const hooks = [{ type: 'webhook', name: 'tickets' }];

// The other files share this namespace.
afterEach(() => rig.run('thaw', said));

/** The namespace's marker, and the workflow that audits it. */
async function helpers() {
  const { workflowId, runId } = await rig.client.workflow.getHandle('rackhand-freeze').describe();
  const { workflow } = rig.client;
  return { marker: workflow.getHandle(workflowId, runId), audit: workflow.getHandle(`rackhand-audit-freeze:${runId}`) };
}

test('a freeze over runs, a hold and a fleet, and its thaw', async () => {
  const [held, early, late, plain, member] = [addServer(), addServer(), addServer(), addServer(), addServer()];
  const stop = held.server.behaviour.hold('stop');
  const hold = await rig.start('terminateServer', { ...held.input, hold: '1s' });
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  tickets.answer(early.serverId, () => released);
  const interrupted = await rig.start('setPower', { ...early.input, power: 'reboot', hooks });
  await Promise.all([stop.arrived, eventually(() => tickets.about(early.serverId)[0])]);

  await expectEnd('freeze', await rig.start('freeze', said));
  const { marker, audit } = await helpers();
  stop.release();
  release();
  const fleet = await rig.start('runFleet', { operations: [terminating(member.serverId)] });
  const runs = Object.entries({
    'terminateServer.frozen-hold': hold,
    'setPower.frozen-after-hook': interrupted,
    'setPower.frozen-before-hook': await rig.start('setPower', { ...late.input, power: 'reboot', hooks }),
    'terminateServer.frozen': await rig.start('terminateServer', plain.input),
    'runFleet.frozen': fleet,
    'terminateServer.frozen-member': childOf(rig, fleet, 0, 'terminateServer'),
  });
  for (const [name, run] of runs) {
    await inPhase(run, 'frozen');
    await save(`${name}.running`, run);
  }
  await save('freezeMarker.running', await begun(marker));
  await save('freezeAudit.running', await begun(audit));
  await expectEnd(
    'terminateServer.frozen.dry-run',
    await rig.start('terminateServer', { ...plain.input, dryRun: true }),
  );
  const urgent = { ...addServer().input, ...said, power: 'reboot', hooks, ignoreFreeze: true };
  await expectEnd('setPower.ignores-freeze', await rig.start('setPower', urgent));

  await expectEnd('thaw', await rig.start('thaw', said));
  for (const [name, run] of runs) await expectEnd(name, run);
  await expectEnd('freezeMarker', marker, 'TERMINATED');
  await expectEnd('freezeAudit', audit);
});

test('a freeze that is replaced by a longer one', async () => {
  await rig.run('freeze', { ...said, for: '1h' });
  const { marker, audit } = await helpers();
  await save('freezeMarker.lapsing.running', await begun(marker));
  await rig.run('freeze', said);
  await expectEnd('freezeAudit.replaced', audit);
  await rig.run('thaw', said);
});

test('a freeze that lapses, and what is refused', async () => {
  await rig.run('freeze', { ...said, for: '2s' });
  await expectEnd('freezeMarker.lapsing', (await helpers()).marker);
  for (const workflow of ['freeze', 'thaw'])
    await expectEnd(`${workflow}.invalid`, await rig.start(workflow, { ...said, cloud: 'unknown' }), 'FAILED');
});
