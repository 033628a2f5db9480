import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../../support/eventually';
import { forceContinueAsNew } from '../../support/fleet';
import { replayErrors } from '../../support/replay';
import { endOf, failureOf, quickRetry, statusOf, useRig, withRig } from '../../support/rig';
import { BMC_PASSWORD, hostSpec, IronicSite, longBackoff, secretFiles, sending, uniqueName, USER_DATA } from './sites';

// These tests are whole lifecycles, and run side by side.
jest.setTimeout(300_000);

const rig = useRig({ files: secretFiles });
const site = new IronicSite(rig);

const FORBIDDEN = {
  kind: 'status',
  status: 403,
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ error_message: JSON.stringify({ faultcode: 'Client', faultstring: 'Disallowed by policy' }) }),
} as const;
const until = (condition: () => boolean) => rig.sandbox.journal.until(condition);
const inPhase = (handle: WorkflowHandle, wanted: string) => statusOf(handle, ({ phase }) => phase === wanted);
const setDesired = (handle: WorkflowHandle, change: object) => handle.executeUpdate('setDesired', { args: [change] });
const refusalOf = (handle: WorkflowHandle, change: object) =>
  setDesired(handle, change).then(
    () => 'accepted',
    (error) => error.cause.type,
  );

/** Manages a new host, and waits until it needs nothing. With `adopt` it is found running. */
async function managed({ adopt = true, ...input }: { adopt?: boolean; retry?: object } = {}, on = site) {
  const bmc = on.addBmc(adopt ? 'on' : 'off');
  const secret = uniqueName();
  const storePassword = (password: string) =>
    on.rig.writeFile(`secrets/bmc/${secret}`, JSON.stringify({ username: 'admin', password }));
  storePassword(BMC_PASSWORD);
  const host = hostSpec(bmc.address, { adopt });
  host.bmc.credentialsSecret = secret;
  const desired = { power: 'on', ...(!adopt && { ...on.image, userDataSecret: 'web' }) };
  const handle = await on.start('manageHost', { host, desired, ...input });
  await on.rig.sandbox.journal.until(() => on.exists(host.name) && on.isRunning(host.name));
  await inPhase(handle, 'steady');
  const node = on.ironic.node(host.name);
  return { handle, host, bmc, node, hostId: node.id, storePassword };
}

