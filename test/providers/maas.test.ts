import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { HostSpec } from '../../src/contract/hosts';
import type { GoalOf } from '../../src/model/stored/goal';
import type { Cloud, PerformableStep } from '../../src/providers/cloud';
import { CallFailure } from '../../src/providers/errors';
import { maas as provider } from '../../src/providers/maas';
import { Core, type RequestRecord } from '../../src/sandbox/core';
import { type Maas, startMaas } from '../../src/sandbox/maas';
import { observe, drive, kitFor } from '../support/provider';

const TENANCY = '11111111-1111-4111-8111-111111111111';
const MARKER = '22222222-2222-4222-8222-222222222222';
const LOST = { kind: 'drop', when: 'after' } as const;
const recordings = join(__dirname, '../../../shared/recorded/maas');
const secretsDir = mkdtempSync(join(tmpdir(), 'rackhand-maas-'));
let core: Core;
let maas: Maas;
let cloud: Cloud;

const open = (env: Record<string, string>) => provider.find('maas', env)!(kitFor({ secretsDir }));
const op = (name: string) => ({ where: (request: RequestRecord) => String(request.query.op) === name });
const writes = () => core.journal.acceptedWrites().map(({ query, method }) => String(query.op ?? method));
const observeHost = async (hostId: string) => (await observe(cloud, { kind: 'hostObserved', hostId })).facts;
const provision = (hostId: string, more: Partial<GoalOf<'hostProvisioned'>> = {}) =>
  drive(cloud, { kind: 'hostProvisioned', hostId, tenancy: TENANCY, image: 'jammy', ...more });
const release = async (hostId: string, more: Partial<GoalOf<'hostReleased'>> = {}) =>
  drive(cloud, { kind: 'hostReleased', hostId, tenancy: (await observeHost(hostId)).tenancy ?? null, ...more });
const allocate = (constraints = {}, more: Partial<GoalOf<'hostAllocated'>> = {}) =>
  drive(cloud, { kind: 'hostAllocated', constraints, tenancy: TENANCY, ...more });
const nextOf = async (driven: ReturnType<typeof drive>) => (await driven).observation.next;
const hostAt = (address: string, more: Partial<HostSpec> = {}): HostSpec => ({
  name: 'node-1',
  bmc: { driver: 'ipmi', address, credentialsSecret: 'good' },
  bootMac: '52:54:00:aa:bb:cc',
  architecture: 'amd64',
  adopt: false,
  ...more,
});
async function register(host: HostSpec) {
  const { observation } = await drive(cloud, { kind: 'hostRecorded', host, marker: MARKER });
  return drive(cloud, { kind: 'hostRegistered', hostId: observation.facts.id!, host });
}
const adopt = async () =>
  (await register(hostAt(maas.addBmc({ power: 'on' }).address, { adopt: true }))).observation.facts.id!;

beforeAll(() => {
  for (const folder of ['bmc', 'user-data']) mkdirSync(join(secretsDir, folder));
  writeFileSync(join(secretsDir, 'bmc/good'), '{"username": "operator", "password": "sandbox-bmc-password"}');
  writeFileSync(join(secretsDir, 'user-data/web'), '#cloud-config\nhostname: web');
});
afterAll(() => rmSync(secretsDir, { recursive: true }));
beforeEach(async () => {
  core = new Core({ delayMs: 5 });
  maas = await startMaas(core);
  cloud = open(maas.env());
});
afterEach(() => core.close());

