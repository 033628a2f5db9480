import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parse } from 'yaml';
import type { FleetPlan } from '../../src/contract/fleet';
import type { HookEvent } from '../../src/contract/hooks';
import { eventually } from '../support/eventually';
import { expectCompleted } from '../support/fleet';
import { endOf, quickRetry } from '../support/rig';
import { type Faults, useLab } from './lab';

// These tests share the lab's four compute hosts, so they run one after another.
const HOSTS = ['compute-1', 'compute-2', 'compute-3', 'compute-4'];
const zoneOf = (host: string) => (HOSTS.indexOf(host) % 2 === 0 ? 'zone-a' : 'zone-b');
const hook = { type: 'hypervisor', cloud: 'lab-admin' };

/** As the last hook, this sees Nova just before each reboot and just after it. */
const witnessed: { event: string; host: string; guests: string[]; disabled: string[] }[] = [];
const witness = createServer(async (request, reply) => {
  const { event, target } = (await json(request)) as HookEvent;
  const host = target.name!.replace(/\..*/, '');
  witnessed.push({ event, host, guests: await guestsOn(host), disabled: await disabledHosts() });
  reply.end();
});
const files: Record<string, string> = {};
beforeAll(async () => {
  await once(witness.listen(0, '127.0.0.1'), 'listening');
  files['rackhand.yaml'] =
    `webhooks: { witness: { url: 'http://127.0.0.1:${(witness.address() as AddressInfo).port}' } }`;
});
afterAll(() => witness.close());

const { lab, rig } = useLab({ files });
const nodes = new Map<string, string>();
const seeded: string[] = [];

const nova = (method: string, path: string, body?: object) => lab.admin.call('nova', method, path, body);
const services = async (): Promise<Record<string, string>[]> =>
  (await nova('GET', '/os-services?binary=nova-compute')).services;
const serviceOn = async (host: string) => (await services()).find((each) => each.host === host)!;
const setService = async (host: string, body: object) =>
  nova('PUT', `/os-services/${(await serviceOn(host)).id}`, body);
const disabledHosts = async () =>
  (await services()).flatMap(({ host, status }) => (status === 'enabled' ? [] : [host!]));
const guestsOn = async (host: string): Promise<string[]> =>
  (await nova('GET', `/servers?all_tenants=1&host=${host}`)).servers.map(({ id }: { id: string }) => id);
const inputFor = (host: string, power: string) => ({
  cloud: 'lab-demo',
  hostId: nodes.get(host),
  power,
  hooks: [hook],
  retry: quickRetry,
});

async function placeOf(id: string) {
  const server = await lab.admin.server(id);
  return { status: server.status, host: server['OS-EXT-SRV-ATTR:host'] };
}

/** It is pinned to the host's zone. */
async function addGuest(host: string, faults: Faults = {}) {
  const id = await lab.seedServer(faults, { host, zone: zoneOf(host) });
  seeded.push(id);
  return id;
}

async function bring(id: string, status: string, action: object) {
  await nova('POST', `/servers/${id}/action`, action);
  await eventually(async () => (await placeOf(id)).status === status, `server ${id} to be ${status}`);
}

async function addNode(host: string) {
  const id = await lab.seedNode({}, { name: `${host}.example.test`, extra: { zone: zoneOf(host) } });
  nodes.set(host, id);
  for (const [what, target] of [
    ['provision', 'manage'],
    ['power', 'power on'],
  ]) {
    await eventually(
      async () => (await lab.demo.send('ironic', 'PUT', `/v1/nodes/${id}/states/${what}`, { target })).status === 202,
    );
  }
  await eventually(async () => (await lab.demo.node(id)).power_state === 'power on');
}

beforeAll(async () => {
  await lab.emptyComputeHosts();
  await Promise.all(HOSTS.map(addNode));
});
afterEach(async () => {
  witnessed.length = 0;
  if (nodes.size > 0) await lab.removeServers(seeded.splice(0));
});
afterAll(() =>
  Promise.all(
    [...nodes.values()].map((id) =>
      eventually(async () => (await lab.demo.send('ironic', 'DELETE', `/v1/nodes/${id}`)).status === 204),
    ),
  ),
);

