import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../support/eventually';
import { novaFault, novaOf, shortTimeout } from '../support/nova-rig';
import { endOf, failureOf, historyText, statusOf, useRig } from '../support/rig';

const rig = useRig();
const { addServer, writesTo } = novaOf(rig);
const start = (input: object) => rig.start('terminateServer', input);
const patient = { initialInterval: '1h' };

describe('bad input', () => {
  const serverId = randomUUID();
  const valid = { cloud: 'sandbox', serverId };
  const manyKeys = Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`key${index}`, 1]));

  test.concurrent.each<[string, string, unknown[], string]>([
    ['no argument', 'terminateServer', [], 'one JSON object'],
    ['text for an object', 'attachVolume', [serverId], 'one JSON object'],
    ['two arguments', 'terminateServer', [valid, { dryRun: true }], 'one JSON object'],
    ['a wrong type', 'terminateServer', [{ ...valid, force: 'yes' }], 'force'],
    ['a mistyped key', 'terminateServer', [{ ...valid, dry_run: true }], '"dry_run".*dryRun'],
    ['thousands of unknown keys', 'terminateServer', [{ ...valid, ...manyKeys }], 'unknown field'],
    ['an unknown cloud', 'terminateServer', [{ ...valid, cloud: 'nowhere' }], 'nowhere.*sandbox'],
    ['a missing field', 'detachVolume', [valid], 'volumeId'],
    ['an unknown power', 'setPower', [{ ...valid, power: 'cycle' }], 'power.*reboot'],
    ['an oversized ID', 'attachVolume', [{ ...valid, volumeId: 'x'.repeat(100_000) }], 'volumeId.*255'],
    ['an ID that leaves its path', 'detachVolume', [{ ...valid, volumeId: '..' }], 'volumeId'],
    ['an ID that Nova would route elsewhere', 'terminateServer', [{ ...valid, serverId: `${serverId}/tags` }], 'UUID'],
    ["an ID that is Cinder's listing", 'attachVolume', [{ ...valid, volumeId: 'detail' }], 'volumeId.*UUID'],
    ['an ID outside ASCII', 'terminateServer', [{ ...valid, deleteVolumes: ['café'] }], 'deleteVolumes.*UUID'],
    ['an ID with a line break', 'attachVolume', [{ ...valid, volumeId: 'a\nb' }], 'control characters'],
    ['too many volumes', 'terminateServer', [{ ...valid, deleteVolumes: Array(257).fill('v') }], 'deleteVolumes.*256'],
    ['a negative timeout', 'terminateServer', [{ ...valid, timeout: -1 }], 'timeout'],
    ['an unreadable timeout', 'terminateServer', [{ ...valid, timeout: 'soon' }], 'timeout.*"90s"'],
    ['a timeout over 30 days', 'terminateServer', [{ ...valid, timeout: '31 days' }], 'timeout.*30 days'],
  ])('%s is InvalidInput, before any call', async (_, workflow, args, named) => {
    const failure = await rig.fail(workflow, ...args);
    expect(failure).toMatchObject({ type: 'InvalidInput', nonRetryable: true, message: expect.stringMatching(named) });
    expect(failure.message.length).toBeLessThan(1000);
    expect(rig.sandbox.journal.requests({ path: serverId })).toEqual([]);
  });

  test.concurrent('spaces, the case of a UUID and nulls change nothing', async () => {
    const { server, serverId, input } = addServer();
    const pasted = { ...input, serverId: `  ${serverId.toUpperCase()}\n`, timeout: null, force: null };
    expect(await rig.run('terminateServer', pasted)).toMatchObject({ outcome: 'deleted', serverId });
    expect(server.gone).toBe(true);
  });
});