describe('provisioning on MAAS', () => {
  it('deploys once although every reply is lost, under a tenancy that can be read back', async () => {
    const machine = maas.addMachine();
    for (const name of ['allocate', 'set_workload_annotations', 'deploy']) core.faults.inject(op(name), LOST);
    const { observation, failures } = await provision(machine.id, { userDataSecret: 'web' });
    expect(observation).toMatchObject({
      next: { kind: 'reached' },
      facts: { tenancy: TENANCY, addresses: [expect.any(String)] },
    });
    expect([failures, writes()]).toEqual([[], ['allocate', 'set_workload_annotations', 'deploy']]);
    expect(machine.userData).toContain('hostname: web');
    expect((await observeHost(machine.id)).tenancy).toBe(TENANCY);
  });

  it('keeps its tenancy on a server with neither annotations nor events', async () => {
    const machine = maas.addMachine({ fail: { release: 1 } });
    core.faults.inject(
      { ...op('set_workload_annotations'), times: -1 },
      { kind: 'status', status: 400, body: 'Unrecognised signature' },
    );
    core.faults.inject({ path: '/events/', times: -1 }, { kind: 'status', status: 200, body: { events: [] } });
    expect((await provision(machine.id)).observation.facts.tenancy).toBe(TENANCY);
    expect((await release(machine.id, { tenancy: TENANCY })).failures).toHaveLength(1);
    expect(machine.status).toBe('Ready');
  });

  it.each(['Failed deployment', 'Allocated', 'Ready', 'Broken'] as const)(
    'counts a deployment that ends in %s, and retries on that machine',
    async (end) => {
      maas.addMachine();
      const machine = maas.addMachine({ fail: { deploy: 1 }, failedDeployEndsIn: end, failureReason: 'curtin broke' });
      const { observation, failures } = await provision(machine.id);
      expect(failures).toEqual([expect.stringContaining(end === 'Ready' ? 'fell back to Ready' : 'curtin broke')]);
      expect([observation.next.kind, machine.status, machine.agentName]).toEqual(['reached', 'Deployed', TENANCY]);
    },
  );

  it('keeps a machine out of the pool after its last attempt, and resumes on it', async () => {
    maas.settings.spellStatus = (name) => ` ${name.toUpperCase()}`;
    const machine = maas.addMachine({ fail: { deploy: -1 } });
    maas.addMachine();
    expect((await provision(machine.id)).failures).toHaveLength(3);
    expect(machine.status).toBe('Failed deployment');
    expect((await allocate()).observation.facts.id).toBe(machine.id);
  });

  it("accepts another tenant's machine only if it runs the image, and writes nothing", async () => {
    const { id } = maas.addMachine({ status: 'Deployed', distroSeries: 'jammy' });
    expect((await provision(id, { image: 'ubuntu/jammy' })).observation.next.kind).toBe('reached');
    expect((await provision(id, { image: 'noble' })).observation.next).toMatchObject({ type: 'Conflict' });
    expect((await provision(maas.addMachine({ status: 'New' }).id)).observation.next).toMatchObject({
      message: expect.stringContaining('inspect'),
    });
    await expect(provision(maas.addMachine().id, { userDataSecret: 'missing' })).rejects.toMatchObject({
      type: 'InvalidInput',
    });
    expect(writes()).toEqual([]);
  });

  it('waits through an unknown status by its name', async () => {
    const { id } = maas.addMachine({
      status: 'Deployed',
      distroSeries: 'jammy',
      unknownStatus: { code: 99, name: 'Migrating' },
    });
    const observation = await observe(cloud, { kind: 'hostProvisioned', hostId: id, tenancy: TENANCY, image: 'jammy' });
    expect(observation).toMatchObject({ state: 'Migrating', next: { kind: 'wait' } });
  });

  it('allocates one machine after a lost reply, and reports an empty pool', async () => {
    expect((await allocate()).failures).toHaveLength(3);
    const machines = [maas.addMachine(), maas.addMachine({ cpuCount: 64 }), maas.addMachine({ cpuCount: 64 })];
    core.faults.inject(op('allocate'), LOST);
    await allocate({ cpuCount: 32 });
    expect(machines.map(({ status }) => status)).toEqual(['Ready', 'Allocated', 'Ready']);
  });

  it('gives back a late allocation and keeps the deployed machine', async () => {
    const late = maas.addMachine({ status: 'Allocated', agentName: TENANCY });
    const kept = maas.addMachine({ status: 'Deployed', agentName: TENANCY });
    expect((await allocate()).observation.facts.id).toBe(kept.id);
    expect([late.status, kept.status]).toEqual(['Ready', 'Deployed']);
  });
});

