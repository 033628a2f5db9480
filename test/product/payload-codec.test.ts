import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { Rackhand } from '../../src/client';
import { temporalSettings } from '../../src/runtime/temporal-settings';
import { eventually } from '../support/eventually';
import { historyText, statusOf, useRig } from '../support/rig';
import { outcomesOf, Scene } from '../support/scaleway-scene';
import { useCommands } from './support/command';

const RACKHAND_PAYLOAD_CODEC = join(__dirname, 'support/codec.js');
const commands = useCommands();
const rig = useRig({ env: { RACKHAND_PAYLOAD_CODEC } });
const rackhand = (env: object, ...args: string[]) =>
  commands.run({ cwd: rig.folder, env: { ...rig.env, ...env } }, ...args);

beforeAll(() => {
  rig.client = new Client({
    connection: rig.client.connection,
    dataConverter: temporalSettings(rig.env).dataConverter,
  });
});

test.concurrent('the SDK, the worker and the command share the codec, and no history shows the input', async () => {
  Object.assign(process.env, rig.env);
  const sdk = await Rackhand.connect();
  const scene = new Scene(rig);
  const volumeId = scene.local().id;
  const input = { cloud: 'scaleway', serverId: scene.id, volumeId, allowDowntime: true, reason: 'confidential' };
  const { workflowId } = await sdk.start('attachVolume', input);
  // Joining reads the memo.
  expect(await sdk.attachVolume(input, { workflowId }).finally(() => sdk.close())).toMatchObject({
    outcome: 'attached',
  });
  expect(await rackhand({}, 'watch', workflowId)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('completed: attached'),
  });
  for (const handle of [rig.client.workflow.getHandle(workflowId), scene.lock]) {
    const text = await historyText(handle);
    expect(text).toContain('binary/encrypted');
    expect(text).not.toContain('confidential');
  }
});

test.concurrent("a terminated lock's memo and a terminated holder's write are read through the codec", async () => {
  const scene = new Scene(rig);
  const request = scene.holdRequest('attach');
  const holder = await scene.attach(scene.block());
  await request.arrived;
  await scene.lock.terminate();
  const waiter = await scene.attach(scene.block());
  await statusOf(waiter, ({ waitingFor }) => waitingFor === holder.workflowId);
  await holder.terminate();
  await eventually(async () =>
    (await scene.lock.fetchHistory()).events?.some((event) => event.activityTaskCompletedEventAttributes),
  );
  expect(scene.volumesSent).toHaveLength(1);
  request.release();
  expect(await outcomesOf([waiter])).toEqual(['attached']);
});

test.concurrent("check fails when it lacks the worker's codec", async () => {
  const { code, stdout } = await rackhand({ RACKHAND_PAYLOAD_CODEC: '' }, 'check', 'maas');
  expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringMatching(/^FAIL {2}Worker.*payload codec/m) });
});
