import { failureOf, statusOf, useRig } from '../support/rig';
import { Scene } from '../support/scaleway-scene';

const rig = useRig({ files: { 'rackhand.yaml': 'protected: [{ tags: [keep] }]' } });

function withScratch(spec = {}) {
  const scene = new Scene(rig, spec);
  const { id } = scene.local({ type: 'scratch', attachedTo: scene.id });
  const stop = { action: 'stop', kind: 'server', id: scene.id };
  return { scene, stop, wipe: { action: 'wipe', kind: 'volume', id } };
}

test.concurrent.each(['running', 'stopped in place'])(
  'a stop from %s is a loss, and a reboot is none',
  async (state) => {
    const { scene, wipe } = withScratch({ state });
    expect((await scene.run('setPower', { power: 'reboot', dryRun: true })).dataLoss).toBe(false);
    const { dataLoss, effects } = await scene.run('setPower', { power: 'off', dryRun: true });
    expect(dataLoss).toBe(true);
    expect((await scene.run('setPower', { power: 'off', approvedEffects: effects })).effects).toContainEqual(wipe);
  },
);

test.concurrent('an approval of the stop alone does not cover it', async () => {
  const { scene, stop } = withScratch();
  const run = await scene.start('setPower', { power: 'off', approvedEffects: [stop] });
  expect((await failureOf(run)).type).toBe('PlanChanged');
  expect(scene.actions).toEqual([]);
});

test.concurrent('a protected server is stopped neither outright nor for a volume', async () => {
  const { scene } = withScratch({ tags: ['keep'] });
  for (const run of [await scene.start('setPower', { power: 'off' }), await scene.attach(scene.local())]) {
    expect((await failureOf(run)).type).toBe('Protected');
  }
  expect(scene.actions).toEqual([]);
});

test.concurrent('a power window shows the loss, and runs as it was planned', async () => {
  const { scene, wipe } = withScratch();
  const volume = scene.local();
  const { effects } = await (await scene.attach(volume, { dryRun: true })).result();
  expect(effects).toContainEqual(wipe);
  expect((await (await scene.attach(volume, { approvedEffects: effects })).result()).effects).toContainEqual(wipe);
});

test.concurrent("a hold shows the loss at its stop, and the volume's deletion covers it", async () => {
  const { scene, wipe } = withScratch();
  const { effects } = await scene.run('terminateServer', { hold: '1h', dryRun: true });
  expect(effects).toContainEqual(wipe);
  const approvedEffects = effects.filter(({ action }: typeof wipe) => action !== 'wipe');
  const held = await scene.start('terminateServer', { hold: '1h', approvedEffects });
  expect((await statusOf(held, ({ phase }) => phase === 'holding')).effects).toContainEqual(wipe);
  await held.cancel();
  const { summary } = await statusOf(held, ({ phase }) => phase === 'cancelled');
  expect(summary).toMatch(`Spared, and running again; the erasure of volume ${wipe.id} is done`);
});

test.concurrent("a selection's plan counts the loss, and its member is held to that", async () => {
  const { scene } = withScratch();
  const select = { cloud: 'scaleway', kind: 'server', ids: [scene.id] };
  const fleet = { select, each: { workflow: 'setPower', input: { power: 'off' } } };
  expect((await rig.run('runFleet', { ...fleet, dryRun: true })).dataLoss).toBe(true);
  expect((await rig.run('runFleet', fleet)).succeeded).toBe(1);
});