describe('deprovisioning on MAAS', () => {
  it("names somebody else's occupation the same to its end, and the next one differently", async () => {
    const machine = maas.addMachine({ status: 'Deployed' });
    const { tenancy } = await observeHost(machine.id);
    for (const status of ['Disk erasing', 'Releasing'] as const) {
      maas.setStatus(machine.id, status);
      expect((await observeHost(machine.id)).tenancy).toBe(tenancy);
    }
    maas.reassign(machine.id, { user: 'admin' });
    expect((await release(machine.id, { tenancy })).observation.facts.tenancy).not.toBe(tenancy);
    expect(writes()).toEqual([]);
    expect((await observeHost(maas.addMachine({ status: 'Commissioning' }).id)).tenancy).toBeUndefined();
  });

  it.each([{}, { user: 'admin', deploy: true }, { user: 'admin', agentName: TENANCY }])(
    'never releases the next tenant %j after a lost reply',
    async (rival) => {
      const { id } = maas.addMachine({ status: 'Deployed', agentName: TENANCY, powerState: 'off', rival });
      core.faults.inject(op('release'), LOST);
      expect((await release(id, { tenancy: TENANCY })).observation.next.kind).toBe('reached');
      expect(writes()).toEqual(['release']);
    },
  );

  it.each([403, 404])("derives no tenancy from a proxy's %i page in place of the event log", async (status) => {
    const { id } = maas.addMachine({ status: 'Deployed' });
    core.faults.inject({ path: '/events/' }, { kind: 'html', status });
    await expect(observeHost(id)).rejects.toBeInstanceOf(CallFailure);
  });

  it('makes up no tenant for a machine that is released between its read and that of its log', async () => {
    const { id } = maas.addMachine({ status: 'Deployed' });
    const log = core.faults.hold({ path: '/events/' });
    const torn = observeHost(id).catch((error) => error);
    await log.arrived;
    await release(id);
    log.release();
    expect(await torn).toBeInstanceOf(CallFailure);
  });

  it('counts a failed erase, and erases again even if the caller did not say', async () => {
    const machine = maas.addMachine({ status: 'Deployed', fail: { erase: 1 } });
    expect((await release(machine.id, { erase: true })).failures).toEqual([expect.stringContaining('erase disks')]);
    const failed = maas.addMachine({ status: 'Failed disk erasing' });
    await release(failed.id);
    expect([machine.erasures, failed.erasures]).toEqual([1, 1]);
  });

  it('counts an erasure that the BMC keeps from starting, and says that the disks are not wiped', async () => {
    const { id } = maas.addMachine({ status: 'Deployed' });
    maas.bmc(id).password = 'changed';
    const { failures } = await release(id, { erase: true });
    expect(failures[0]).toMatch(/check the BMC.*disks are not wiped/);
    expect(
      (await observe(cloud, { kind: 'hostReleased', hostId: id, tenancy: (await observeHost(id)).tenancy! })).message,
    ).toContain('disks are not wiped');
  });

  it.each([true, undefined])("erases by the site's method with erase: %s", async (erase) => {
    Object.assign(maas.settings, { eraseOnRelease: !erase, eraseMethod: { secure: true, quick: true } });
    const machine = maas.addMachine({ status: 'Deployed' });
    await release(machine.id, { erase });
    expect(machine).toMatchObject({ erasures: 1, eraseMethod: { secure: true, quick: true } });
  });

  it('takes erase: true as done for a released machine only if it was erased since its last tenant', async () => {
    const { id } = maas.addMachine({ status: 'Deployed' });
    await release(id, { erase: true });
    expect((await release(id, { erase: true })).observation.next.kind).toBe('reached');
    await provision(id);
    await release(id);
    expect((await release(id, { erase: true })).observation.next).toMatchObject({ type: 'Unsupported' });
  });

  it.each([{ failed: true }, { unconfirmed: true }])(
    'takes no plain release for our erase that was %j',
    async (known) => {
      const { id: hostId } = maas.addMachine({ status: 'Deployed' });
      await release(hostId);
      const sentSteps = [{ name: 'release', stamp: '', ...known }];
      const { next } = await observe(cloud, { kind: 'hostReleased', hostId, tenancy: TENANCY, erase: true }, sentSteps);
      expect(next).toMatchObject({ type: 'Unsupported' });
    },
  );

  it('refuses a locked machine, and erase: false where the site erases', async () => {
    maas.settings.eraseOnRelease = true;
    expect((await release(maas.addMachine({ status: 'Deployed', locked: true }).id)).observation.next).toMatchObject({
      type: 'Protected',
    });
    expect(
      (await release(maas.addMachine({ status: 'Deployed' }).id, { erase: false })).observation.next,
    ).toMatchObject({
      type: 'Unsupported',
    });
    expect(writes()).toEqual([]);
  });

  it("takes neither a proxy's 404 nor a 403 before the release for success", async () => {
    const goal = { kind: 'hostReleased', hostId: 'abc123', tenancy: TENANCY } as const;
    core.faults.inject({}, { kind: 'html', status: 404 });
    await expect(observe(cloud, goal)).rejects.toBeInstanceOf(CallFailure);
    core.faults.inject({ times: 2 }, { kind: 'status', status: 403, body: '' });
    await expect(observe(cloud, goal)).rejects.toMatchObject({ type: 'Unauthorized' });
    expect((await observe(cloud, goal, [{ name: 'release', stamp: '' }])).next.kind).toBe('reached');
    expect((await observe(cloud, goal)).facts.exists).toBe(false);
  });

  it('deletes the record of a machine in use only when abandoning it', async () => {
    const { id } = maas.addMachine({ status: 'Deployed', agentName: TENANCY });
    const goal = { kind: 'hostRemoved', hostId: id, tenancy: TENANCY } as const;
    expect((await drive(cloud, { ...goal, abandon: false })).observation.next).toMatchObject({ type: 'Conflict' });
    expect((await drive(cloud, { ...goal, abandon: true })).observation.facts.exists).toBe(false);
  });
});