describe('the hypervisor hook, on the real Nova and Ironic', () => {
  test('plans and moves running, paused and stopped servers, through a roll-back, and audits every write', async () => {
    const guests = await Promise.all([
      addGuest('compute-1', { fail: { migrate: 1 } }),
      addGuest('compute-1'),
      addGuest('compute-1'),
    ]);
    const [running, paused, stopped] = guests;
    await Promise.all([bring(paused, 'PAUSED', { pause: null }), bring(stopped, 'SHUTOFF', { 'os-stop': null })]);

    const { steps } = await rig.run('setPower', { ...inputFor('compute-1', 'reboot'), dryRun: true });
    for (const [id, way] of [
      [running, 'live'],
      [paused, 'live'],
      [stopped, 'cold'],
    ]) {
      expect(steps).toContainEqual(expect.stringMatching(`^Migrate server ${id} .* off compute-1 \\(${way}\\)`));
    }
    expect([await disabledHosts(), guests.flatMap((id) => lab.writes(id))]).toEqual([[], []]);

    const reboot = await rig.start('setPower', inputFor('compute-1', 'reboot'));
    expect(await reboot.result()).toMatchObject({ outcome: 'changed' });
    expect(await Promise.all(guests.map(placeOf))).toEqual(
      ['ACTIVE', 'PAUSED', 'SHUTOFF'].map((status) => ({ status, host: 'compute-3' })),
    );
    expect(await disabledHosts()).toEqual([]);
    const audit = rig.workers[0]!.output()
      .split('\n')
      .filter((line) => line.includes('"audit":true') && line.includes(reboot.workflowId))
      .map((line) => JSON.parse(line));
    const actionsOn = (id: string) => audit.filter(({ resource }) => resource === id).map(({ action }) => action);
    expect(['compute-1', ...guests].map(actionsOn)).toEqual([
      ['disable', 'enable'],
      ['migrate-live', 'migrate-live'],
      ['migrate-live'],
      ['migrate-cold', 'confirm-migration'],
    ]);
  });

  test('stops, with the host on and its service enabled, for a server that keeps rolling back or has nowhere to go', async () => {
    const [rollsBack, pinned] = await Promise.all([
      addGuest('compute-1', { fail: { migrate: -1 } }),
      addGuest('compute-2'),
    ]);
    await setService('compute-4', { forced_down: true });
    const hosts = ['compute-1', 'compute-2'];
    const nodeWrites = () => hosts.map((host) => lab.writes(nodes.get(host)!).length);
    const before = nodeWrites();
    const failures = await Promise.all(hosts.map((host) => rig.fail('setPower', inputFor(host, 'reboot'))));
    expect(failures).toMatchObject([
      { type: 'HookFailed', message: expect.stringMatching(`${rollsBack}.*ended as "failed" \\(3 failed attempts`) },
      { type: 'HookFailed', message: expect.stringMatching(`${pinned}.*no valid host.*3 failed attempts`) },
    ]);
    expect([nodeWrites(), await disabledHosts()]).toEqual([before, []]);
    expect([lab.writes(rollsBack).length, failures[0]?.details.leftBehind]).toEqual([3, []]);
  });

  test('refuses servers in ERROR or suspended by name, before any write', async () => {
    const [broken, suspended] = await Promise.all([addGuest('compute-3'), addGuest('compute-3')]);
    await bring(broken, 'ERROR', { 'os-resetState': { state: 'error' } });
    await bring(suspended, 'SUSPENDED', { suspend: null });
    const touched = [(await serviceOn('compute-3')).id!, nodes.get('compute-3')!, broken, suspended];
    const writes = () => touched.flatMap((id) => lab.writes(id));
    const before = writes();
    const { type, message } = await rig.fail('setPower', inputFor('compute-3', 'reboot'));
    expect(type).toBe('HookFailed');
    expect(message).toMatch(new RegExp(`${broken} \\([^)]*ERROR`));
    expect(message).toMatch(new RegExp(`${suspended} \\([^)]*SUSPENDED`));
    expect(writes()).toEqual(before);
  });

  test('waits for a server on its way in and moves it on, and leaves a host that stays off disabled until it is on', async () => {
    const incoming = await addGuest('compute-4', { delay: { migrate: 10 } });
    await nova('POST', `/servers/${incoming}/action`, { 'os-migrateLive': { host: null, block_migration: 'auto' } });
    await eventually(
      async () => (await nova('GET', `/os-migrations?instance_uuid=${incoming}&status=running`)).migrations.length,
    );
    // Someone else's, to be left as it is.
    await setService('compute-1', { status: 'disabled', disabled_reason: 'bad memory' });
    await Promise.all([
      rig.run('setPower', inputFor('compute-2', 'off')),
      rig.run('setPower', inputFor('compute-1', 'off')),
    ]);
    expect([await placeOf(incoming), lab.writes(incoming).length]).toEqual([
      { status: 'ACTIVE', host: 'compute-4' },
      1,
    ]);
    expect((await disabledHosts()).sort()).toEqual(['compute-1', 'compute-2']);

    await Promise.all([
      rig.run('setPower', inputFor('compute-2', 'on')),
      rig.run('setPower', inputFor('compute-1', 'on')),
    ]);
    expect(await disabledHosts()).toEqual(['compute-1']);
    expect(await serviceOn('compute-1')).toMatchObject({ disabled_reason: 'bad memory' });
  });
});