describe('manageHost', () => {
  test.concurrent('registers, inspects and provisions, and replaces the image only with reimage', async () => {
    const { handle, node, hostId } = await managed({ adopt: false });
    expect(node.machine).toMatchObject({ image: site.image.image, userData: USER_DATA, power: 'on' });
    expect(site.count(hostId, 'inspect')).toBe(1);

    const changes = [site.otherImage, { power: 'dim' }, { pwoer: 'on' }, { userDataSecret: 'absent' }];
    const refusals = await Promise.all(changes.map((change) => refusalOf(handle, change)));
    expect(refusals).toEqual(['Conflict', 'InvalidInput', 'InvalidInput', 'InvalidInput']);

    await setDesired(handle, { ...site.otherImage, reimage: true, power: 'off' });
    await until(() => node.machine.image === site.otherImage.image && node.machine.power === 'off');
    await inPhase(handle, 'steady');
    expect([node.machine.deploys, site.count(hostId, 'deleted')]).toEqual([2, 1]);
    await handle.cancel();
  });

  // It needs a worker to itself: the watches of several hosts share one listing, which names none of them.
  test.concurrent('adds no history and holds no lock while idle, and leaves the host alone if cancelled', () =>
    withRig({ files: secretFiles }, async (own) => {
      const alone = new IronicSite(own);
      const { journal } = own.sandbox;
      const { handle, hostId } = await managed({}, alone);
      const polls = () => journal.requests({ resource: hostId, write: false }).length;
      const afterPolls = async (count: number) => {
        const goal = polls() + count;
        await journal.until(() => polls() >= goal);
        return (await handle.describe()).historyLength;
      };
      await eventually(async () => (await own.lock(hostId).describe()).status.name === 'COMPLETED');
      expect(await afterPolls(1)).toBe(await afterPolls(3));

      const before = alone.writes(hostId);
      await handle.cancel();
      expect([await endOf(handle), alone.writes(hostId), alone.isRunning(hostId)]).toEqual(['CANCELLED', before, true]);
    }),
  );

  test.concurrent('refuses a second manager for as long as the first runs', async () => {
    const { handle, host } = await managed();
    const input = { host, desired: { power: 'on' } };
    const failure = await site.fail('manageHost', input);
    expect(failure).toMatchObject({ type: 'Conflict', message: expect.stringContaining(handle.workflowId) });
    await handle.terminate();
    const successor = await site.start('manageHost', input);
    await inPhase(successor, 'steady');
    await successor.cancel();
  });

  test.concurrent("undoes a setPower from outside, but writes nothing during an operator's maintenance", async () => {
    const { handle, node, hostId } = await managed();
    await site.run('setPower', { hostId, power: 'off' });
    await until(() => site.count(hostId, 'power on') === 1 && node.machine.power === 'on');
    await inPhase(handle, 'steady');

    site.ironic.setMaintenance(hostId, true);
    site.ironic.driftPower(hostId, 'off');
    await inPhase(handle, 'maintenance');
    expect(site.count(hostId, 'power on')).toBe(1);
    site.ironic.setMaintenance(hostId, false);
    await until(() => node.machine.power === 'on');
    await handle.cancel();
  });

  test.concurrent('retries power past maximumAttempts, and clears the count when it changes', async () => {
    const { handle, node, hostId } = await managed({ retry: { ...quickRetry, maximumAttempts: 1 } });
    node.behaviour.fail('power', 2);
    site.ironic.driftPower(hostId, 'off');
    await until(() => node.machine.power === 'on');
    expect([(await inPhase(handle, 'steady')).errorCount, site.count(hostId, 'power on')]).toEqual([0, 3]);
    await handle.cancel();
  });

  test.concurrent('ends a backoff when the credentials change, and re-registration keeps the count', async () => {
    const { handle, node, bmc, hostId, storePassword } = await managed({ retry: longBackoff });
    Object.assign(bmc, { password: `${BMC_PASSWORD}-rotated` });
    site.ironic.driftPower(hostId, 'off');
    expect(await inPhase(handle, 'backing-off')).toMatchObject({
      errorCount: 1,
      errorMessage: expect.stringContaining('401'),
    });

    const powering = node.behaviour.hold('power');
    storePassword(`${BMC_PASSWORD}-rotated`);
    await powering.arrived;
    expect((await statusOf(handle)).errorCount).toBe(1);
    powering.release();
    expect([(await inPhase(handle, 'steady')).errorCount, node.machine.power, bmc.failedLogins]).toEqual([0, 'on', 1]);
    await handle.cancel();
  });

  test.concurrent('re-creates a lost node with its port, and adopts it without cleaning or deploying', async () => {
    const { handle, host, node, hostId } = await managed({ adopt: false });
    const [machine, tenancy] = [{ ...node.machine }, node.record.instance_uuid];
    site.ironic.loseNode(hostId);
    await until(() => site.exists(hostId) && site.isRunning(hostId));
    await inPhase(handle, 'steady');
    const found = site.ironic.node(hostId);
    expect([found.machine, found.record.instance_uuid]).toEqual([machine, tenancy]);
    expect([...found.ports].map(({ address }) => address)).toEqual([host.bootMac]);
    await handle.cancel();
  });

  test.concurrent('rests after maximumAttempts failed deploys, until retryNow or setDesired', async () => {
    const { id: hostId, record, behaviour } = site.ironic.addNode({ fail: { deploy: -1 } });
    const host = hostSpec(String(record.driver_info.redfish_address), { name: record.name, bootMac: undefined });
    const retry = { ...quickRetry, maximumAttempts: 2 };
    const handle = await site.start('manageHost', { host, desired: { ...site.image, power: 'on' }, retry });
    const restingAfter = async (count: number) => {
      await until(() => site.count(hostId, 'active') === count);
      await statusOf(handle, ({ phase, errorCount }) => phase === 'resting' && errorCount === count);
    };
    await restingAfter(2);
    await handle.signal('retryNow');
    await restingAfter(4);
    expect(site.count(hostId, 'active')).toBe(4);

    behaviour.fail('deploy', 0);
    await setDesired(handle, site.otherImage);
    await until(() => site.isRunning(hostId));
    expect((await inPhase(handle, 'steady')).errorCount).toBe(0);
    expect(site.hardware(hostId).image).toBe(site.otherImage.image);
    await handle.cancel();
  });

  test.concurrent("deploys over a tenant's data only once setDesired says reimage", async () => {
    const { id: hostId, record } = site.ironic.addNode({ state: 'rescue' });
    const host = hostSpec(String(record.driver_info.redfish_address), { name: record.name, bootMac: undefined });
    const input = { host, desired: { ...site.image, power: 'on' }, retry: { maximumAttempts: 1 } };
    const handle = await site.start('manageHost', input);
    expect([(await inPhase(handle, 'resting')).errorType, site.stateOf(hostId)]).toEqual(['Conflict', 'rescue']);
    await setDesired(handle, { reimage: true });
    await until(() => site.isRunning(hostId));
    await inPhase(handle, 'steady');
    expect(site.hardware(hostId).image).toBe(site.image.image);
    await handle.cancel();
  });

  test.concurrent.each([false, true])('gives way to a deprovisionHost in mid-backoff (remove: %s)', async (remove) => {
    const { handle, node, hostId } = await managed({ retry: longBackoff });
    node.behaviour.fail('power', 1);
    site.ironic.driftPower(hostId, 'off');
    await inPhase(handle, 'backing-off');
    expect((await site.run('deprovisionHost', { hostId, remove })).outcome).toBe('deprovisioned');
    expect(await handle.result()).toMatchObject({ outcome: 'released', hostId });
    expect([site.exists(hostId), node.machine.power]).toEqual([!remove, 'off']);
  });

  test.concurrent('replays a backoff even if the clock then says that it was already over', async () => {
    const { handle, node } = await managed({ retry: longBackoff });
    node.behaviour.fail('power', 1);
    await setDesired(handle, { power: 'off' });
    const { nextRetryAt } = await inPhase(handle, 'backing-off');
    const history = await handle.fetchHistory();
    const events = history.events!;
    const timer = events.findLastIndex((event) => event.timerStartedEventAttributes);
    const task = events.slice(0, timer).findLast((event) => event.workflowTaskStartedEventAttributes)!;
    task.eventTime!.seconds = task.eventTime!.seconds!.add(
      Math.ceil((Date.parse(nextRetryAt!) - Date.now()) / 1000) + 60,
    );

    expect(await replayErrors([{ workflowId: handle.workflowId, history }])).toEqual([]);
    await handle.cancel();
  });

  test.concurrent('continues as new with its count, its backoff, its desired state and its marker', async () => {
    const { handle, host, node, hostId } = await managed({ retry: longBackoff });
    const { runId } = await handle.describe();
    node.behaviour.fail('power', 1);
    await setDesired(handle, { power: 'off' });
    const { nextRetryAt } = await inPhase(handle, 'backing-off');
    while ((await handle.describe()).historyLength <= 1000) {
      await Promise.all(Array.from({ length: 50 }, () => handle.signal('padding')));
    }
    site.ironic.setMaintenance(hostId, true);
    await eventually(async () => (await handle.describe()).runId !== runId);
    site.ironic.setMaintenance(hostId, false);
    expect(await inPhase(handle, 'backing-off')).toMatchObject({ errorCount: 1, nextRetryAt });

    expect((await site.fail('manageHost', { host, desired: { power: 'on' } })).type).toBe('Conflict');
    await handle.signal('retryNow');
    await until(() => node.machine.power === 'off');
    await site.run('deprovisionHost', { hostId });
    expect((await handle.result()).outcome).toBe('released');
  });

  test.concurrent('takes a URL that is signed anew for the same image, and a new checksum for another', async () => {
    const signed = (signature: string) => ({ ...site.image, image: `${site.image.image}?signature=${signature}` });
    const host = hostSpec(site.addBmc().address);
    const handle = await site.start('manageHost', { host, desired: { ...signed('a'), power: 'on' } });
    await until(() => site.exists(host.name) && site.isRunning(host.name));
    expect((await inPhase(handle, 'steady')).errorType).toBeUndefined();
    const { machine } = site.ironic.node(host.name);

    await setDesired(handle, { ...signed('b'), reimage: true, power: 'off' });
    await until(() => machine.power === 'off');
    await inPhase(handle, 'steady');
    expect(machine.deploys).toBe(1);

    await setDesired(handle, { imageChecksum: site.otherImage.imageChecksum });
    await setDesired(handle, { reimage: true });
    await until(() => machine.deploys === 2);
    await handle.cancel();
  });

  test.concurrent('keeps the host whose new image is withdrawn before the teardown', async () => {
    const { handle, node, hostId } = await managed({ adopt: false });
    site.ironic.setMaintenance(hostId, true);
    await inPhase(handle, 'maintenance');
    await setDesired(handle, { ...site.otherImage, reimage: true });
    await setDesired(handle, site.image);
    site.ironic.setMaintenance(hostId, false);
    await inPhase(handle, 'steady');
    expect([node.machine.deploys, site.count(hostId, 'deleted')]).toEqual([1, 0]);
    await handle.cancel();
  });

  test.concurrent('lets a new image be withdrawn after a refused teardown, but not once one is under way', async () => {
    const { handle, node, hostId } = await managed({ adopt: false, retry: longBackoff });
    rig.sandbox.faults.inject(sending(hostId, 'deleted'), FORBIDDEN);
    await setDesired(handle, { ...site.otherImage, reimage: true });
    await statusOf(handle, ({ activity }) => /^Backing off/.test(activity ?? ''));
    await setDesired(handle, site.image);
    await inPhase(handle, 'steady');
    expect(site.count(hostId, 'deleted')).toBe(0);

    const tearingDown = site.hold(hostId, 'teardown');
    await setDesired(handle, { ...site.otherImage, reimage: true });
    await tearingDown.arrived;
    expect(await refusalOf(handle, site.image)).toBe('Conflict');
    tearingDown.release();
    await until(() => node.machine.image === site.otherImage.image);
    await handle.cancel();
  });

  test.concurrent('wipes nothing for an image that the host would then refuse', async () => {
    const { handle, hostId } = await managed({ retry: longBackoff });
    site.ironic.update(hostId, { retired: true });
    const before = site.writes(hostId);
    await setDesired(handle, { ...site.otherImage, reimage: true });
    const status = await inPhase(handle, 'backing-off');
    expect(status).toMatchObject({ errorType: 'Conflict', errorMessage: expect.stringContaining('retired') });
    expect([site.writes(hostId), site.isRunning(hostId)]).toEqual([before, true]);
    await handle.cancel();
  });

  test.concurrent('checks a reimage again if it changes between the check and the teardown', async () => {
    const { handle, hostId } = await managed({ retry: longBackoff });
    const check = rig.sandbox.faults.hold({ path: `${hostId}/validate` });
    await setDesired(handle, { ...site.otherImage, reimage: true });
    await check.arrived;
    const userDataSecret = uniqueName();
    const secret = `secrets/user-data/${userDataSecret}`;
    rig.writeFile(secret, USER_DATA);
    await setDesired(handle, { userDataSecret });
    rmSync(join(rig.folder, secret));
    check.release();
    expect((await inPhase(handle, 'backing-off')).errorMessage).toContain(userDataSecret);
    expect([site.count(hostId, 'deleted'), site.isRunning(hostId)]).toEqual([0, true]);
    await handle.cancel();
  });

  test.concurrent('goes on after malformed messages', async () => {
    const { handle, node } = await managed();
    const junk = [[], [null], ['text'], [[1]], [{ power: { on: true } }, 2]];
    for (const args of junk) {
      for (const name of ['lockNotice', 'retryNow', 'setDesired', 'unknown']) await handle.signal(name, ...args);
      await expect(handle.executeUpdate('setDesired', { args })).rejects.toMatchObject({
        cause: { type: 'InvalidInput' },
      });
    }
    await setDesired(handle, { power: 'off' });
    await until(() => node.machine.power === 'off');
    await handle.cancel();
  });

  test.concurrent("continues as new while it waits for a marker's ID", async () => {
    const { id: hostId, record } = site.ironic.addNode({ state: 'active' });
    const options = { workflowId: `rackhand-manager:${hostId}`, taskQueue: rig.taskQueue };
    const leftover = await rig.client.workflow.start('hostManagerMarker', options);
    const host = hostSpec(String(record.driver_info.redfish_address), { name: record.name, bootMac: undefined });
    const handle = await site.start('manageHost', { host, desired: { power: 'on' } });
    await eventually(async () =>
      (await handle.fetchHistory()).events?.some((event) => event.startChildWorkflowExecutionFailedEventAttributes),
    );
    await forceContinueAsNew(rig, handle);
    await leftover.terminate();
    expect((await inPhase(handle, 'steady')).errorCount).toBe(0);
    await handle.cancel();
  });

  test.concurrent('goes on verifying changed credentials that do not work', async () => {
    const { handle, bmc, storePassword } = await managed({ retry: longBackoff });
    storePassword(`${BMC_PASSWORD}-early`);
    await statusOf(handle, ({ phase, errorCount }) => phase === 'backing-off' && errorCount === 1);
    await handle.signal('retryNow');
    await statusOf(handle, ({ phase, errorCount }) => phase === 'backing-off' && errorCount === 2);
    Object.assign(bmc, { password: `${BMC_PASSWORD}-early` });
    await handle.signal('retryNow');
    expect((await inPhase(handle, 'steady')).errorType).toBeUndefined();
    await handle.cancel();
  });

  test.concurrent('adopts a lost node whose tenant was in rescue, and does not deploy over it', async () => {
    const { id: hostId, record, machine } = site.ironic.addNode({ state: 'rescue' });
    const host = hostSpec(String(record.driver_info.redfish_address), { name: record.name, bootMac: undefined });
    const handle = await site.start('manageHost', {
      host,
      desired: { ...site.image, power: 'on' },
      retry: longBackoff,
    });
    await inPhase(handle, 'backing-off');
    const before = [machine.cleans, machine.deploys];
    site.ironic.loseNode(hostId);
    await handle.signal('retryNow');
    await inPhase(handle, 'steady');
    const { cleans, deploys } = site.ironic.node(hostId).machine;
    expect([cleans, deploys, site.count(hostId, 'adopt')]).toEqual([...before, 1]);
    await handle.cancel();
  });

  test.concurrent('ends at a deprovisionHost that comes while the node is lost', async () => {
    const { handle, node, hostId } = await managed({ retry: longBackoff });
    node.behaviour.fail('power', 1);
    site.ironic.driftPower(hostId, 'off');
    await inPhase(handle, 'backing-off');
    site.ironic.loseNode(hostId);
    expect((await site.run('deprovisionHost', { hostId })).outcome).toBe('already-deprovisioned');
    expect([(await handle.result()).outcome, site.exists(hostId)]).toEqual(['released', false]);
  });

  test.concurrent('is Unsupported on MAAS', async () => {
    const input = { cloud: 'maas', host: hostSpec('10.0.0.1'), desired: { power: 'on' } };
    expect((await failureOf(await site.start('manageHost', input))).type).toBe('Unsupported');
  });
});

describe('afterwards', () => {
  test('no history or log holds a secret', async () => {
    expect(await site.leaks()).toEqual([]);
  });
});