describe('refusing before the first write on MAAS', () => {
  it.each(['jamy', 'centos/jammy', 'uefi'])('takes and releases no machine for the image %s', async (image) => {
    const refusal = { type: 'InvalidInput', message: expect.stringContaining('ubuntu/focal, ubuntu/jammy') };
    const failed = maas.addMachine({ status: 'Failed deployment', agentName: MARKER });
    expect(await nextOf(provision(maas.addMachine().id, { image }))).toMatchObject(refusal);
    expect(await nextOf(provision(failed.id, { image, tenancy: MARKER }))).toMatchObject(refusal);
    expect(await nextOf(allocate({}, { image }))).toMatchObject(refusal);
    const { id } = maas.addMachine({ status: 'Deployed' });
    expect(await nextOf(release(id, { redeploying: { image } }))).toMatchObject(refusal);
    expect(writes()).toEqual([]);
  });

  it('needs an image for the architecture, and the user data', async () => {
    const { id } = maas.addMachine({ status: 'Deployed', architecture: 's390x/generic' });
    const refusal = { type: 'InvalidInput', message: expect.stringContaining('for s390x') };
    expect(await nextOf(release(id, { redeploying: { image: 'jammy' } }))).toMatchObject(refusal);
    const host = hostAt('192.0.2.9', { architecture: 's390x' });
    expect((await observe(cloud, { kind: 'hostRecorded', host, marker: MARKER })).next).toMatchObject(refusal);
    const redeploying = { image: 'jammy', userDataSecret: 'missing' };
    await expect(release(maas.addMachine({ status: 'Deployed' }).id, { redeploying })).rejects.toThrow('missing');
    await expect(allocate({}, redeploying)).rejects.toThrow('missing');
    expect(writes()).toEqual([]);
  });

  it('reimages a commissioned machine, but not one that a release would leave New', async () => {
    const redeploying = { image: 'jammy' };
    const adopted = await adopt();
    expect(await nextOf(release(adopted, { redeploying }))).toMatchObject({ type: 'Conflict' });
    const commissioned = maas.addMachine({ status: 'Deployed' });
    await release(commissioned.id, { redeploying });
    expect([maas.machine(adopted)!.status, commissioned.status]).toEqual(['Deployed', 'Ready']);
  });

  it('does not reimage a composed VM, which its release would delete', async () => {
    const vm = Object.assign(maas.addMachine({ status: 'Deployed' }), {
      vanishesOnRelease: true,
      commissioningResult: 'Unknown',
    });
    const refusal = { type: 'Conflict', message: expect.stringContaining('would delete it') };
    expect(await nextOf(release(vm.id, { redeploying: { image: 'jammy' } }))).toMatchObject(refusal);
    expect(writes()).toEqual([]);
  });

  it('leaves the series to MAAS if the key may not list the images', async () => {
    core.faults.inject({ path: '/boot-resources/', times: -1 }, { kind: 'status', status: 403, body: '' });
    expect((await nextOf(provision(maas.addMachine().id))).kind).toBe('reached');
  });

  it('does not begin what only an administrator could finish', async () => {
    cloud = open(maas.env(maas.user));
    const free = maas.addMachine({ bmc: { power: 'on' } }).id;
    const refusals = await Promise.all(
      [
        release(maas.addMachine({ status: 'Deployed', owner: 'user' }).id, { removing: true }),
        release(free, { removing: true }),
        drive(cloud, { kind: 'hostRemoved', hostId: free, tenancy: null, abandon: false }),
        drive(cloud, { kind: 'hostInspected', hostId: free }),
        drive(cloud, { kind: 'hostRecorded', host: hostAt('192.0.2.9'), marker: MARKER }),
      ].map(nextOf),
    );
    expect(refusals).toMatchObject(Array(5).fill({ type: 'Unauthorized' }));
    expect(writes()).toEqual([]);
  });

  it('does not erase what once ran on the way to a deployment under the same tenancy', async () => {
    const machine = maas.addMachine({ fail: { erase: 1 } });
    await provision(machine.id);
    await drive(cloud, { kind: 'hostReleased', hostId: machine.id, tenancy: TENANCY, erase: true }, { maxAttempts: 1 });
    expect((await provision(machine.id)).observation).toMatchObject({
      next: { type: 'Conflict' },
      facts: { obstacle: 'occupation' },
    });
    expect(machine.erasures).toBe(0);
  });

  it('declares that commissioning stops a New machine that runs', async () => {
    const does = async (power: 'on' | 'off') => {
      const hostId = maas.addMachine({ status: 'New', bmc: { power } }).id;
      return ((await observe(cloud, { kind: 'hostInspected', hostId })).next as PerformableStep).does;
    };
    expect([await does('on'), await does('off')]).toEqual([['stop'], []]);
  });
});

