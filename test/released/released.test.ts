import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { Clouds } from '../../src/providers/registry';
import * as workflows from '../../src/workflows';

const releases = readdirSync(__dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));

function historiesOf(release: string) {
  const folder = join(__dirname, release, 'histories');
  return readdirSync(folder).map((file) => ({ file, ...JSON.parse(readFileSync(join(folder, file), 'utf8')) }));
}

async function replayErrors(histories: ReturnType<typeof historiesOf>) {
  const workflowBundle = { codePath: join(process.env.RACKHAND_TEST_DIST!, 'workflow-bundle.js') };
  const results = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) results.push(error);
  expect(results).toHaveLength(histories.length);
  return results.flatMap((error, index) => (error ? [`${histories[index].file}: ${error.message}`] : []));
}

beforeAll(() => {
  Runtime.install({ logger: new DefaultLogger('ERROR', () => undefined) });
});

// Recording the next release's histories empties this list.
const unreleased = ['checkWorker', 'deleteVolume', 'moveVolume', 'sendNotification'];

test('every released workflow has a stored history in mid-flight, and all but the marker a finished one', () => {
  const files = releases.flatMap(historiesOf).map(({ file }) => file);
  const lacking = (ending: string) =>
    Object.keys(workflows)
      .filter((name) => !files.some((file) => file.startsWith(`${name}.`) && file.endsWith(ending)))
      .sort();
  expect(lacking('running.json')).toEqual(unreleased);
  expect(lacking('completed.json')).toEqual([...unreleased, 'hostManagerMarker'].sort());
});

test('a history that the code would not have written fails its replay', async () => {
  const genuine = historiesOf(releases[0]).find(({ file }) => file === 'terminateServer.completed.json');
  const altered = JSON.parse(JSON.stringify(genuine).replaceAll('"name":"write"', '"name":"look"'));
  expect(await replayErrors([altered])).toHaveLength(1);
});

describe.each(releases)('what release %s stored', (release) => {
  test('replays', async () => {
    expect(await replayErrors(historiesOf(release))).toEqual([]);
  });

  test('loads as its rackhand.yaml', () => {
    const home = mkdtempSync(join(tmpdir(), 'rackhand-released-'));
    const auth = { auth_url: 'http://keystone.invalid/v3', username: 'demo', password: 'unused', project_name: 'demo' };
    writeFileSync(join(home, 'clouds.yaml'), JSON.stringify({ clouds: { sandbox: { auth } } }));
    const env = {
      HOME: home,
      OS_CLIENT_CONFIG_FILE: join(home, 'clouds.yaml'),
      RACKHAND_CONFIG: join(__dirname, release, 'rackhand.yaml'),
      AMSTERDAM_SECRET_KEY: '11111111-1111-4111-8111-111111111111',
      RACK_ROOM_KEY: 'consumer:token:secret',
      METAL_EU_TOKEN: 'metal-token',
    };
    const clouds = new Clouds(env, { onCall: () => undefined });
    const providers = Object.fromEntries(clouds.names().map((name) => [name, clouds.get(name).provider]));
    rmSync(home, { recursive: true });

    expect(providers).toEqual({
      amsterdam: 'scaleway',
      'metal-eu': 'equinix-metal',
      paris: 'openstack',
      'rack-room': 'maas',
      sandbox: 'openstack',
    });
    const ids = ['DB-Primary', '6f1c2b1e-8a53-4d0c-9f47-2f6d1f0a7c11', 'db-replica'];
    expect(ids.map((id) => clouds.protectsId(id))).toEqual([true, true, false]);
  });
});