describe('the rolling reboot of examples/', () => {
  function start(more = {}) {
    const { workflow, input } = parse(
      readFileSync(join(__dirname, '../../examples/rolling-hypervisor-reboot.yaml'), 'utf8'),
    );
    input.select.cloud = 'lab-demo';
    input.each.input.hooks[0].cloud = hook.cloud;
    input.each.input.hooks.push({ type: 'webhook', name: 'witness' });
    return rig.start(workflow, { ...input, ...more });
  }

  test('names the guests in its plan, and refuses there the host of a suspended one', async () => {
    const [running, suspended] = await Promise.all([addGuest('compute-1'), addGuest('compute-3')]);
    await bring(suspended, 'SUSPENDED', { suspend: null });
    const fleet = await start({ dryRun: true });
    expect(await fleet.result()).toMatchObject({ outcome: 'planned', totals: { downtime: 3, refused: 1 } });

    const [first, second, third] = (await fleet.query<FleetPlan>('plan')).members;
    const moves = (steps: string[] = []) => steps.filter((step) => step.startsWith('Migrate'));
    expect(moves(first!.steps)).toEqual([expect.stringMatching(`^Migrate server ${running} .* off compute-1 `)]);
    expect(moves(second!.steps)).toEqual([]);
    expect(third!.refusal).toMatch(new RegExp(`^HookFailed: .*${suspended} \\([^)]*SUSPENDED`));
    expect([await disabledHosts(), lab.writes(running), witnessed]).toEqual([[], [], []]);
  });

  test('reboots four hosts, one zone at a time, with no guest on a host that goes down', async () => {
    const guests = await Promise.all(HOSTS.map((host) => addGuest(host)));
    const writes = () => HOSTS.map((host) => lab.writes(nodes.get(host)!).length);
    const before = writes();
    expectCompleted(await (await start()).result(), 4);
    expect(witnessed).toEqual(
      ['compute-1', 'compute-3', 'compute-2', 'compute-4'].flatMap((host) =>
        ['before', 'after'].map((event) => ({ event, host, guests: [], disabled: [host] })),
      ),
    );
    // One reboot is a shutdown and a start.
    expect([writes(), await disabledHosts()]).toEqual([before.map((count) => count + 2), []]);
    expect(await Promise.all(guests.map(placeOf))).toMatchObject(guests.map(() => ({ status: 'ACTIVE' })));
  });

  test('leaves nothing disabled when it is cancelled during a drain', async () => {
    const slow = await addGuest('compute-3', { delay: { migrate: 120 } });
    const fleet = await start();
    await eventually(async () => (await placeOf(slow)).status === 'MIGRATING', 'the second drain', 120_000);
    expect(await disabledHosts()).toEqual(['compute-3']);
    await fleet.cancel();
    expect(await endOf(fleet)).toBe('CANCELLED');
    expect([await disabledHosts(), witnessed.map(({ host }) => host)]).toEqual([[], ['compute-1', 'compute-1']]);
  });
});