describe.each([
  ['deployed by us', async () => (await provision(maas.addMachine().id)).observation.facts.id!],
  ['deployed by another tool', async () => maas.addMachine({ status: 'Deployed', agentName: 'juju' }).id],
  ['adopted', adopt],
])('a release that MAAS takes back, of a machine %s', (_, deployed) => {
  it.each(['rack', 'BMC', 'BMC and the reply'])('is a failed attempt with the %s lost', async (lost) => {
    const hostId = await deployed();
    const { tenancy } = await observeHost(hostId);
    const bmc = maas.bmc(hostId);
    const { password } = bmc;
    if (lost === 'rack') maas.settings.rackDown = true;
    else bmc.password = 'changed';
    if (lost === 'BMC and the reply') core.faults.inject({ ...op('release'), times: 3 }, LOST);
    const { failures } = await release(hostId);
    expect(failures).toEqual(Array(3).fill(expect.stringMatching(/still be running, and its disks are not wiped$/)));
    expect(maas.machine(hostId)).toMatchObject({ status: 'Deployed', agentName: '' });

    expect((await observeHost(hostId)).tenancy).toBe(tenancy);
    maas.settings.rackDown = false;
    bmc.password = password;
    await release(hostId, { tenancy });
    expect([maas.machine(hostId)!.owner, bmc.power]).toEqual([null, 'off']);
  });
});

