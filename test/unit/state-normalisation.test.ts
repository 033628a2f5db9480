import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import type { Goal } from '../../src/model/stored/goal';
import { equinixMetal } from '../../src/providers/equinix-metal';
import { maas } from '../../src/providers/maas';
import { statusOf } from '../../src/providers/maas/status';
import { openstack } from '../../src/providers/openstack';
import type { Provider } from '../../src/providers/provider';
import { scaleway } from '../../src/providers/scaleway';
import { type Sandbox, startSandbox } from '../../src/sandbox';
import { STATUSES } from '../../src/sandbox/maas/model';
import { observe, kitFor } from '../support/provider';

const seeded = { seed: 20_240_611, numRuns: 15 };
const HOME = mkdtempSync(join(tmpdir(), 'rackhand-states-'));
let sandbox: Sandbox;

beforeAll(async () => void (sandbox = await startSandbox()));
afterAll(async () => {
  await sandbox.close();
  rmSync(HOME, { recursive: true });
});

/** New words, and near misses of the known ones. */
const unknownState = fc.oneof(
  fc.stringMatching(/^[a-zA-Z_ -]{0,12}$/).map((word) => `x${word}x`),
  fc.constantFrom('ACTIVE_SOON', 'not running', 'unavailable', 'Deployed?', 'gone'),
);

const serverGoals = (serverId: string, volumeId: string): Goal[] => [
  { kind: 'serverPower', serverId, power: 'on' },
  { kind: 'serverPower', serverId, power: 'off' },
  { kind: 'serverPower', serverId, power: 'reboot' },
  { kind: 'volumeAttached', serverId, volumeId },
];
const hostGoals = (hostId: string, image: string, imageChecksum?: string): Goal[] => [
  { kind: 'hostInspected', hostId },
  { kind: 'hostProvisioned', hostId, tenancy: randomUUID(), image, imageChecksum },
  { kind: 'hostReleased', hostId, tenancy: null },
];

const sites: [string, Provider, (state: string) => Goal[]][] = [
  [
    'Nova',
    openstack,
    (status) => serverGoals(sandbox.openstack.nova.addServer({ status }).id, sandbox.openstack.cinder.addVolume().id),
  ],
  [
    'Scaleway',
    scaleway,
    (state) => serverGoals(sandbox.scaleway.addServer({ state }).id, sandbox.scaleway.addVolume().id),
  ],
  [
    'Ironic',
    openstack,
    (state) => {
      const { id } = sandbox.openstack.ironic.addNode({ record: { provision_state: state } });
      return hostGoals(id, 'http://images.invalid/blue.qcow2', 'ab'.repeat(32));
    },
  ],
  ['MAAS', maas, (name) => hostGoals(sandbox.maas.addMachine({ unknownStatus: { code: 99, name } }).id, 'noble')],
  [
    'Equinix Metal',
    equinixMetal,
    (state) => {
      const { id } = sandbox.equinixMetal.addDevice({ state });
      return [{ kind: 'hostReleased', hostId: id, tenancy: id }];
    },
  ],
];

test.each(sites)('%s: an unknown state is waited through and reported by name', async (_, provider, goalsIn) => {
  const cloud = provider.find(provider.name, { ...sandbox.env(), HOME })!(kitFor());
  const waitsThrough = fc.asyncProperty(unknownState, async (state) => {
    for (const goal of goalsIn(state)) {
      const seen = await observe(cloud, goal);
      expect({ goal, ...seen }).toMatchObject({ goal, facts: { exists: true }, next: { kind: 'wait' } });
      expect(JSON.stringify([seen.state, seen.next]).toLowerCase()).toContain(state.toLowerCase());
    }
  });
  await fc.assert(waitsThrough, seeded);
});

describe('a MAAS status', () => {
  const code = fc.nat(STATUSES.length - 1);

  test('is decided by its code, whatever its name says', () => {
    const anyCode = fc.oneof(code, fc.integer());
    const decides = fc.property(anyCode, fc.oneof(fc.string(), fc.constantFrom(...STATUSES)), (given, name) => {
      expect(statusOf(given, name)).toBe(STATUSES[given] ?? 'unknown');
    });
    fc.assert(decides, { ...seeded, numRuns: 200 });
  });

  test('without a code, is the same in any letter case and with spaces around it', () => {
    const spelling = code.chain((index) => fc.tuple(fc.constant(index), fc.mixedCase(fc.constant(STATUSES[index]!))));
    const folds = fc.property(spelling, fc.constantFrom('', ' ', '\n'), ([index, name], space) => {
      expect(statusOf(null, space + name + space)).toBe(STATUSES[index]);
    });
    fc.assert(folds, { ...seeded, numRuns: 200 });
  });
});
