import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { parse } from 'yaml';
import { policiesOf, vetPolicies } from '../../src/activities/census/policies';
import { rackhandConfigSchema } from '../../src/config/rackhand-config';
import { HOUR, MINUTE, SECOND } from '../../src/contract/duration';
import { Clouds } from '../../src/providers/registry';
import { operations } from '../../src/operations';
import * as workflows from '../../src/workflows';
import { replayErrors } from '../support/replay';

const releases = readdirSync(__dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));

function historiesOf(release: string) {
  const folder = join(__dirname, release, 'histories');
  return readdirSync(folder).map((file) => ({ file, ...JSON.parse(readFileSync(join(folder, file), 'utf8')) }));
}

const homes = mkdtempSync(join(tmpdir(), 'rackhand-released-'));
afterAll(() => rmSync(homes, { recursive: true }));

/** Loads a release's rackhand.yaml, with every file and variable that it names. Makes no call. */
function cloudsOf(release: string) {
  const home = mkdtempSync(join(homes, release));
  const auth = { auth_url: 'http://keystone.invalid/v3', username: 'demo', password: 'unused', project_name: 'demo' };
  const scalewayKey = '11111111-1111-4111-8111-111111111111';
  const kubeconfig = {
    clusters: [{ name: 'prod', cluster: { server: 'https://kubernetes.invalid' } }],
    users: [{ name: 'prod', user: { token: 'kubernetes-token' } }],
    contexts: [{ name: 'prod', context: { cluster: 'prod', user: 'prod' } }],
  };
  const files = {
    'clouds.yaml': JSON.stringify({ clouds: { sandbox: { auth } } }),
    'scw.yaml': JSON.stringify({ profiles: { warsaw: { default_zone: 'pl-waw-1' } } }),
    'scaleway-key': scalewayKey,
    'maas-key': 'consumer:token:secret',
    'maas-ca.pem': rootCertificates[0]!,
    'metal-token': 'metal-token',
    'pager-url': 'https://pager.invalid/hook',
    'pager-secret': btoa('a signing key'),
    'monitoring-token': 'monitoring-token',
    'inventory.ini': 'desk-1',
    'site.yml': '[]',
    ssh_config: '',
    kubeconfig: JSON.stringify(kubeconfig),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(home, name), text);
  copyFileSync(join(__dirname, release, 'rackhand.yaml'), join(home, 'rackhand.yaml'));
  const env = {
    HOME: home,
    OS_CLIENT_CONFIG_FILE: join(home, 'clouds.yaml'),
    SCW_CONFIG_PATH: join(home, 'scw.yaml'),
    SCW_SECRET_KEY: scalewayKey,
    SCW_API_URL: 'https://scaleway.invalid',
    RACKHAND_CONFIG: join(home, 'rackhand.yaml'),
    AMSTERDAM_SECRET_KEY: scalewayKey,
    RACK_ROOM_KEY: 'consumer:token:secret',
    METAL_EU_TOKEN: 'metal-token',
    TICKETS_SECRET: btoa('a signing key'),
    CHAT_URL: 'https://chat.invalid/hook',
    MONITORING_TOKEN: 'monitoring-token',
    KUBECONFIG: join(home, 'kubeconfig'),
  };
  return new Clouds(env, { onCall: () => undefined });
}

const providersOf = (clouds: Clouds) =>
  Object.fromEntries(clouds.names().map((name) => [name, clouds.get(name).provider]));

beforeAll(() => {
  Runtime.install({ logger: new DefaultLogger('ERROR', () => undefined) });
});

test('every workflow has a stored history in mid-flight and a finished one, if it can have them', () => {
  const files = releases.flatMap(historiesOf).map(({ file }) => file);
  const lacking = (ending: string) =>
    Object.keys({ ...workflows, ...operations })
      .filter((name) => !files.some((file) => file.startsWith(`${name}.`) && file.endsWith(ending)))
      .sort();
  // These end in their first task.
  expect(lacking('running.json')).toEqual(['freeze', 'thaw']);
  // These are terminated with their parent.
  expect(lacking('completed.json')).toEqual(['controlPlaneMarker', 'holdMarker', 'hostManagerMarker']);
});

test('a history that the code would not have written fails its replay', async () => {
  const genuine = historiesOf(releases[0]).find(({ file }) => file === 'terminateServer.completed.json');
  const altered = JSON.parse(JSON.stringify(genuine).replaceAll('"name":"write"', '"name":"look"'));
  expect(await replayErrors([altered])).toHaveLength(1);
});