describe('an operation', () => {
  test.concurrent('says at its deadline what it awaited, last saw and left behind', async () => {
    const { server, serverId, volumeIds, input } = addServer({ volumes: [{}] });
    server.behaviour.hold('destroy');
    const failure = await rig.fail('terminateServer', {
      ...input,
      deleteVolumes: true,
      timeout: await shortTimeout(rig),
    });
    expect(failure.details.leftBehind).toEqual([expect.stringContaining(volumeIds[0]!)]);
    expect(failure).toMatchObject({ type: 'TimedOut', details: { serverId, providerState: 'ACTIVE/deleting' } });
    expect(failure.message).toMatch(
      /timed out after .+ while waiting for Nova to delete .*last seen: ACTIVE\/deleting/,
    );
  });

  test.concurrent("takes a proxy's 404 for a failed call, and names it at the deadline", async () => {
    const { server, serverId, input } = addServer();
    rig.sandbox.faults.inject({ path: serverId, times: -1 }, { kind: 'html', status: 404 });
    const failure = await rig.fail('terminateServer', { ...input, timeout: await shortTimeout(rig) });
    expect(failure).toMatchObject({ type: 'TimedOut', message: expect.stringMatching(/last call error: .*404/) });
    expect([failure.details.errorCount, server.gone]).toEqual([0, false]);
  });

  test.concurrent('backs off for longer each time, and then fails with all that is known', async () => {
    const { serverId, input } = addServer({ fail: { destroy: -1 } });
    const handle = await start({
      ...input,
      retry: { initialInterval: 100, backoffCoefficient: 3, maximumInterval: 600, maximumAttempts: 4 },
    });
    expect(await failureOf(handle)).toMatchObject({
      type: 'OperationFailed',
      nonRetryable: true,
      message: expect.stringMatching(
        `^Could not terminate server ${serverId}: The hypervisor failed to destroy the instance .4 failed attempts.; the deletion .* was sent and failed`,
      ),
      details: {
        cloud: 'sandbox',
        serverId,
        providerState: 'ERROR',
        errorCount: 4,
        requestId: expect.stringMatching(/^req-/),
      },
    });
    const jitters = (await backoffsOf(handle)).map((ms, index) => ms / [100, 300, 600][index]!);
    expect(jitters.map((jitter) => jitter >= 1 && jitter <= 1.51)).toEqual([true, true, true]);
    expect(writesTo(serverId)).toHaveLength(4);
    expect(await statusOf(handle)).toMatchObject({ phase: 'failed', errorType: 'OperationFailed', errorCount: 4 });
  });

  test.concurrent('shows a backoff, ends it on retryNow, and forgets the failure only on success', async () => {
    const { server, input } = addServer({ fail: { destroy: 1 } });
    const handle = await start({ ...input, retry: patient, timeout: '3h' });
    const resting = await statusOf(handle, ({ phase }) => phase === 'backing-off');
    expect(resting).toMatchObject({
      providerState: 'ERROR',
      providerMessage: expect.stringContaining('hypervisor'),
      errorCount: 1,
      errorType: 'OperationFailed',
      errorMessage: expect.stringContaining('hypervisor'),
    });
    expect(Date.parse(resting.nextRetryAt!)).toBeGreaterThan(Date.now() + 30_000);

    const second = server.behaviour.hold('destroy');
    await handle.signal('retryNow');
    const retrying = await statusOf(handle, ({ providerState }) => providerState === 'ERROR/deleting');
    expect([retrying.errorCount, retrying.errorType, retrying.nextRetryAt]).toEqual([1, undefined, undefined]);
    second.release();
    await handle.result();
    expect(await statusOf(handle)).toMatchObject({ phase: 'done', errorCount: 0 });
  });

  test.concurrent('shows failing calls, with no echoed credential, until they work again', async () => {
    const { serverId, input } = addServer();
    const echo = rig.sandbox.faults.inject({ write: true, path: serverId, times: -1 }, { kind: 'echo-credentials' });
    const handle = await start(input);
    const failing = await statusOf(handle, ({ lastCallError }) => lastCallError);
    expect(failing).toMatchObject({ errorCount: 0, lastCallError: expect.stringContaining('[redacted]') });
    echo.remove();
    await handle.result();
    expect((await statusOf(handle)).lastCallError).toBeUndefined();
    await expectNoSecrets(handle);
  });

  test.concurrent.each([
    ['Keystone', 'sandbox-other', () => ({ service: 'keystone', where: isLoginOf('other') }), 401],
    ['Nova', 'sandbox', (serverId: string) => ({ write: true, path: serverId }), 403],
  ])('is Unauthorized when %s refuses, with no echoed credential', async (_, cloud, requests, status) => {
    const { serverId, input } = addServer();
    rig.sandbox.faults.inject({ ...requests(serverId), times: -1 }, { kind: 'echo-credentials', status });
    const handle = await start({ ...input, cloud });
    expect(await failureOf(handle)).toMatchObject({
      type: 'Unauthorized',
      message: expect.stringContaining('[redacted]'),
    });
    await expectNoSecrets(handle);
  });

  test.concurrent('honours Retry-After', async () => {
    const { serverId, input } = addServer();
    const busy = { ...novaFault(503, 'Try later'), headers: { 'retry-after': '3' } };
    rig.sandbox.faults.inject({ write: true, path: serverId }, busy);
    await rig.run('terminateServer', input);
    const [refused, accepted] = writesTo(serverId);
    expect(accepted!.receivedAt - refused!.receivedAt).toBeGreaterThanOrEqual(3000);
  });

  test.concurrent('renews a token that expires in mid-wait', async () => {
    const { keystone } = rig.sandbox.openstack;
    const { server, serverId, input } = addServer({ projectId: keystone.projects.admin.id });
    const hypervisor = server.behaviour.hold('destroy');
    const handle = await start({ ...input, cloud: 'sandbox-admin' });
    await statusOf(handle, ({ providerState }) => providerState === 'ACTIVE/deleting');
    for (const token of keystone.issuedTokens().map((id) => keystone.validToken(id))) {
      if (token?.user.name === 'admin') token.expiresAt = 0;
    }
    hypervisor.release();
    expect(await handle.result()).toMatchObject({ outcome: 'deleted', project: 'admin' });
    expect(rig.sandbox.journal.requests({ where: isLoginOf('admin') })).toHaveLength(2);
    expect(writesTo(serverId)).toHaveLength(1);
  });

  test.concurrent('can be cancelled in a backoff, and tries no more', async () => {
    const { serverId, input } = addServer({ fail: { destroy: 1 } });
    const handle = await start({ ...input, retry: patient });
    await statusOf(handle, ({ phase }) => phase === 'backing-off');
    await handle.cancel();
    expect([await endOf(handle), (await statusOf(handle)).phase]).toEqual(['CANCELLED', 'cancelled']);
    expect(writesTo(serverId)).toHaveLength(1);
  });

  test.concurrent('can be cancelled in mid-wait, and takes no further step', async () => {
    const { server, volumeIds, input } = addServer({ volumes: [{}] });
    server.behaviour.hold('destroy');
    const handle = await start({ ...input, deleteVolumes: true });
    await statusOf(handle, ({ providerState }) => providerState === 'ACTIVE/deleting');
    await handle.cancel();
    expect(await endOf(handle)).toBe('CANCELLED');
    expect(volumeIds.flatMap(writesTo)).toEqual([]);
  });

  test.concurrent('is superseded in a backoff by a teardown', async () => {
    const { server, input } = addServer({ fail: { stop: -1 } });
    const handle = await rig.start('setPower', { ...input, power: 'off', retry: patient });
    await statusOf(handle, ({ phase }) => phase === 'backing-off');
    await rig.run('terminateServer', input);
    expect([(await failureOf(handle)).type, server.gone]).toEqual(['Superseded', true]);
  });

  test.concurrent('is Unsupported on a cloud that has no servers', async () => {
    expect(await rig.fail('terminateServer', { cloud: 'maas', serverId: 'abc' })).toMatchObject({
      type: 'Unsupported',
    });
  });

  test.concurrent("hands the caller's word to the audit log", async () => {
    const { serverId, input } = addServer();
    await rig.run('terminateServer', { ...input, reason: 'end of lease', requestedBy: 'capacity team' });
    const logged = () => rig.workers[0]!.output().split('\n');
    const isEntry = (line: string) =>
      ['Provider write', serverId, 'end of lease', 'capacity team'].every((text) => line.includes(text));
    expect(await eventually(() => logged().find(isEntry))).toContain('accepted');
  });
});

function isLoginOf(user: string) {
  return ({ body }: { body: unknown }) => JSON.stringify(body ?? '').includes(`sandbox-${user}-password`);
}

async function expectNoSecrets(handle: WorkflowHandle) {
  const { keystone } = rig.sandbox.openstack;
  const secrets = [...keystone.issuedTokens(), ...Object.values(keystone.users).map(({ password }) => password)];
  const visible = (await historyText(handle)) + rig.workers[0]!.output();
  expect(secrets.filter((secret) => visible.includes(secret))).toEqual([]);
}

/** The lengths that the workflow chose, in milliseconds. */
async function backoffsOf(handle: WorkflowHandle) {
  const { events } = await handle.fetchHistory();
  return events!
    .filter(({ userMetadata }) => Buffer.from(userMetadata?.summary?.data ?? []).includes('Back off'))
    .map((event) => event.timerStartedEventAttributes!.startToFireTimeout!)
    .map(({ seconds, nanos }) => Number(seconds ?? 0) * 1000 + (nanos ?? 0) / 1e6);
}