describe('power on MAAS', () => {
  const power = (hostId: string, wanted: 'on' | 'off' | 'reboot') =>
    drive(cloud, { kind: 'hostPower', hostId, power: wanted });

  it('reboots once although both replies are lost', async () => {
    const { id } = maas.addMachine({ status: 'Deployed' });
    core.faults.inject({ write: true, times: 2 }, LOST);
    await power(id, 'reboot');
    expect(core.journal.states(id, 'power')).toEqual(['off', 'on']);
  });

  it('gives a system five minutes to shut down, and then cuts its power', async () => {
    const { id } = maas.addMachine({ status: 'Deployed', bmc: { ignoresShutdown: true } });
    const goal = { kind: 'hostPower', hostId: id, power: 'reboot' } as const;
    const { next, stamp } = await observe(cloud, goal);
    await (next as PerformableStep).perform({ purpose: 'write' });
    // This is what keeps a request whose reply was lost from being sent again and again.
    expect((await observe(cloud, goal)).stamp).not.toBe(stamp);
    const askedAgo = async (ms: number) =>
      (await observe(cloud, goal, [{ name: 'shut-down', stamp, at: Date.now() - ms }])).next;
    expect([await askedAgo(240_000), await askedAgo(300_000)]).toMatchObject([{ kind: 'wait' }, { name: 'power-off' }]);
    expect(maas.bmc(id).power).toBe('on');
  });

  it('asks again for a shutdown that got no reply only if the log shows no trace of it', async () => {
    const { id } = maas.addMachine({ status: 'Deployed', bmc: { ignoresShutdown: true } });
    const goal = { kind: 'hostPower', hostId: id, power: 'reboot' } as const;
    const { next, stamp } = await observe(cloud, goal);
    const unanswered = [{ name: 'shut-down', stamp, at: Date.now(), unconfirmed: true }];
    expect(await observe(cloud, goal, unanswered)).toMatchObject({ next: { name: 'shut-down' }, stamp });
    await (next as PerformableStep).perform({ purpose: 'write' });
    expect((await observe(cloud, goal, unanswered)).next).toMatchObject({ kind: 'wait' });
  });

  it("takes MAAS's impatience with a slow shutdown for no failure", async () => {
    const { id } = maas.addMachine({ status: 'Deployed' });
    const body = `Failed to power ${id}. BMC never transitioned from on to off.`;
    core.faults.inject(op('power_off'), { kind: 'status', status: 500, body, when: 'after' });
    expect((await power(id, 'off')).failures).toEqual([]);
  });

  it('cuts the power at once through Redfish, by which MAAS cannot ask', async () => {
    const machine = maas.addMachine({ status: 'Deployed' });
    machine.powerType = 'redfish';
    expect((await power(machine.id, 'off')).sentSteps).toMatchObject([{ name: 'power-off' }]);
  });

  it('powers on neither an Allocated machine nor one that runs unknown to MAAS', async () => {
    expect((await power(maas.addMachine({ status: 'Allocated' }).id, 'on')).observation.next).toMatchObject({
      type: 'Conflict',
    });
    expect(
      (await power(maas.addMachine({ status: 'Deployed', powerState: 'off' }).id, 'on')).observation.next.kind,
    ).toBe('reached');
    expect(writes()).toEqual([]);
  });

  it("counts a BMC's 5xx, but not a 503 with Retry-After", async () => {
    const { id } = maas.addMachine({ status: 'Deployed' });
    core.faults.inject(op('power_off'), {
      kind: 'status',
      status: 503,
      headers: { 'retry-after': '1' },
      body: 'No rack connection',
    });
    expect((await power(id, 'off')).failures).toEqual([]);
    maas.bmc(id).password = 'changed';
    expect((await power(id, 'on')).failures).toEqual(Array(3).fill(expect.stringContaining('ExitError')));
  });
});

