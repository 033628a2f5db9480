import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { secretsIn } from '../../src/config/secrets';
import type { Goal } from '../../src/model/stored/goal';
import type { LiveObservation, Call, Cloud } from '../../src/providers/cloud';
import { equinixMetal } from '../../src/providers/equinix-metal';
import { AttemptFailure, CallFailure, Refusal } from '../../src/providers/errors';
import { HttpClient, type HttpRequest } from '../../src/providers/http/client';
import { maas } from '../../src/providers/maas';
import { openstack } from '../../src/providers/openstack';
import { scaleway } from '../../src/providers/scaleway';
import { type Sandbox, startSandbox } from '../../src/sandbox';
import { mutate, type Mutation, mutation, startMutator } from '../chaos/mutations';
import { observe } from '../support/provider';

const SEED = 20_240_611;
const LOOKS = Number(process.env.MUTATED_LOOKS ?? 60);
const WRITES = Math.ceil(LOOKS / 5);
const LOGIN = { username: 'operator', password: 'sandbox-bmc-password' };
const providers = { openstack, scaleway, maas, 'equinix-metal': equinixMetal };

const folder = mkdtempSync(join(tmpdir(), 'rackhand-mutations-'));
let sandbox: Sandbox;
let mutator: Awaited<ReturnType<typeof startMutator>>;

beforeAll(async () => {
  mkdirSync(join(folder, 'bmc'));
  writeFileSync(join(folder, 'bmc', 'rack'), JSON.stringify(LOGIN));
  sandbox = await startSandbox({ delayMs: 0, journalLimit: 1000 });
  const services = ['keystone', 'nova', 'cinder', 'ironic', 'scaleway', 'maas', 'equinix-metal'];
  mutator = await startMutator(services.map((name) => sandbox.core.service(name).url));
});

afterAll(async () => {
  mutator.close();
  await sandbox.close();
  rmSync(folder, { recursive: true });
});

class ThroughMutator extends HttpClient {
  override send({ url, headers, ...rest }: HttpRequest, call: Call) {
    const withTarget = () => ({ ...(typeof headers === 'function' ? headers() : headers), 'x-target': url.href });
    return super.send({ ...rest, url: new URL(mutator.url + url.pathname), headers: withTarget }, call);
  }
}

/** Opens clouds that have not logged in yet, over one pool of connections. */
const pool = new Map<string, HttpClient>();
function open(name: keyof typeof providers): Cloud {
  const unpaced = { admit: () => Promise.resolve(), throttled: () => undefined };
  return providers[name].find(name, { ...sandbox.env(), HOME: folder })!({
    secrets: secretsIn(folder),
    http: (options) => {
      const client = pool.get(options.service) ?? new ThroughMutator(options, unpaced, () => undefined);
      return pool.set(options.service, client).get(options.service)!;
    },
  });
}

function serverGoals(serverId: string, attached: string, free: string): Record<string, Goal> {
  return {
    serverGone: { kind: 'serverGone', serverId, force: false, deleteVolumes: true },
    volumeGone: { kind: 'volumeGone', serverId, volumeId: free },
    volumeAttached: { kind: 'volumeAttached', serverId, volumeId: free },
    volumeDetached: { kind: 'volumeDetached', serverId, volumeId: attached },
    serverPower: { kind: 'serverPower', serverId, power: 'off' },
  };
}

function hostGoals(used: string, free: string, name: string, address: string, image: string): Record<string, Goal> {
  const bmc = { driver: 'ipmi', address, credentialsSecret: 'rack' };
  const host = { name, bmc, architecture: 'amd64', adopt: false };
  const newHost = { ...host, name: `new-${name}`, bmc: { ...bmc, address: `new-${name}.invalid` } };
  const imageChecksum = image.startsWith('http') ? 'ab'.repeat(32) : undefined;
  return {
    hostRecorded: { kind: 'hostRecorded', host: newHost, marker: randomUUID() },
    hostRegistered: { kind: 'hostRegistered', hostId: free, host },
    hostInspected: { kind: 'hostInspected', hostId: free },
    hostProvisioned: { kind: 'hostProvisioned', hostId: free, tenancy: randomUUID(), image, imageChecksum },
    hostReleased: { kind: 'hostReleased', hostId: used, tenancy: null },
    hostRemoved: { kind: 'hostRemoved', hostId: free, tenancy: null, abandon: false },
    hostPower: { kind: 'hostPower', hostId: used, power: 'off' },
    hostObserved: { kind: 'hostObserved', hostId: used },
  };
}

