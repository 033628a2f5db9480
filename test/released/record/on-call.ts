// Listings, watched holds, and what a terminated run leaves.
import type { WorkflowHandle } from '@temporalio/client';
import { looseEndsIdFor, releaseSignal } from '../../../src/model/stored/loose-ends';
import { eventually } from '../../support/eventually';
import { novaOf } from '../../support/nova-rig';
import { begun, expectEnd, inPhase, save, startedChild, useRecordingRig } from './recorder';

const rig = useRecordingRig();
const { addServer, addVolume } = novaOf(rig);

async function hold() {
  const held = addServer();
  const run = await rig.start('terminateServer', { ...held.input, hold: '1h' });
  await inPhase(run, 'holding');
  return { ...held, run };
}

async function looseEndsAfter(run: WorkflowHandle) {
  await run.terminate();
  return begun(rig.client.workflow.getHandle(looseEndsIdFor((await run.describe()).runId)));
}

test.concurrent('a listing', async () => {
  rig.sandbox.scaleway.addServer();
  const page = rig.sandbox.faults.hold({ path: '/instance/v1/' });
  const listing = await rig.start('listResources', { cloud: 'scaleway', kinds: ['server'] });
  await page.arrived;
  await save('listResources.running', listing);
  page.release();
  await expectEnd('listResources', listing);
  await expectEnd('listResources', await rig.start('listResources', { cloud: 'unknown', kinds: ['server'] }), 'FAILED');
});

test.concurrent('a hold that watches its server, and sees it started', async () => {
  const { run, input } = await hold();
  await save('holdMarker.running', await startedChild(rig, run, 'holdMarker'));
  await expectEnd(
    'terminateServer.second-hold',
    await rig.start('terminateServer', { ...input, hold: '1h' }),
    'FAILED',
  );
  await eventually(async () =>
    (await run.describe()).raw.pendingActivities?.some(({ activityType }) => activityType?.name === 'awaitChange'),
  );
  await save('terminateServer.watched-hold.running', run);
  await rig.run('setPower', { ...input, power: 'on' });
  await expectEnd('terminateServer.watched-hold', run);
});

test.concurrent('an attach that is cancelled once it has been sent', async () => {
  const { server, input } = addServer();
  const attach = server.behaviour.hold('attach');
  const run = await rig.start('attachVolume', { ...input, volumeId: addVolume().id });
  await attach.arrived;
  await run.cancel();
  await expectEnd('attachVolume.sent', run, 'CANCELLED');
  attach.release();
});

test.concurrent('a loose end that is mended', async () => {
  const { run, input } = await hold();
  const watch = await looseEndsAfter(run);
  await save('looseEnds.running', watch);
  await rig.run('setPower', { ...input, power: 'on' });
  await expectEnd('looseEnds', watch);
});

test.concurrent('a loose end that is released', async () => {
  const { run, serverId } = await hold();
  const watch = await looseEndsAfter(run);
  await watch.signal(releaseSignal, { id: serverId, by: 'rackhand' });
  await expectEnd('looseEnds.released', watch);
});

test.concurrent('a loose end whose watch is cancelled', async () => {
  const watch = await looseEndsAfter((await hold()).run);
  await watch.cancel();
  await expectEnd('looseEnds.dismissed', watch);
});
