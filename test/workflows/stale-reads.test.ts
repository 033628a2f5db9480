import { cancelAheadOfReplica, lagReplica } from '../support/cancellations';
import { novaOf } from '../support/nova-rig';
import { endOf, statusOf, useRig } from '../support/rig';
import { IronicSite, MaasSite, mentioning, uniqueName } from './hosts/sites';

const rig = useRig();
const { addServer } = novaOf(rig);

describe('a run that is cancelled while reads still miss its write', () => {
  test('gives back the node that it claimed', async () => {
    const site = new IronicSite(rig);
    const hostId = site.addFree();
    const handle = await cancelAheadOfReplica(rig, { path: hostId, write: true }, () =>
      site.start('provisionHost', { hostId, ...site.image }),
    );
    expect([await endOf(handle), site.isVacant(hostId)]).toEqual(['CANCELLED', true]);
  });

  test('gives back the machine that it allocated', async () => {
    const site = new MaasSite(rig);
    const tags = [uniqueName()];
    const machine = site.maas.addMachine({ tags });
    const handle = await cancelAheadOfReplica(rig, mentioning(tags[0]!), () =>
      site.start('provisionHost', { constraints: { tags }, ...site.image }),
    );
    expect([await endOf(handle), machine.status]).toEqual(['CANCELLED', 'Ready']);
  });

  test('starts the server that it stopped for a hold', async () => {
    const { server, serverId, input } = addServer();
    const handle = await cancelAheadOfReplica(rig, { path: serverId, write: true }, () =>
      rig.start('terminateServer', { ...input, hold: '1h' }),
    );
    expect(await endOf(handle)).toBe('CANCELLED');
    expect(rig.sandbox.journal.acceptedWrites(serverId).map(({ body }) => body)).toEqual([
      { 'os-stop': null },
      { 'os-start': null },
    ]);
    expect(server.status).toBe('ACTIVE');
  });

  test('puts back the volume that it detached for a move', async () => {
    const { serverId, volumeIds } = addServer({ volumes: [{}] });
    const input = { cloud: 'sandbox', volumeId: volumeIds[0], toServerId: addServer().serverId };
    const handle = await cancelAheadOfReplica(rig, { path: serverId, write: true }, () =>
      rig.start('moveVolume', input),
    );
    expect(await endOf(handle)).toBe('CANCELLED');
    expect((await statusOf(handle)).leftBehind).toEqual([`the volume is on server ${serverId}, where it was`]);
    expect(rig.sandbox.journal.requests({ write: true, path: serverId }).map(({ method }) => method)).toEqual([
      'DELETE',
      'POST',
    ]);
  });
});

test("the lock's next holder sees the write of a run that was terminated", async () => {
  const { server, serverId, input } = addServer();
  const reply = rig.sandbox.faults.hold({ path: serverId, write: true }, 'after');
  const stop = await rig.start('setPower', { ...input, power: 'off' });
  await reply.arrived;
  const start = await rig.start('setPower', { ...input, power: 'on' });
  await stop.terminate();
  await statusOf(rig.lock(serverId), ({ phase }) => phase === 'settling');
  lagReplica(rig);
  reply.release();
  expect(await start.result()).toMatchObject({ outcome: 'changed' });
  expect(server.status).toBe('ACTIVE');
});