/** Each makes new resources, all of which exist, and the goals about them. */
const sites = {
  Nova() {
    const { nova, cinder } = sandbox.openstack;
    const attached = randomUUID();
    return serverGoals(nova.addServer({ volumes: [{ id: attached }] }).id, attached, cinder.addVolume().id);
  },
  Scaleway() {
    const { id } = sandbox.scaleway.addServer({ state: 'stopped in place' });
    const attached = sandbox.scaleway.addVolume({ type: 'sbs_volume', attachedTo: id });
    return serverGoals(id, attached.id, sandbox.scaleway.addVolume().id);
  },
  Ironic() {
    const { ironic } = sandbox.openstack;
    const { id, record } = ironic.addNode({ bmc: LOGIN });
    const used = ironic.addNode({ state: 'active' });
    return hostGoals(used.id, id, record.name!, `${id}.invalid`, 'http://images.invalid/blue.qcow2');
  },
  MAAS() {
    const { id, hostname } = sandbox.maas.addMachine();
    const used = sandbox.maas.addMachine({ status: 'Deployed' });
    const hostAllocated: Goal = { kind: 'hostAllocated', constraints: { name: hostname }, tenancy: randomUUID() };
    return { ...hostGoals(used.id, id, hostname, sandbox.maas.bmc(id).address, 'noble'), hostAllocated };
  },
  'Equinix Metal'(): Record<string, Goal> {
    const { id: reservationId } = sandbox.equinixMetal.addReservation();
    const { id: hostId } = sandbox.equinixMetal.addDevice({ reservationId });
    return {
      hostObserved: { kind: 'hostObserved', hostId },
      hostReleased: { kind: 'hostReleased', hostId, tenancy: hostId },
      hostRemoved: { kind: 'hostRemoved', hostId, tenancy: hostId, abandon: true },
      reservationObserved: { kind: 'reservationObserved', reservationId },
    };
  },
} satisfies Record<string, () => Record<string, Goal>>;

const SERVER = Object.keys(serverGoals('', '', ''));
const HOST = Object.keys(hostGoals('', '', '', '', ''));
const cases = (
  [
    ['Nova', 'openstack', SERVER],
    ['Scaleway', 'scaleway', SERVER],
    ['Ironic', 'openstack', HOST],
    ['MAAS', 'maas', [...HOST, 'hostAllocated']],
    ['Equinix Metal', 'equinix-metal', ['hostObserved', 'hostReleased', 'hostRemoved', 'reservationObserved']],
  ] as const
).flatMap(([site, cloud, kinds]) => kinds.map((kind) => ({ site, cloud, kind })));

async function goalOn(cloud: Cloud, site: keyof typeof sites, kind: string) {
  const goal = (sites[site]() as Record<string, Goal>)[kind]!;
  return goal.kind === 'hostReleased' ? { ...goal, tenancy: (await observe(cloud, goal)).facts.tenancy ?? null } : goal;
}

/** Runs `work` while its nth reply is mutated. An error must be one of ours, and short enough to read. */
async function expectClarity<T>(nth: number, change: Mutation | undefined, work: () => Promise<T>) {
  let replies = 0;
  mutator.rewrite = (reply) => (replies++ === nth && change ? mutate(reply, change) : reply);
  try {
    return { value: await work(), replies };
  } catch (error) {
    if (![CallFailure, Refusal, AttemptFailure].some((type) => error instanceof type)) throw error;
    expect((error as Error).message).toMatch(/^.{10,1500}$/);
    return { replies };
  } finally {
    mutator.rewrite = (reply) => reply;
  }
}

function expectNoFalseGone({ kind }: Goal, seen: LiveObservation, truth: LiveObservation) {
  expect(typeof seen.state).toBe('string');
  expect(seen.facts.exists || !truth.facts.exists).toBe(true);
  if (kind.endsWith('Gone')) expect(seen.next.kind).not.toBe('reached');
}

describe.each(cases)('$site, $kind', ({ site, cloud: name, kind }) => {
  test('a mutated reply gives an observation or a clear error, and never a false "gone"', async () => {
    const cloud = open(name);
    const goal = await goalOn(cloud, site, kind);
    const truth = await observe(cloud, goal);
    const { replies } = await expectClarity(0, undefined, () => observe(cloud, goal));
    const looking = fc.asyncProperty(fc.nat(replies - 1), mutation, async (nth, change) => {
      const { value } = await expectClarity(nth, change, () => observe(cloud, goal));
      if (value) expectNoFalseGone(goal, value, truth);
    });
    await fc.assert(looking, { seed: SEED, numRuns: LOOKS, endOnFailure: true });

    if (truth.next.kind !== 'step') return;
    const writing = fc.asyncProperty(mutation, async (change) => {
      const { next } = await observe(cloud, await goalOn(cloud, site, kind));
      if (next.kind === 'step') await expectClarity(0, change, () => next.perform({ purpose: 'act' }));
    });
    await fc.assert(writing, { seed: SEED, numRuns: WRITES, endOnFailure: true });
  });
});

test.each(['Nova', 'Ironic'] as const)(
  'a mutated login, catalogue or version list never hides what %s has',
  async (site) => {
    const goal = await goalOn(open('openstack'), site, site === 'Nova' ? 'serverGone' : 'hostObserved');
    const { value: truth, replies } = await expectClarity(0, undefined, () => observe(open('openstack'), goal));
    const loggingIn = fc.asyncProperty(fc.nat(replies - 1), mutation, async (nth, change) => {
      const { value } = await expectClarity(nth, change, () => observe(open('openstack'), goal));
      if (value) expectNoFalseGone(goal, value, truth!);
    });
    await fc.assert(loggingIn, { seed: SEED, numRuns: LOOKS, endOnFailure: true });
  },
);
