/** @jest-environment ./test/support/one-pool.js */
import { eventually } from '../../support/eventually';
import { endOf, failureOf, quickRetry, statusOf, useRig } from '../../support/rig';
import { BMC_PASSWORD, type HostSite, hostSpec, IronicSite, longBackoff, MaasSite, MetalSite } from './sites';
import { mentioning, secretFiles, sending, type TeardownSite, uniqueMac, uniqueName, USER_DATA } from './sites';

// These tests are whole lifecycles, and run side by side.
jest.setTimeout(300_000);

const rig = useRig({ files: secretFiles });
const hostSites: [string, HostSite][] = [
  ['Ironic', new IronicSite(rig)],
  ['MAAS', new MaasSite(rig)],
];
const allSites: [string, TeardownSite][] = [...hostSites, ['Equinix Metal', new MetalSite(rig)]];
const attempts = (maximumAttempts: number) => ({ ...quickRetry, maximumAttempts });

test.concurrent('a teardown does not take a read that still shows the last tenant for a reassignment', async () => {
  const site = new IronicSite(rig);
  const hostId = site.addRunning();
  await site.run('deprovisionHost', { hostId, dryRun: true });
  site.reassign(hostId);
  const expectedTenancy = site.ironic.node(hostId).record.instance_uuid;
  rig.sandbox.faults.inject({ path: hostId, method: 'GET', times: 2 }, { kind: 'stale' });
  const { outcome } = await site.run('deprovisionHost', { hostId, expectedTenancy });
  expect([outcome, site.isVacant(hostId)]).toEqual(['deprovisioned', true]);
});

describe.each(allSites)('deprovisioning on %s', (_name, site) => {
  test.concurrent(
    'plans without writing, tears down the planned tenancy once, and then has nothing to do',
    async () => {
      const hostId = site.addRunning();
      const plan = await site.run('deprovisionHost', { hostId, dryRun: true });
      expect(plan).toMatchObject({ outcome: 'planned', downtime: true, dataLoss: true, tenancy: expect.any(String) });
      expect(await site.run('deprovisionHost', { hostId, expectedTenancy: 'none' })).toMatchObject({
        outcome: 'reassigned',
      });
      expect(site.writes(hostId)).toEqual([]);

      const result = await site.run('deprovisionHost', { hostId, expectedTenancy: plan.tenancy });
      expect([result.outcome, site.isVacant(hostId)]).toEqual(['deprovisioned', true]);
      expect((await site.run('deprovisionHost', { hostId })).outcome).toBe('already-deprovisioned');
      expect(site.writes(hostId)).toEqual([site.teardownVerb]);
    },
  );

  test.concurrent('takes a missing host for success, unless it must exist', async () => {
    const hostId = site.missingId;
    expect((await site.run('deprovisionHost', { hostId })).outcome).toBe('already-deprovisioned');
    expect((await site.fail('deprovisionHost', { hostId, mustExist: true })).type).toBe('NotFound');
  });

  test.concurrent('refuses a protected host, even with remove', async () => {
    const hostId = site.addRunning();
    site.protect(hostId);
    expect((await site.fail('deprovisionHost', { hostId, remove: true })).type).toBe('Protected');
    expect(rig.sandbox.journal.writes(hostId)).toEqual([]);
  });

  test.concurrent('removes the record, and sends no second teardown after a lost reply', async () => {
    const hostId = site.addRunning();
    const lost = rig.sandbox.faults.inject(sending(hostId, site.teardownVerb), { kind: 'drop', when: 'after' });
    const result = await site.run('deprovisionHost', { hostId, remove: true });
    expect(result).toMatchObject({ outcome: 'deprovisioned', removed: true });
    expect([lost.hits, site.count(hostId, site.teardownVerb), site.exists(hostId)]).toEqual([1, 1, false]);
  });

  test.concurrent('counts each failed teardown once, and a later run finishes the job', async () => {
    const hostId = site.addRunning();
    site.failTeardown(hostId, 3);
    const failure = await site.fail('deprovisionHost', { hostId, retry: attempts(2) });
    expect(failure).toMatchObject({ type: 'OperationFailed', details: { hostId, errorCount: 2 } });
    expect((await site.run('deprovisionHost', { hostId, retry: attempts(2) })).outcome).toBe('deprovisioned');
    expect([site.count(hostId, site.teardownVerb), site.isVacant(hostId)]).toEqual([4, true]);
  });
});

