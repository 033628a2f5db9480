import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { Rackhand } from '../../src/client';
import { HOUR } from '../../src/contract/duration';
import { eventually } from '../support/eventually';
import { windowBetween } from '../support/fleet';
import { statusOf, useRig } from '../support/rig';
import { resultsOf, Scene } from '../support/scaleway-scene';
import { findChromium, launch, openPage } from './support/browser';
import { temporal } from './support/namespace';

const HOSTILE = '`x` | <b id="injected">bold</b> [click](http://evil.invalid) www.evil.invalid\n\n# heading ``';
const canRun = findChromium() !== undefined || Boolean(process.env.CI);
if (!canRun) console.warn('Skipping the web UI tests: no Chromium on PATH or in CHROMIUM_PATH.');

(canRun ? describe : describe.skip)('the web UI', () => {
  const rig = useRig();
  let browser: Browser;
  let page: Page;
  let rackhand: Rackhand;

  beforeAll(async () => {
    rackhand = new Rackhand({ client: rig.client, taskQueue: rig.taskQueue });
    browser = await launch();
    page = await openPage(browser);
  });
  afterAll(() => browser?.close());

  async function open(workflowId: string, tab: 'timeline' | 'user-metadata') {
    const { runId } = await rig.client.workflow.getHandle(workflowId).describe();
    const path = `namespaces/default/workflows/${encodeURIComponent(workflowId)}/${runId}/${tab}`;
    await page.goto(`${process.env.RACKHAND_TEST_UI}/${path}`);
  }

  /** Set SCREENSHOTS to a folder to keep what the tests saw. */
  async function keep(name: string) {
    const folder = process.env.SCREENSHOTS;
    if (!folder) return;
    mkdirSync(folder, { recursive: true });
    await page.screenshot({ path: join(folder, `${name}.png`) });
  }

  function textShowing(expected: string) {
    return eventually(async () => {
      const text = (await page.locator('body').textContent()) ?? '';
      return text.includes(expected) && text;
    }, `the page to show "${expected}"`);
  }

  /** The UI renders each piece of markdown in a frame of its own. */
  function markdownShowing(expected: string) {
    return eventually(async () => {
      for (const frame of page.mainFrame().childFrames()) {
        const body = frame.locator('body');
        const text = await body.innerText({ timeout: 2000 });
        if (text.includes(expected)) return { text, markup: await body.locator('a, b, img, h1, table').count() };
      }
      return undefined;
    }, `a frame to show "${expected}"`);
  }

  function linksShowing(expected: string) {
    return eventually(async () => {
      for (const frame of page.mainFrame().childFrames()) {
        if (!(await frame.locator('body').innerText({ timeout: 2000 })).includes(expected)) continue;
        const links = frame.locator('a');
        return links.evaluateAll((all: HTMLAnchorElement[]) =>
          all.map((a) => ({ name: a.innerText, address: a.href })),
        );
      }
      return undefined;
    }, `a frame to show "${expected}"`);
  }

  test('the first tab tells the story of a run, with its failed attempt', async () => {
    const server = rig.sandbox.openstack.nova.addServer({
      name: 'web-1',
      fail: { destroy: 1 },
      delay: { destroy: 1500 },
    });
    const input = { cloud: 'sandbox', serverId: server.id, retry: { initialInterval: '1s' } };
    const handle = await rackhand.start('terminateServer', input);
    await handle.result();

    await open(handle.workflowId, 'timeline');
    const text = await textShowing('Back off');
    await keep('story');
    const story = [
      `Read server ${server.id}`,
      'Delete server web-1',
      'Wait for server web-1 to go',
      'or until retryNow, 2 attempts left: The hypervisor failed to destroy the instance',
    ];
    expect(story.filter((step) => !text.includes(step))).toEqual([]);
    expect((await rig.client.workflow.getHandle(handle.workflowId).describe()).raw.pendingActivities).toEqual([]);
  });

  test('details show the attempts, the next retry and the lock holder, also when started from the CLI', async () => {
    const { nova } = rig.sandbox.openstack;
    const server = nova.addServer({ fail: { destroy: -1 } });
    const startFromCli = async (workflowId: string) => {
      const input = { cloud: 'sandbox', serverId: server.id, retry: { initialInterval: '10m' }, requestedBy: 'ops' };
      const flags = ['--task-queue', rig.taskQueue, '--workflow-id', workflowId, '--input', JSON.stringify(input)];
      await temporal('workflow', 'start', '--type', 'terminateServer', ...flags);
      return rig.client.workflow.getHandle(workflowId);
    };
    const holder = await startFromCli('ui-holder');
    await statusOf(holder, ({ phase }) => phase === 'backing-off');
    await statusOf(await startFromCli('ui-waiter'), ({ lockHolder }) => lockHolder);

    await open('ui-holder', 'user-metadata');
    const { text } = await markdownShowing(`Terminate server ${server.name}`);
    await keep('backing-off');
    expect(text).toMatch(/Phase:\s+backing-off/);
    expect(text).toMatch(/Provider says:\s+ERROR/);
    expect(text).toMatch(/Last failure:\s+OperationFailed: The hypervisor failed/);
    expect(text).toMatch(/Failed attempts:\s+1, with 2 attempts left/);
    expect(text).toMatch(/Next retry:\s+\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC.* retryNow/);

    await open('ui-waiter', 'user-metadata');
    expect((await markdownShowing('queued')).text).toMatch(/Lock holder:\s+ui-holder/);
    await open('ui-waiter', 'timeline');
    await textShowing('held by ui-holder');
    await keep('queued');
  });

  test("a power window's member says with whom it shares it, and once finished has nothing pending", async () => {
    const scene = new Scene(rig, { name: 'db-1' });
    const request = scene.holdRequest('attach');
    const first = await scene.attach(scene.local());
    await request.arrived;
    const [second] = await scene.enqueue([scene.local()]);
    await eventually(async () => (await second.describe()).raw.pendingActivities?.length);
    request.release();
    await resultsOf([first, second]);

    await open(second.workflowId, 'user-metadata');
    const { text } = await markdownShowing('to server db-1');
    await keep('power-window');
    expect(text).toMatch(new RegExp(`Shares one stop and start with:\\s+${first.workflowId}`));
    expect(await textShowing('Pending Activities')).toMatch(/Pending Activities\s*0/);
    await open(first.workflowId, 'timeline');
    await textShowing('to server db-1');
    await keep('power-window-timeline');
  });

  test('a hook that waits says what for', async () => {
    const serverId = rig.sandbox.openstack.nova.addServer().id;
    const hooks = [{ type: 'workflow', taskQueue: 'balancers', before: 'takeOutOfPool' }];
    const handle = await rig.start('setPower', { cloud: 'sandbox', serverId, power: 'reboot', hooks });
    await statusOf(handle, ({ activity }) => activity?.includes('takeOutOfPool'));
    await open(handle.workflowId, 'user-metadata');
    const { text } = await markdownShowing('before-hooks');
    await keep('hook');
    expect(text).toMatch(/Now:\s+Waiting for workflow takeOutOfPool .* on task queue balancers/);
    await handle.terminate();
  });

  test('a fleet shows its plan while it waits for approval', async () => {
    const serverId = rig.sandbox.openstack.nova.addServer().id;
    const operations = [{ workflow: 'terminateServer' as const, input: { cloud: 'sandbox', serverId } }];
    const fleet = await rackhand.start('runFleet', { operations, requireApproval: true, reason: HOSTILE });
    await eventually(async () => (await fleet.status()).phase === 'awaiting-approval');
    await open(fleet.workflowId, 'user-metadata');
    const details = await markdownShowing('awaiting-approval');
    await keep('fleet');
    expect(details).toEqual({ text: expect.stringContaining(`Delete server ${serverId}`), markup: 0 });
    await open(fleet.workflowId, 'timeline');
    await textShowing('Dry run: Terminate server');
  });

  test("a fleet's page names its members, says what it waits for, and links only to those that ran", async () => {
    const { nova } = rig.sandbox.openstack;
    const add = (name: string, zone: string, spec = {}) => nova.addServer({ name, zone, tags: ['page'], ...spec });
    add('app-1', 'zone-a');
    add('app-2 ](http://evil.invalid) <b>', 'zone-a', { fail: { stop: -1 } });
    add('app-3', 'zone-a', { locked: true });
    const slow = add('app-4', 'zone-b', { fail: { stop: 1 } });
    add('app-5', 'zone-b');
    const fleet = await rig.start('runFleet', {
      select: { cloud: 'sandbox', kind: 'server', tags: ['page'] },
      each: { workflow: 'setPower', input: { power: 'off', retry: { initialInterval: '10m', maximumAttempts: 2 } } },
      groupBy: 'zone',
      concurrency: 1,
      maxFailures: 1,
      maintenanceWindow: { ...windowBetween(Date.now() + 8 * HOUR, Date.now() + 11 * HOUR), timeZone: 'Asia/Tokyo' },
    });
    const backingOff = (name: string) => statusOf(fleet, ({ activity }) => activity?.match(`${name}.* backs off`));
    await backingOff('app-2');
    await rig.client.workflow.getHandle(`${fleet.workflowId}-1-setPower`).signal('retryNow');
    await backingOff(slow.name);

    await open(fleet.workflowId, 'user-metadata');
    const { text } = await markdownShowing('app-4 backs off');
    const links = await linksShowing('app-4 backs off');
    await keep('fleet-waiting');
    expect(text).toMatch(/app-4 backs off until \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC after: /);
    expect(text).toContain('zone-a: 1 of 3 succeeded, 1 failed, 1 skipped, 0 running, 0 waiting');
    expect(text).toContain('zone-b: 0 of 2 succeeded, 0 failed, 0 skipped, 1 running, 1 waiting');
    expect(text).toMatch(/The window is open until \w{3} \d{4}-\d\d-\d\d \d\d:\d\d in Asia\/Tokyo/);
    expect(text).not.toMatch(/#\d/);
    expect(links.map(({ name }) => name)).toEqual(['app-2 _(http://evil.invalid) <b>', 'app-4', 'app-4']);
    for (const { name, address } of links) {
      await page.goto(address);
      await textShowing(`server ${name.slice(0, 5)}`);
    }
    await fleet.cancel();
  });

  test("a provider's or a user's text stays text", async () => {
    const { ironic } = rig.sandbox.openstack;
    const node = ironic.addNode();
    ironic.setMaintenance(node.id, true, `provider ${HOSTILE}`);
    const input = { cloud: 'sandbox', hostId: node.id, reason: `user ${HOSTILE}`, requestedBy: HOSTILE };
    const refused = await rackhand.start('inspectHost', input);
    await expect(refused.result()).rejects.toMatchObject({ type: 'Protected' });
    await open(refused.workflowId, 'user-metadata');
    const details = await markdownShowing('Phase');
    await keep('hostile');
    expect(details.text).toMatch(/provider .*<b id="injected">bold<\/b> \[click\]/);
    expect(details.text).toMatch(/user .*<b id="injected">bold<\/b> \[click\]/);
    expect(details.markup).toBe(0);

    const serverId = '`x` <b id="injected"> [click](evil) www.evil.invalid';
    const named = await rackhand.start('terminateServer', { cloud: 'sandbox', serverId });
    await named.result().catch(() => undefined);
    await open(named.workflowId, 'user-metadata');
    expect(await markdownShowing(' on sandbox')).toEqual({ text: expect.stringContaining('<b id='), markup: 0 });
    await open(named.workflowId, 'timeline');
    await textShowing('Read server');
    expect(await page.locator('#injected, a[href*="//evil.invalid"]').count()).toBe(0);
  });
});
