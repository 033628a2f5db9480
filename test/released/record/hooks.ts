import { endingsOf, useTickets } from '../../support/fleet';
import { addHost, stalledHypervisor, stalledWebhook, stalledWorkflow } from '../../support/stalled-hooks';
import { recordHook } from './hook-stories';
import { expectEnd, openstack, useRecordingRig } from './recorder';

const tickets = useTickets('');
const rig = useRecordingRig(tickets.files);
let taskQueue: string;
beforeAll(async () => void (taskQueue = await rig.startUserWorker()));

recordHook(rig, 'webhook', () => stalledWebhook(rig, tickets));
recordHook(rig, 'workflow', () => stalledWorkflow(rig, taskQueue));
recordHook(rig, 'hypervisor', () => stalledHypervisor(rig), false);

test.concurrent('a fleet whose first member fails in its after half', async () => {
  const operations = ['refuse', 'echo'].map((after) => ({
    workflow: 'setPower',
    input: { ...openstack, hostId: addHost(rig), power: 'reboot', hooks: [{ type: 'workflow', taskQueue, after }] },
  }));
  const fleet = await rig.start('runFleet', { operations, concurrency: 1, maxFailures: 1 });
  expect(endingsOf(await fleet.result())[0]).toBe('HookFailed');
  await expectEnd('runFleet.after-half-failed', fleet);
});
