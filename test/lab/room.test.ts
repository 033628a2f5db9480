import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/eventually';
import { endingsOf } from '../support/fleet';
import { statusOf } from '../support/rig';
import { outcomeOf } from '../support/room';
import { type Faults, useLab } from './lab';

const cloud = 'lab-demo';
const [covered, zoned] = [randomUUID().slice(0, 8), randomUUID().slice(0, 8)];
const selecting = (job: string) => ({ cloud, kind: 'server', tags: [`job=${job}`] });
const policies = {
  covered: { select: selecting(covered), maxUnavailable: 1 },
  zoned: { select: selecting(zoned), groupBy: 'zone', maxUnavailableGroups: 1 },
};
const { lab, rig } = useLab({ files: { 'rackhand.yaml': JSON.stringify({ policies }) } });
const seeded: string[] = [];

async function seed(job: string, zone?: 'zone-a' | 'zone-b', faults: Faults = {}) {
  const id = await lab.seedServer(faults, { zone, metadata: { job } });
  seeded.push(id);
  return id;
}

afterAll(async () => {
  for (const id of seeded) await lab.demo.send('nova', 'DELETE', `/servers/${id}`);
  await eventually(async () => !(await Promise.all(seeded.map((id) => lab.demo.server(id)))).some(Boolean));
});

/** Asks Nova, over and over, which of these servers are not simply running. */
function watchNova(ids: string[]) {
  const seen: string[][] = [];
  let isOver = false;
  const watching = (async () => {
    for (; !isOver; await sleep(150)) {
      const { servers } = await lab.demo.call('nova', 'GET', '/servers/detail');
      const isOut = (each: Record<string, string>) => each.status !== 'ACTIVE' || each['OS-EXT-STS:task_state'];
      seen.push(
        servers.flatMap((each: Record<string, string>) => (ids.includes(each.id!) && isOut(each) ? each.id : [])),
      );
    }
  })();
  return { seen, stop: () => ((isOver = true), watching) };
}

test('two fleets and a lone reboot never have more out than their policy allows, through a kill -9', async () => {
  const ids = await Promise.all(Array.from({ length: 5 }, () => seed(covered, undefined, { delay: { reboot: 2 } })));
  const nova = watchNova(ids);
  const rebooting = (serverId: string) => ({ workflow: 'setPower', input: { cloud, serverId, power: 'reboot' } });
  const fleetOf = (own: string[], requestedBy: string) =>
    rig.start('runFleet', { operations: own.map(rebooting), concurrency: 2, requestedBy });
  try {
    const [patching, tuning, lone] = await Promise.all([
      fleetOf(ids.slice(0, 2), 'patching'),
      fleetOf(ids.slice(2, 4), 'tuning'),
      rig.start('setPower', { ...rebooting(ids[4]!).input, requestedBy: 'on-call' }),
    ]);
    await eventually(() => new Set(nova.seen.flat()).size >= 2, 'the second reboot to begin');
    await rig.workers[0]!.stop('SIGKILL');
    await rig.startWorker();
    for (const fleet of [patching, tuning]) expect(endingsOf(await fleet.result())).toEqual(['changed', 'changed']);
    expect(await outcomeOf(lone)).toBe('changed');
  } finally {
    await nova.stop();
  }
  expect(new Set(nova.seen.flat())).toEqual(new Set(ids));
  expect(nova.seen.filter((out) => out.length > 1)).toEqual([]);
  expect(ids.map((id) => lab.writes(id).length)).toEqual([1, 1, 1, 1, 1]);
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