describe('registering and inspecting on MAAS', () => {
  it('corrects the record that a failed registration left, and boots nothing', async () => {
    const bmc = maas.addBmc();
    expect((await register(hostAt('192.0.2.9'))).failures).toHaveLength(3);
    const { observation, sentSteps } = await register(hostAt(bmc.address, { name: 'node-2' }));
    expect(sentSteps.map(({ name }) => name)).toEqual(['update-bmc', 'verify']);
    expect(maas.machines()).toMatchObject([{ status: 'New', hostname: 'node-2' }]);
    expect(bmc.power).toBe('off');
    expect(JSON.stringify(observation)).not.toContain(bmc.password);
  });

  it('verifies details that an earlier run stored and never tried', async () => {
    const host = hostAt(maas.addBmc().address);
    const hostId = (await register(host)).observation.facts.id!;
    maas.setStatus(hostId, 'Ready');
    const moved = { kind: 'hostRegistered', hostId, host: hostAt('192.0.2.9') } as const;
    const { next } = await observe(cloud, moved);
    await (next as PerformableStep).perform({ purpose: 'write' });
    expect((await drive(cloud, moved)).failures).toHaveLength(3);
  });

  it('names the machine that has the MAC address, and refuses another bootMac', async () => {
    const other = maas.addMachine();
    const host = hostAt('192.0.2.9', { bootMac: other.macs[0] });
    expect((await observe(cloud, { kind: 'hostRecorded', host, marker: MARKER })).next).toMatchObject({
      type: 'Conflict',
      message: expect.stringContaining(other.id),
    });
    expect((await register(hostAt('192.0.2.9', { name: other.hostname }))).observation.next).toMatchObject({
      type: 'Conflict',
    });
  });

  it('finds a new record by its MAC address while the search by name lags', async () => {
    const { id, hostname: name, macs } = maas.addMachine();
    core.faults.inject({ where: ({ query }) => 'hostname' in query }, { kind: 'status', status: 200, body: [] });
    const host = hostAt('192.0.2.9', { name, bootMac: macs[0] });
    expect(await observe(cloud, { kind: 'hostRecorded', host, marker: MARKER })).toMatchObject({
      next: { kind: 'reached' },
      facts: { id },
    });
  });

  it.each(['https://bmc.example:8443', 'https://bmc.example:8443/redfish/v1/Systems/1', 'bmc.example:8443/'])(
    'gives MAAS the bare host of the Redfish address %s',
    async (address) => {
      maas.addBmc({ address: 'bmc.example:8443' });
      const { observation, sentSteps } = await register(
        hostAt('', { bmc: { driver: 'redfish', address, credentialsSecret: 'good' } }),
      );
      expect([observation.next.kind, sentSteps.map(({ name }) => name)]).toEqual(['reached', ['verify']]);
      expect(maas.machines()[0]!.powerParameters.power_address).toBe('bmc.example:8443');
    },
  );

  it.each<[Partial<HostSpec>, string]>([
    [{ bmc: { driver: 'redfish', address: 'http://bmc.example', credentialsSecret: 'good' } }, 'Unsupported'],
    [{ bmc: { driver: 'redfish', address: 'https://bmc.example/ui', credentialsSecret: 'good' } }, 'InvalidInput'],
    [{ resourceClass: 'large' }, 'Unsupported'],
  ])('refuses %j without a call', async (more, type) => {
    await expect(register(hostAt('192.0.2.9', more))).rejects.toMatchObject({ type });
    expect(core.journal.requests()).toEqual([]);
  });

  it("is a Conflict to register, or move to, another machine's IPMI address", async () => {
    const { address } = maas.bmc(maas.addMachine().id);
    const conflict = { type: 'Conflict', message: expect.stringContaining(address) };
    await expect(register(hostAt(address))).rejects.toMatchObject(conflict);
    await register(hostAt(maas.addBmc().address));
    await expect(register(hostAt(address))).rejects.toMatchObject(conflict);
  });

  it('says that a second inspection did not look at the disks', async () => {
    const machine = maas.addMachine({ status: 'New' });
    const inspect = async () => (await drive(cloud, { kind: 'hostInspected', hostId: machine.id })).observation.facts;
    expect((await inspect()).warning).toBeUndefined();
    machine.disks.push('sdb');
    expect((await inspect()).warning).toMatch(/^The disks and network interfaces were not looked at/);
  });

  it('adopts a running host as Deployed', async () => {
    const { observation } = await register(hostAt(maas.addBmc({ power: 'on' }).address, { adopt: true }));
    expect(observation).toMatchObject({ state: 'Deployed', next: { kind: 'reached' }, facts: { power: 'on' } });
  });

  it("retries a failed commissioning and keeps the BMC's credentials", async () => {
    const { id } = maas.addMachine({ status: 'New', fail: { commission: 1 } });
    const { observation, failures } = await drive(cloud, { kind: 'hostInspected', hostId: id });
    expect([failures.length, observation.facts.hardware?.cpuCount, maas.bmc(id).username]).toEqual([1, 8, 'operator']);
  });

  it('does not take a commissioning that never started for a finished one', async () => {
    const { id } = maas.addMachine({ fail: { power: 1 } });
    core.faults.inject(op('commission'), LOST);
    expect((await drive(cloud, { kind: 'hostInspected', hostId: id })).failures).toHaveLength(1);
  });

  it('refuses to inspect a machine in use, and explains failed tests', async () => {
    const inspect = async (hostId: string) => (await drive(cloud, { kind: 'hostInspected', hostId })).observation.next;
    expect(await inspect(maas.addMachine({ status: 'Deployed' }).id)).toMatchObject({ type: 'Conflict' });
    expect(await inspect(maas.addMachine({ fail: { test: 1 } }).id)).toMatchObject({
      type: 'OperationFailed',
      message: expect.stringContaining('smartctl-validate on sda failed'),
    });
  });
});

