import { randomUUID } from 'node:crypto';
import { eventually } from '../support/eventually';
import { endingsOf } from '../support/fleet';
import { statusOf } from '../support/rig';
import { outcomeOf } from '../support/room';
import { useLab } from './lab';

const cloud = 'lab-demo';
const [covered, zoned] = [randomUUID().slice(0, 8), randomUUID().slice(0, 8)];
const selecting = (job: string) => ({ cloud, kind: 'server', tags: [`job=${job}`] });
const policies = {
  covered: { select: selecting(covered), maxUnavailable: 1 },
  zoned: { select: selecting(zoned), groupBy: 'zone', maxUnavailableGroups: 1 },
};
const { lab, rig } = useLab({ files: { 'rackhand.yaml': JSON.stringify({ policies }) } });
const seeded: string[] = [];

async function seed(job: string, zone?: 'zone-a' | 'zone-b') {
  // Nova records whole seconds, which cannot tell the order of quicker reboots.
  const id = await lab.seedServer({ delay: { start: 1 } }, { zone, metadata: { job } });
  seeded.push(id);
  return id;
}

afterAll(async () => {
  for (const id of seeded) await lab.demo.send('nova', 'DELETE', `/servers/${id}`);
  await eventually(async () => !(await Promise.all(seeded.map((id) => lab.demo.server(id)))).some(Boolean));
});

/** From when Nova took a server's reboot until its compute host had finished it, in Nova's own record. */
async function rebootsOf(id: string) {
  const path = `/servers/${id}/os-instance-actions`;
  const { instanceActions } = await lab.admin.call('nova', 'GET', path);
  const reboots: { from: string; to: string }[] = [];
  for (const { action, request_id: requestId, start_time: from } of instanceActions) {
    if (action !== 'reboot') continue;
    const { events } = (await lab.admin.call('nova', 'GET', `${path}/${requestId}`)).instanceAction;
    reboots.push({ from, to: events[0].finish_time });
  }
  return reboots;
}

test('two fleets and a lone reboot never have more out than their policy allows, through a kill -9', async () => {
  const ids = await Promise.all(Array.from({ length: 5 }, () => seed(covered)));
  const rebooting = (serverId: string) => ({ workflow: 'setPower', input: { cloud, serverId, power: 'reboot' } });
  const fleetOf = (own: string[], requestedBy: string) =>
    rig.start('runFleet', { operations: own.map(rebooting), concurrency: 2, requestedBy });
  const [patching, tuning, lone] = await Promise.all([
    fleetOf(ids.slice(0, 2), 'patching'),
    fleetOf(ids.slice(2, 4), 'tuning'),
    rig.start('setPower', { ...rebooting(ids[4]!).input, requestedBy: 'on-call' }),
  ]);
  await eventually(() => ids.flatMap((id) => lab.writes(id)).length >= 2, 'the second reboot to be sent');
  await rig.workers[0]!.stop('SIGKILL');
  await rig.startWorker();
  for (const fleet of [patching, tuning]) expect(endingsOf(await fleet.result())).toEqual(['changed', 'changed']);
  expect(await outcomeOf(lone)).toBe('changed');

  const reboots = await Promise.all(ids.map(rebootsOf));
  expect(reboots.map(({ length }) => length)).toEqual([1, 1, 1, 1, 1]);
  const inOrder = reboots.flat().sort((a, b) => (a.from < b.from ? -1 : 1));
  const times = inOrder.flatMap(({ from, to }) => [from, to]);
  expect(times).toEqual(times.toSorted());
});

test('a broken machine holds up the next zone until it is mended', async () => {
  const [well, broken] = await Promise.all([seed(zoned, 'zone-a'), seed(zoned, 'zone-b')]);
  const setState = (state: string) =>
    lab.admin.call('nova', 'POST', `/servers/${broken}/action`, { 'os-resetState': { state } });
  await setState('error');
  const each = { workflow: 'setPower', input: { power: 'reboot' } };
  const fleet = await rig.start('runFleet', { select: { ...selecting(zoned), zone: 'zone-a', max: 1 }, each });
  const { blockedBy } = await statusOf(fleet, ({ phase, blockedBy }) => phase === 'waiting-for-room' && blockedBy);
  expect(blockedBy).toMatchObject([{ id: broken }]);
  expect(lab.writes(well)).toEqual([]);
  await setState('active');
  expect(endingsOf(await fleet.result())).toEqual(['changed']);
  expect(lab.writes(well)).toHaveLength(1);
});
