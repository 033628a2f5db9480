import { eventually } from '../support/eventually';
import { terminating } from '../support/fleet';
import { statusOf, useRig } from '../support/rig';

const rig = useRig();
const nova = () => rig.sandbox.openstack.nova;
afterEach(() => rig.sandbox.faults.clear());

test('many waits share listings, and each server is still read back as gone', async () => {
  const { journal } = rig.sandbox;
  const servers = Array.from({ length: 12 }, () => nova().addServer());
  const holds = servers.map(({ behaviour }) => behaviour.hold('destroy'));
  const fleet = await rig.start('runFleet', { operations: servers.map(({ id }) => terminating(id)), concurrency: 12 });
  await Promise.all(holds.map(({ arrived }) => arrived));

  const lastReads = () => journal.requests({ service: 'nova', method: 'GET' }).slice(-4);
  await eventually(() => lastReads().every(({ path }) => path.endsWith('/servers/detail')), 'listings alone');
  for (const hold of holds) hold.release();
  expect((await fleet.result()).succeeded).toBe(12);
  for (const { id } of servers) expect(journal.requests({ path: id }).at(-1)?.status).toBe(404);
});

test("a 429 holds back other operations' calls to that cloud", async () => {
  const { journal, faults } = rig.sandbox;
  const [first, second] = [nova().addServer(), nova().addServer()];
  faults.inject({ path: first.id }, { kind: 'status', status: 429, headers: { 'retry-after': '6' } });
  const throttled = await rig.start('terminateServer', terminating(first.id).input);
  await statusOf(throttled, ({ lastCallError }) => lastCallError);

  await Promise.all([rig.run('terminateServer', terminating(second.id).input), throttled.result()]);
  const [refusedAt, nextAt] = [first, second].map(({ id }) => journal.requests({ path: id })[0]!.receivedAt);
  expect(nextAt! - refusedAt!).toBeGreaterThanOrEqual(5900);
});

test('a cloud that throttles every call does not hold up another', async () => {
  const { scaleway, faults } = rig.sandbox;
  const throttling = faults.inject({ service: 'scaleway', times: -1 }, { kind: 'status', status: 429 });
  const stuck = Array.from({ length: 4 }, () => terminating(scaleway.addServer().id, 'scaleway'));
  const free = Array.from({ length: 4 }, () => terminating(nova().addServer().id));
  const fleet = await rig.start('runFleet', { operations: [...stuck, ...free], concurrency: 6 });
  const status = await statusOf(fleet, ({ fleet: counts }) => counts?.succeeded === 4);
  expect(status.fleet).toMatchObject({ running: 4, failed: 0 });
  expect(throttling.hits).toBeGreaterThan(0);

  throttling.remove();
  expect((await fleet.result()).succeeded).toBe(8);
});
