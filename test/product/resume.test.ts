import { statusOf, useRig } from '../support/rig';
import { useCommands } from './support/command';

const rig = useRig();
const commands = useCommands();

test('resume signals only a fleet that is paused', async () => {
  const server = rig.sandbox.openstack.nova.addServer();
  const hold = server.behaviour.hold('destroy');
  const operations = [{ workflow: 'terminateServer', input: { cloud: 'sandbox', serverId: server.id } }];
  const fleet = await rig.start('runFleet', { operations });
  const resume = () => commands.run({ cwd: rig.folder, env: rig.env }, 'resume', fleet.workflowId, '--yes');
  await statusOf(fleet, ({ phase }) => phase === 'running');
  expect(await resume()).toMatchObject({ code: 0, stdout: expect.stringContaining('It is not paused.') });

  await fleet.signal('pause');
  expect(await resume()).toMatchObject({ code: 0, stdout: expect.stringContaining('Resumed.') });
  const { events } = await fleet.fetchHistory();
  const signals = events!.map((event) => event.workflowExecutionSignaledEventAttributes?.signalName);
  expect(signals.filter((name) => name === 'resume')).toHaveLength(1);
  hold.release();
  await fleet.result();
});
