import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../support/eventually';
import { endingsOf, useTickets } from '../support/fleet';
import { novaFault, novaOf } from '../support/nova-rig';
import { OpenStackApi } from '../support/openstack-api';
import { endOf, statusOf, useRig } from '../support/rig';
import { Scene } from '../support/scaleway-scene';

const tickets = useTickets('notify: [{ webhook: tickets, on: [holding] }]');
const rig = useRig({ files: tickets.files });
const { addServer } = novaOf(rig);
const nova = () => rig.sandbox.openstack.nova;
const holding = (handle: WorkflowHandle) => statusOf(handle, ({ phase }) => phase === 'holding');

/** Runs a short hold, and makes `change` after the stop and before the read that ends the hold. */
async function during(serverId: string, start: () => Promise<WorkflowHandle>, change: () => unknown) {
  const { faults, journal } = rig.sandbox;
  let isAnnounced = false;
  const lastRead = faults.hold({ method: 'GET', path: serverId, where: () => isAnnounced });
  tickets.answer(serverId, () => void (isAnnounced = true));
  const handle = await start();
  await lastRead.arrived;
  await change();
  lastRead.release();
  const result = await handle.result();
  return { result, deletions: journal.requests({ method: 'DELETE', path: serverId }) };
}

const hold = '8s';
async function startAndStop(serverId: string) {
  const { url: keystoneUrl, users } = rig.sandbox.openstack.keystone;
  const api = await OpenStackApi.logIn({ keystoneUrl, username: users.demo.name, password: users.demo.password });
  for (const action of ['os-start', 'os-stop']) {
    await api.call('nova', 'POST', `/servers/${serverId}/action`, { [action]: null });
    await eventually(() => nova().server(serverId).taskState === null);
  }
}

describe('a held server', () => {
  test.concurrent.each([
    ['shows', 'was started during its hold, and stopped again'],
    ['hides', 'may have been started'],
  ])('is spared if it was started and stopped again, where Nova %s its log', async (log, why) => {
    const { server, serverId, input } = addServer();
    const where = ({ path }: { path: string }) => log === 'hides' && path.endsWith('os-instance-actions');
    rig.sandbox.faults.inject({ path: serverId, where, times: -1 }, novaFault(403, 'Policy does not allow this'));
    const { result, deletions } = await during(
      serverId,
      () => rig.start('terminateServer', { ...input, hold }),
      () => startAndStop(serverId),
    );
    expect([result, deletions, server.status]).toMatchObject([
      { outcome: 'spared', warning: expect.stringContaining(why) },
      [],
      'SHUTOFF',
    ]);
  });

  test.concurrent('is spared as soon as somebody starts it, and can then be held again', async () => {
    const { server, serverId, input } = addServer();
    const week = { ...input, hold: '7d' };
    const first = await rig.start('terminateServer', week);
    await holding(first);
    const reads = () => rig.sandbox.journal.requests({ method: 'GET', path: serverId }).length;
    const afterPolls = async () => {
      const before = reads();
      await eventually(() => reads() > before + 5);
      return (await first.describe()).historyLength;
    };
    expect(await afterPolls()).toBe(await afterPolls());
    expect((await statusOf(first)).activity).toContain('Holding the stopped server');

    nova().update(serverId, { status: 'ACTIVE', power: 'on' });
    expect([(await first.result()).outcome, server.status]).toEqual(['spared', 'ACTIVE']);
    expect(await rig.run('terminateServer', { ...week, dryRun: true })).toMatchObject({ outcome: 'planned' });
  });

  test.concurrent('stays off after a cancellation, if somebody had started it and stopped it again', async () => {
    const { server, serverId, input } = addServer();
    const handle = await rig.start('terminateServer', { ...input, hold: '7d' });
    await holding(handle);
    await startAndStop(serverId);
    await handle.cancel();
    await endOf(handle);
    expect(server.status).toBe('SHUTOFF');
  });

  test.concurrent('is not deleted if its power is unknown when the hold ends', async () => {
    const { serverId, input } = addServer();
    const start = () => rig.start('terminateServer', { ...input, hold });
    await expect(during(serverId, start, () => nova().update(serverId, { status: 'ERROR' }))).rejects.toMatchObject({
      cause: { type: 'PlanChanged', message: expect.stringContaining('its power was last read as unknown') },
    });
    expect(rig.sandbox.journal.requests({ method: 'DELETE', path: serverId })).toEqual([]);
  });

  test.concurrent('is spared on Scaleway too', async () => {
    const scene = new Scene(rig);
    const { result } = await during(
      scene.id,
      () => scene.start('terminateServer', { hold }),
      () => {
        for (const state of ['running', 'stopped']) rig.sandbox.scaleway.setState(scene.id, state);
      },
    );
    expect([result.outcome, scene.power.state]).toEqual(['spared', 'stopped']);
  });

  test.concurrent('is deleted on Scaleway if nobody has touched it', async () => {
    expect(await new Scene(rig).run('terminateServer', { hold: '1s' })).toMatchObject({ outcome: 'deleted' });
  });

  test.concurrent.each([
    ['loses', 'spared', 'ACTIVE'],
    ['keeps', 'deleted', 'DELETED'],
  ])('that %s the tag that selected it is %s, after its hold was announced', async (tag, outcome, status) => {
    const tags = [randomUUID()];
    const { server, serverId } = addServer({ tags });
    const select = { cloud: 'sandbox', kind: 'server', tags, power: 'on' };
    const each = { workflow: 'terminateServer', input: { hold } };
    const { result } = await during(
      serverId,
      () => rig.start('runFleet', { select, each }),
      () => nova().update(serverId, { tags: tag === 'keeps' ? [...tags, 'more'] : [] }),
    );
    expect([endingsOf(result), server.status]).toEqual([[outcome], status]);
    expect(tickets.about(serverId)).toMatchObject([{ event: 'holding', workflowId: result.results[0].workflowId }]);
  });

  test.concurrent('takes no second hold until the first has ended', async () => {
    const { server, input } = addServer();
    const week = { ...input, hold: '7d' };
    const first = await rig.start('terminateServer', week);
    await holding(first);
    for (const dryRun of [true, false]) {
      expect(await rig.fail('terminateServer', { ...week, dryRun })).toMatchObject({
        type: 'Conflict',
        message: expect.stringContaining(first.workflowId),
      });
    }
    expect(server.status).toBe('SHUTOFF');
    await first.terminate();
    const next = await rig.start('terminateServer', week);
    await holding(next);
    await next.cancel();
    expect(await endOf(next)).toBe('CANCELLED');
  });
});
