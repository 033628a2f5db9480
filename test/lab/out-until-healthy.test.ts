import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { eventually } from '../support/eventually';
import { expectCompleted } from '../support/fleet';
import { ledgerOf } from '../support/ledger';
import { quickRetry } from '../support/rig';
import { startReceiver } from '../support/webhook-receiver';
import { useLab } from './lab';

// These tests share two of the lab's compute hosts, so they run one after another.
jest.setTimeout(300_000);

const HOSTS = ['compute-1', 'compute-2'];
const hooks = [
  { type: 'hypervisor', cloud: 'lab-admin' },
  { type: 'webhook', name: 'check' },
];
const imageNamed = (name: string) => ({ image: `http://images.invalid/${name}.qcow2`, imageChecksum: 'ab'.repeat(32) });
const files: Record<string, string> = {};
const hostIds: string[] = [];
let receiver: Awaited<ReturnType<typeof startReceiver>>;

beforeAll(async () => {
  receiver = await startReceiver();
  const webhooks = { check: { url: `${receiver.url}/check` }, chat: { url: `${receiver.url}/chat` } };
  files['rackhand.yaml'] = JSON.stringify({ webhooks, notify: [{ webhook: 'chat', on: ['failed'] }] });
});
afterAll(() => receiver.close());

const { lab, rig } = useLab({ files });
const { leftOut, entryOf } = ledgerOf(rig);
const common = { cloud: 'lab-demo', retry: quickRetry };

async function disabledHosts(): Promise<string[]> {
  const { services } = await lab.admin.call('nova', 'GET', '/os-services?binary=nova-compute');
  return services.flatMap(({ host, status }: Record<string, string>) => (status === 'enabled' ? [] : [host]));
}

async function attention() {
  const command = [join(process.env.RACKHAND_TEST_DIST!, 'cli/main.js'), 'ls', '--attention'];
  return (await promisify(execFile)(process.execPath, command, { env: rig.env, cwd: rig.folder })).stdout;
}

const roll = (workflow: string, input: object) =>
  rig.run('runFleet', {
    select: { cloud: common.cloud, kind: 'host', ids: hostIds, max: HOSTS.length },
    each: { workflow, input: { ...input, hooks } },
    concurrency: 1,
    maxFailures: HOSTS.length,
  });

beforeAll(async () => {
  await lab.emptyComputeHosts();
  for (const host of HOSTS) hostIds.push(await lab.seedNode({}, { name: `${host}.health.test` }));
  const provision = async (hostId: string) => {
    await lab.demo.call('ironic', 'PUT', `/v1/nodes/${hostId}/states/provision`, { target: 'manage' });
    await eventually(async () => (await lab.demo.node(hostId)).provision_state === 'manageable');
    await rig.run('provisionHost', { ...common, hostId, ...imageNamed('old') });
  };
  await Promise.all(hostIds.map(provision));
});

describe('on the real Nova and Ironic', () => {
  afterAll(() => Promise.all(hostIds.map((hostId) => rig.run('deprovisionHost', { ...common, hostId, remove: true }))));

  test('a hypervisor whose check fails stays disabled, halts its fleet, is listed and announced, and is put back after the mend', async () => {
    const [hostId, next] = hostIds as [string, string];
    const writesToNext = lab.writes(next).length;
    receiver.answer(hostId, ({ event }) => (event === 'after' ? { status: 409, text: 'No storage' } : undefined));

    expect(await roll('setPower', { power: 'reboot' })).toMatchObject({
      outcome: 'halted',
      haltedBecause: expect.stringMatching(/^compute-1\.health\.test is unhealthy: .*No storage/),
    });
    expect([await disabledHosts(), lab.writes(next).length]).toEqual([['compute-1'], writesToNext]);
    expect((await leftOut(hostId)).why).toContain('No storage');
    expect(await eventually(() => receiver.about(hostId).find(({ to }) => to === 'chat'))).toMatchObject({
      event: 'needs-attention',
      text: expect.stringMatching(/compute-1\.health\.test.* is left out/),
    });
    const listed = await attention();

    receiver.answer(hostId, () => undefined);
    await rig.run('setPower', { ...common, hostId, power: 'on', hooks });
    expect([await disabledHosts(), await entryOf(hostId)]).toEqual([[], undefined]);
    expect(listed).toMatch(/compute-1\.health\.test/);
    expect(listed).toMatch(/Left out: .*No storage/);
  });

  test('a rolling reimage waits for each host to rejoin before it takes the next', async () => {
    const seen: [string, string[]][] = [];
    for (const id of hostIds) receiver.answer(id, async ({ event }) => void seen.push([event, await disabledHosts()]));

    const result = await roll('provisionHost', { ...imageNamed('new'), reimage: true });
    expectCompleted(result, HOSTS.length);
    expect(seen).toEqual(HOSTS.flatMap((host) => ['before', 'after'].map((event) => [event, [host]])));
    expect(await disabledHosts()).toEqual([]);
  });
});