describe.each(hostSites)('hosts on %s', (name, site) => {
  test.concurrent('are selected by the tags and the zone that they were registered with', async () => {
    const [tag, zone] = [uniqueName(), uniqueName()];
    const tags = name === 'MAAS' ? [tag] : [tag, 'rack=2'];
    const host = hostSpec(site.addBmc().address, { tags });
    const { hostId } = await site.run('registerHost', host);
    expect((await site.run('registerHost', { ...host, zone })).outcome).toBe('updated');
    expect((await site.run('registerHost', { ...host, zone })).outcome).toBe('already-registered');
    const select = { cloud: site.cloud, kind: 'host', tags, zone };
    const plan = await rig.run('runFleet', {
      select,
      each: { workflow: 'setPower', input: { power: 'on' } },
      dryRun: true,
    });
    expect(plan.results).toMatchObject([{ id: hostId }]);
  });

  test.concurrent('go from unknown hardware through two images to removal', async () => {
    const host = hostSpec(site.addBmc().address);
    expect((await site.run('registerHost', { ...host, dryRun: true })).hostId).toBeUndefined();
    const { outcome, hostId } = await site.run('registerHost', host);
    expect([outcome, site.hardware(hostId).power]).toEqual(['registered', 'off']);
    expect(await site.run('registerHost', host)).toMatchObject({ outcome: 'already-registered', hostId });
    expect((await site.run('inspectHost', { hostId })).hardware.cpuCount).toBeGreaterThan(0);

    const first = await site.run('provisionHost', { hostId, ...site.image, userDataSecret: 'web' });
    expect(first).toMatchObject({ outcome: 'provisioned', hostId, addresses: expect.any(Array) });
    expect(site.hardware(hostId)).toMatchObject({ image: site.image.image, userData: USER_DATA, power: 'on' });
    const second = await site.run('provisionHost', { hostId, ...site.otherImage, reimage: true });
    expect(second.tenancy).not.toBe(first.tenancy);
    expect(site.hardware(hostId)).toMatchObject({ image: site.otherImage.image, userData: undefined });

    await site.run('deprovisionHost', { hostId, expectedTenancy: second.tenancy, remove: true });
    expect(site.exists(hostId)).toBe(false);
  });

  test.concurrent('that run something are not written to unasked, nor by a dry run', async () => {
    const hostId = site.addFree();
    const { tenancy } = await site.run('provisionHost', { hostId, ...site.image });
    const before = site.writes(hostId);
    const [same, other, unexpected, inspection, plan] = await Promise.all([
      site.run('provisionHost', { hostId, ...site.image, reimage: true }),
      site.fail('provisionHost', { hostId, ...site.otherImage }),
      site.fail('provisionHost', { hostId, ...site.otherImage, reimage: true, expectedTenancy: 'another' }),
      site.fail('inspectHost', { hostId }),
      site.run('provisionHost', { hostId, ...site.otherImage, reimage: true, dryRun: true }),
    ]);
    expect(same).toMatchObject({ outcome: 'already-provisioned', tenancy });
    expect([other.type, unexpected.type, inspection.type]).toEqual(['Conflict', 'Conflict', 'Conflict']);
    expect(plan).toMatchObject({ outcome: 'planned', tenancy, downtime: true, dataLoss: true });
    expect(site.writes(hostId)).toEqual(before);
  });

  test.concurrent('are adopted, and given a new BMC address, with power and disks untouched', async () => {
    const host = hostSpec(site.addBmc('on').address, { adopt: true });
    const { outcome, hostId } = await site.run('registerHost', host);
    expect([outcome, site.isRunning(hostId)]).toEqual(['adopted', true]);
    const moved = { ...host, bmc: { ...host.bmc, address: site.addBmc('on').address } };
    expect(await site.run('registerHost', moved)).toMatchObject({ outcome: 'updated', hostId });
    expect((await site.fail('registerHost', { ...moved, bootMac: uniqueMac() })).type).toBe('Conflict');
    expect(site.hardware(hostId)).toMatchObject({ power: 'on', erasures: 0 });
    expect(rig.sandbox.journal.states(hostId, 'power')).not.toContain('off');
  });

  test.concurrent('name the owner of a taken MAC, and the one never registered is deleted at once', async () => {
    const first = hostSpec(site.addBmc().address);
    const { hostId } = await site.run('registerHost', first);
    const before = site.writes(hostId);
    const second = hostSpec(site.addBmc().address, { bootMac: first.bootMac });
    const failure = await site.fail('registerHost', second);
    expect(failure).toMatchObject({ type: 'Conflict', message: expect.stringContaining(hostId) });
    const removal = await site.run('deprovisionHost', { hostId: second.name, remove: true });
    expect([removal.outcome, site.writes(hostId)]).toEqual(['already-deprovisioned', before]);
  });

  test.concurrent('with an unreachable BMC fail to register, and a corrected run keeps the record', async () => {
    const host = hostSpec(Object.assign(site.addBmc(), { reachable: false }).address);
    const { type, message, details } = await site.fail('registerHost', { ...host, retry: attempts(2) });
    expect([type, details.errorCount]).toEqual(['OperationFailed', 2]);
    expect(message).toMatch(/BMC|Unable to connect/);
    const corrected = await site.run('registerHost', { ...host, bmc: { ...host.bmc, address: site.addBmc().address } });
    expect(corrected).toMatchObject({ outcome: 'updated', hostId: details.hostId });
  });

  test.concurrent('try a wrong password once an attempt, and take the mended secret on retryNow', async () => {
    const [bmc, secret] = [site.addBmc(), uniqueName()];
    const store = (password: string) =>
      rig.writeFile(`secrets/bmc/${secret}`, `username: admin\npassword: ${password}`);
    store(`${BMC_PASSWORD}-mistyped`);
    const host = hostSpec(bmc.address);
    const input = { ...host, bmc: { ...host.bmc, credentialsSecret: secret }, retry: longBackoff };
    const handle = await site.start('registerHost', input);
    await statusOf(handle, ({ phase }) => phase === 'backing-off');
    store(BMC_PASSWORD);
    await handle.signal('retryNow');
    expect([(await handle.result()).outcome, bmc.failedLogins]).toEqual(['registered', 1]);
  });

  test.concurrent('count a failed inspection that repeats between two polls', async () => {
    const hostId = site.addFree();
    site.failWork(hostId, 'inspect', 4);
    expect((await site.fail('inspectHost', { hostId, retry: attempts(3) })).details.errorCount).toBe(3);
    // The failure that this run finds is not its own, so two attempts are enough.
    expect((await site.run('inspectHost', { hostId, retry: attempts(2) })).outcome).toBe('inspected');
  });

  test.concurrent('clear errorType when a retry is accepted, and errorCount only on success', async () => {
    const hostId = site.addFree();
    site.failWork(hostId, 'deploy', 1);
    const handle = await site.start('provisionHost', { hostId, ...site.image, retry: longBackoff });
    expect(await statusOf(handle, ({ phase }) => phase === 'backing-off')).toMatchObject({
      errorCount: 1,
      errorType: 'OperationFailed',
      errorMessage: expect.stringMatching(/Timeout reached|Installation failed/),
      nextRetryAt: expect.any(String),
    });
    const deploying = site.hold(hostId, 'deploy');
    await handle.signal('retryNow');
    await deploying.arrived;
    expect((await statusOf(handle, ({ errorType }) => errorType === undefined)).errorCount).toBe(1);
    deploying.release();
    await handle.result();
    expect(await statusOf(handle)).toMatchObject({ phase: 'done', errorCount: 0 });
  });

  test.concurrent('that never deploy stop at the limit, stay taken, and accept a corrected image', async () => {
    const hostId = site.addFree();
    site.failWork(hostId, 'deploy', 3);
    const failure = await site.fail('provisionHost', { hostId, ...site.image, retry: attempts(3) });
    expect(failure).toMatchObject({ type: 'OperationFailed', details: { hostId, errorCount: 3 } });
    expect([site.count(hostId, site.deployVerb), site.isVacant(hostId)]).toEqual([3, false]);
    expect((await site.run('provisionHost', { hostId, ...site.otherImage })).outcome).toBe('provisioned');
    expect(site.hardware(hostId).image).toBe(site.otherImage.image);
  });

  test.concurrent.each(['backoff', 'wait'])('let a teardown supersede a deployment in its %s', async (moment) => {
    const hostId = site.addFree();
    if (moment === 'backoff') site.failWork(hostId, 'deploy', 1);
    else site.hold(hostId, 'deploy');
    const handle = await site.start('provisionHost', { hostId, ...site.image, retry: longBackoff });
    await statusOf(handle, ({ phase, providerState }) =>
      moment === 'backoff' ? phase === 'backing-off' : /call-back|Deploying/.test(providerState ?? ''),
    );
    expect((await site.run('deprovisionHost', { hostId })).outcome).toBe('deprovisioned');
    expect([(await failureOf(handle)).type, site.isVacant(hostId)]).toEqual(['Superseded', true]);
  });

  test.concurrent('keep deploying for a tenant who came after the teardown that waits', async () => {
    const hostId = site.addRunning();
    const [tearingDown, deploying] = [site.hold(hostId, 'teardown'), site.hold(hostId, 'deploy')];
    const reimaging = await site.start('provisionHost', { hostId, ...site.otherImage, reimage: true });
    await tearingDown.arrived;
    const teardown = await site.start('deprovisionHost', { hostId });
    await statusOf(teardown, ({ waitingFor }) => waitingFor);
    tearingDown.release();
    await statusOf(reimaging, ({ providerState }) => /call-back|Deploying/.test(providerState ?? ''));
    deploying.release();
    expect([(await reimaging.result()).outcome, (await teardown.result()).outcome]).toEqual([
      'provisioned',
      'reassigned',
    ]);
  });

  test.concurrent('are given back by a cancelled deployment', async () => {
    const hostId = site.addFree();
    const deploying = site.hold(hostId, 'deploy');
    const handle = await site.start('provisionHost', { hostId, ...site.image });
    await deploying.arrived;
    await handle.cancel();
    expect([await endOf(handle), site.isVacant(hostId)]).toEqual(['CANCELLED', true]);
  });

  test.concurrent('are taken up in mid-deployment by the next run, with no second deploy', async () => {
    const hostId = site.addFree();
    const deploying = site.hold(hostId, 'deploy');
    const first = await site.start('provisionHost', { hostId, ...site.image });
    await statusOf(first, ({ providerState }) => /call-back|Deploying/.test(providerState ?? ''));
    await first.terminate();
    const second = await site.start('provisionHost', { hostId, ...site.image });
    await statusOf(second, ({ activity }) => /^Waiting for (host|machine)/.test(activity ?? ''));
    deploying.release();
    expect([(await second.result()).outcome, site.count(hostId, site.deployVerb)]).toEqual(['provisioned', 1]);
  });

  test.concurrent.each(['BMC password', 'user data'])('keep the %s out of an error that echoes it', async (secret) => {
    const [hostId, host] = [site.addFree(), hostSpec(site.addBmc().address)];
    const request = secret === 'user data' ? sending(hostId, site.deployVerb) : mentioning(host.name);
    const echo = rig.sandbox.faults.inject({ ...request, times: -1 }, { kind: 'echo-credentials', status: 502 });
    const handle = await (secret === 'user data'
      ? site.start('provisionHost', { hostId, ...site.image, userDataSecret: 'web' })
      : site.start('registerHost', host));
    const { lastCallError, errorCount } = await statusOf(handle, (status) => status.lastCallError);
    expect([lastCallError, errorCount]).toEqual([expect.stringContaining('[redacted]'), 0]);
    echo.remove();
    await handle.result();
  });

  test.concurrent('are abandoned after three retries of a teardown with remove', async () => {
    const hostId = site.addRunning();
    site.failTeardown(hostId, -1);
    const result = await site.run('deprovisionHost', { hostId, remove: true });
    expect(result).toMatchObject({ outcome: 'abandoned', removed: true, warning: expect.stringMatching(/unwiped/) });
    expect([site.count(hostId, site.teardownVerb), site.exists(hostId)]).toEqual([4, false]);
  });

  test.concurrent('are kept if abandonOnFailure is off', async () => {
    const hostId = site.addRunning();
    site.failTeardown(hostId, -1);
    const input = { hostId, remove: true, abandonOnFailure: false, retry: attempts(1) };
    expect([(await site.fail('deprovisionHost', input)).type, site.exists(hostId)]).toEqual(['OperationFailed', true]);
  });

  test.concurrent.each(['arrives', 'is lost'])("spare the next tenant when the teardown's reply %s", async (reply) => {
    const hostId = site.addRunning();
    site.addRival(hostId);
    if (reply === 'is lost')
      rig.sandbox.faults.inject(sending(hostId, site.teardownVerb), { kind: 'drop', when: 'after' });
    const result = await site.run('deprovisionHost', { hostId, remove: true });
    expect(result).toMatchObject({ outcome: 'deprovisioned', removed: false });
    await eventually(() => site.isRunning(hostId));
    expect(site.writes(hostId)).toEqual([site.teardownVerb]);
  });

  test.concurrent('that change hands while a teardown queues are left alone', async () => {
    const hostId = site.addRunning();
    const ahead = rig.sandbox.faults.hold({ path: hostId, write: true }, 'after');
    const holder = await site.start('setPower', { hostId, power: 'off' });
    await ahead.arrived;
    const teardown = await site.start('deprovisionHost', { hostId });
    await statusOf(teardown, ({ phase }) => phase === 'queued');
    site.reassign(hostId);
    await holder.cancel();
    ahead.release();
    expect([(await teardown.result()).outcome, site.count(hostId, site.teardownVerb)]).toEqual(['reassigned', 0]);
  });

  test.concurrent('are erased on request', async () => {
    const hostId = site.addRunning();
    await site.run('deprovisionHost', { hostId, erase: true });
    expect([site.isVacant(hostId), site.hardware(hostId).erasures > 0]).toEqual([true, true]);
  });

  test.concurrent('are removed in mid-inspection', async () => {
    const hostId = site.addFree();
    const inspecting = site.hold(hostId, 'inspect');
    const inspection = await site.start('inspectHost', { hostId });
    await inspecting.arrived;
    expect((await site.run('deprovisionHost', { hostId, remove: true })).removed).toBe(true);
    expect([(await failureOf(inspection)).type, site.exists(hostId)]).toEqual(['Superseded', false]);
  });

  test.concurrent('have their power set, and cycled once by a reboot', async () => {
    const hostId = site.addRunning();
    const outcomes = [];
    for (const power of ['on', 'reboot', 'off']) outcomes.push((await site.run('setPower', { hostId, power })).outcome);
    expect(outcomes).toEqual(['unchanged', 'changed', 'changed']);
    expect(rig.sandbox.journal.states(hostId, 'power').slice(-3)).toEqual(['off', 'on', 'off']);
  });
});

describe('afterwards', () => {
  test.each(allSites)('no history or log of %s holds a secret', async (_name, site) => {
    expect(await site.leaks()).toEqual([]);
  });
});