describe.each(releases)('what release %s stored', (release) => {
  test('replays', async () => {
    expect(await replayErrors(historiesOf(release))).toEqual([]);
  }, 600_000);

  test('loads as its rackhand.yaml', () => {
    const clouds = cloudsOf(release);
    expect(clouds.problems()).toEqual([]);
    expect(providersOf(clouds)).toMatchObject({
      amsterdam: 'scaleway',
      'metal-eu': 'equinix-metal',
      paris: 'openstack',
      'rack-room': 'maas',
      sandbox: 'openstack',
    });
    const ids = ['DB-Primary', '6f1c2b1e-8a53-4d0c-9f47-2f6d1f0a7c11', 'db-replica'];
    expect(ids.map((id) => clouds.protections.hasId(id))).toEqual([true, true, false]);
  });
});

test('the settings that release 0.2.0 added keep their meaning', () => {
  const clouds = cloudsOf('0.2.0');
  expect(providersOf(clouds)).toMatchObject({ warsaw: 'scaleway', basement: 'maas', 'metal-us': 'equinix-metal' });
  expect(clouds.get('warsaw')).toMatchObject({ scope: 'https://warsaw.invalid', partition: 'pl-waw-1' });

  const listOf = (resource: object) =>
    clouds.protections.of({ id: 'other', name: 'web-1', zone: 'zone-b', tags: [], ...resource })?.list;
  const guarded = [{ name: 'prod-1' }, { name: 'ledger-1', zone: 'zone-a', tags: ['keep'] }, { id: 'abc123' }];
  expect(guarded.map(listOf)).toEqual(Array(3).fill('protected'));
  expect([{ name: 'staging-db' }, { tags: ['env=prod'] }].map(listOf)).toEqual(
    Array(2).fill('protectedUnlessApproved'),
  );
  expect([{}, { name: 'ledger-1' }].map(listOf)).toEqual([undefined, undefined]);

  const events = ['failed', 'halted', 'abandoned', 'awaiting-approval', 'holding'] as const;
  expect(events.map((event) => clouds.notified(event))).toEqual([
    ['pager', 'tickets'],
    ['pager'],
    ['pager'],
    ['chat'],
    ['chat'],
  ]);
});

test("the next release's rackhand.yaml has every top-level key", () => {
  const draft = parse(readFileSync(join(__dirname, 'record', 'rackhand.yaml'), 'utf8'));
  expect(Object.keys(draft).sort()).toEqual(Object.keys(rackhandConfigSchema.shape).sort());
  expect(cloudsOf('record').problems()).toEqual([]);
});

test('the settings that release 0.3.0 added keep their meaning', () => {
  const clouds = cloudsOf('0.3.0');
  expect(providersOf(clouds)).toMatchObject({ closet: 'ssh', office: 'ssh' });
  expect(clouds.sshHostOf('sandbox')).toBe('{name}.prod.invalid');
  expect(clouds.notified('needs-attention')).toContain('chat');

  const { commands, checks, alertmanagers, sshConfig } = clouds.commandSettings;
  expect(sshConfig).toMatch(/\/ssh_config$/);
  expect(Object.fromEntries(commands)).toMatchObject({
    upgrade: {
      how: { kind: 'ssh' },
      env: { DEBIAN_FRONTEND: 'noninteractive' },
      timeoutMs: 45 * MINUTE,
      repeatable: true,
    },
    noout: { how: { kind: 'exec' }, passEnv: ['CEPH_ARGS'], timeoutMs: 30 * MINUTE, repeatable: false },
    configure: { how: { playbook: 'site.yml', inventory: 'inventory.ini' } },
  });
  expect(Object.fromEntries(checks)).toMatchObject({
    'needs-reboot': { how: { kind: 'ssh' }, timeoutMs: 10 * SECOND },
    answers: { how: { argv: ['ping', '-c', '1', '{address}'] }, timeoutMs: MINUTE },
    scraped: { how: { query: 'up{instance="{name}"}' } },
  });
  expect(Object.fromEntries(alertmanagers)).toMatchObject({
    main: { matchers: [{ name: 'instance' }] },
    storage: { matchers: [{ isRegex: true }, { isRegex: false }] },
  });

  vetPolicies(clouds);
  const drain = { deleteEmptyDirData: true, deleteLocalData: false, timeout: HOUR };
  expect(policiesOf(clouds)).toMatchObject([
    {
      select: { name: 'k8s-*', tags: ['env=prod'] },
      groupBy: 'zone',
      maxUnavailable: '10%',
      maxUnavailableGroups: 1,
      hooks: [{ type: 'alertmanager' }, drain, { when: 'after', for: 2 * MINUTE }],
    },
    { groupBy: 'tag:rack', maxUnavailable: '2' },
    { maxUnavailable: '1', hooks: [{ before: 'noout', after: 'unset-noout', always: true }] },
  ]);
});