describe("MAAS's settings and reads", () => {
  it('names a bad setting without quoting it', () => {
    expect(provider.find('maas', {})).toBeUndefined();
    expect(() => open({ ...maas.env(), MAAS_API_KEY: 'only:two' })).toThrow(/^MAAS_API_KEY must/);
    expect(() => open({ MAAS_API_KEY: maas.admin.apiKey })).toThrow(/^MAAS_API_URL must/);
    expect(open({ ...maas.env(), MAAS_API_URL: `${maas.url}/api/2.0/` }).scope).toBe(cloud.scope);
  });

  it('reports a refused key', async () => {
    await expect(cloud.check({ purpose: 'act' })).resolves.toContain('accepts');
    await expect(
      open({ ...maas.env(), MAAS_API_KEY: 'aaaa:bbbb:cccc' }).check({ purpose: 'act' }),
    ).rejects.toMatchObject({ type: 'Unauthorized' });
  });

  it('lists every machine with the identity that an observation gives, whatever zone is asked for', async () => {
    const spec = { hostname: 'db-1', zone: 'north', tags: ['ssd'], annotations: { env: 'prod' } };
    const { id } = maas.addMachine({ status: 'Deployed', ...spec });
    maas.addMachine();
    const identity = {
      id,
      name: 'db-1',
      aliases: ['db-1.maas'],
      tags: ['ssd', 'env=prod'],
      zone: 'north',
      power: 'on',
    };
    const listed = await cloud.listings!.host!({ purpose: 'act' }, { zone: 'no-such-zone' });
    expect(listed).toMatchObject([identity, { tags: [], zone: 'default', power: 'off' }]);
    expect(await observeHost(id)).toMatchObject(identity);
    expect([listed[0]!.createdAt, listed[0]!.tagsIncomplete]).toEqual([undefined, undefined]);
  });

  it('fails a listing that is cut short', async () => {
    maas.addMachine();
    core.faults.inject({}, { kind: 'truncate' });
    await expect(cloud.listings!.host!({ purpose: 'act' }, {})).rejects.toBeInstanceOf(CallFailure);
  });

  it('shares a listing between many polls', async () => {
    const ids = Array.from({ length: 20 }, () => maas.addMachine().id);
    await Promise.all(ids.map((hostId) => observe(cloud, { kind: 'hostObserved', hostId }, [], 'poll')));
    expect(core.journal.requests().length).toBeLessThan(6);
  });
});

(existsSync(recordings) ? describe : describe.skip)('MAAS recordings (skipped without ../shared/recorded)', () => {
  function replay(file: string, hostId: string) {
    const [body] = [JSON.parse(readFileSync(join(recordings, `${file}.json`), 'utf8')).exchanges[0].body].flat();
    core.faults.inject({}, { kind: 'status', status: 200, body });
    return observe(cloud, { kind: 'hostObserved', hostId: hostId || body.system_id });
  }

  it('reads a deployed machine and a failed one', async () => {
    expect((await replay('machines-list-deployed', '')).facts).toMatchObject({
      stage: 'provisioned',
      image: 'ubuntu/bionic',
      addresses: ['192.0.2.11'],
    });
    expect(await replay('machine-failed-exit-rescue', '')).toMatchObject({
      state: 'Failed to exit rescue mode',
      facts: { power: 'unknown' },
    });
  });

  it.each([
    ['nodes-list-controller', ''],
    ['release-script-results', ''],
    ['machines-list-deployed', 'other1'],
  ])('does not take %s for the machine "%s"', async (file, hostId) => {
    await expect(replay(file, hostId)).rejects.toBeInstanceOf(CallFailure);
  });
});

describe('a retried deployment on MAAS', () => {
  it('notes its tenancy again after the release, even where there is no event log', async () => {
    core.faults.inject({ path: '/events/', times: -1 }, { kind: 'status', status: 501, body: '' });
    const { observation } = await provision(maas.addMachine({ fail: { deploy: 1 } }).id);
    expect(observation.next.kind).toBe('reached');
    expect(writes().slice(-4)).toEqual(['release', 'allocate', 'set_workload_annotations', 'deploy']);
  });
});
