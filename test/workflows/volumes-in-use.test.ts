/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import { eventually } from '../support/eventually';
import { nightlySweep } from '../support/examples';
import { endingsOf, planned } from '../support/fleet';
import { novaOf } from '../support/nova-rig';
import { quickRetry, useRig } from '../support/rig';
import { Scene } from '../support/scaleway-scene';

const rig = useRig();
const { addServer, addVolume, volumeStatus, writesTo } = novaOf(rig);
const nova = () => rig.sandbox.openstack.nova;
const old = { name: 'ci-cache', createdAt: Date.now() - 30 * 86_400_000 };
const metadata = { 'csi.storage.k8s.io/pvc/name': 'data-db-0', 'csi.storage.k8s.io/pvc/namespace': 'shop' };
const CLAIM = 'belongs to the Kubernetes claim shop/data-db-0';
const stepsOf = async (workflow: string, input: object) =>
  (await rig.run(workflow, { ...input, dryRun: true })).steps.join('\n');

describe('the nightly sweep', () => {
  test.concurrent('deletes an idle volume, and spares one just detached and one just kept', async () => {
    const idle = addVolume(old).id;
    const [first, second] = [
      addServer({ volumes: [old] }),
      addServer({ volumes: [{ ...old, deleteOnTermination: true }] }),
    ];
    await Promise.all([
      rig.run('detachVolume', { ...first.input, volumeId: first.volumeIds[0] }),
      rig.run('terminateServer', { ...second.input, keepVolumes: true }),
    ]);
    const ids = [idle, ...first.volumeIds, ...second.volumeIds];
    await rig.run('runFleet', nightlySweep('sandbox', ids));
    expect(ids.map(volumeStatus)).toEqual([undefined, 'available', 'available']);
  });

  test.concurrent.each(['local', 'block'] as const)('does the same with %s volumes on Scaleway', async (kind) => {
    const scene = new Scene(rig, { state: 'stopped' });
    const [idle, detached] = [scene[kind](old), scene[kind]({ ...old, attachedTo: scene.id })];
    const claimed = scene[kind]({ ...old, name: `ci-cluster_pvc-${randomUUID()}` });
    await (await scene.detach(detached)).result();
    const ids = [idle.id, detached.id, claimed.id];
    await rig.run('runFleet', nightlySweep('scaleway', ids));
    expect(ids.filter((id) => rig.sandbox.scaleway.volume(id))).toEqual([detached.id, claimed.id]);
  });

  test.concurrent('spares a volume that was used between the plan and its turn', async () => {
    const { id } = addVolume(old);
    const { fleet } = await planned(rig, nightlySweep('sandbox', [id]));
    const { input } = addServer();
    for (const workflow of ['attachVolume', 'detachVolume']) await rig.run(workflow, { ...input, volumeId: id });
    await fleet.signal('approve');
    expect([endingsOf(await fleet.result()), volumeStatus(id)]).toEqual([['no-longer-matches'], 'available']);
  });

  test.concurrent("skips a claim's volume and names the claim, unless it has includeManaged", async () => {
    const { id } = addVolume({ ...old, metadata });
    expect(await stepsOf('runFleet', nightlySweep('sandbox', [id]))).toContain(CLAIM);
    const { results } = await rig.run('runFleet', nightlySweep('sandbox', [id]));
    expect(results).toMatchObject([{ outcome: 'protected', warning: expect.stringContaining(CLAIM) }]);
    expect(writesTo(id)).toEqual([]);
    await rig.run('runFleet', nightlySweep('sandbox', [id], { includeManaged: true }));
    expect(volumeStatus(id)).toBeUndefined();
  });
});

describe('a volume that Kubernetes manages', () => {
  test.concurrent('is deleted by its ID, and the plan says whose it is', async () => {
    const alone = { cloud: 'sandbox', volumeId: addVolume({ metadata }).id };
    const { input, volumeIds } = addServer({ volumes: [{ metadata }] });
    for (const [workflow, given] of [
      ['deleteVolume', alone],
      ['terminateServer', { ...input, deleteVolumes: volumeIds }],
    ] as const) {
      expect(await stepsOf(workflow, given)).toMatch(new RegExp(`Delete volume .*${CLAIM}`));
      await rig.run(workflow, given);
    }
    expect([alone.volumeId, ...volumeIds].map(volumeStatus)).toEqual([undefined, undefined]);
  });

  test.concurrent('is kept by deleteVolumes: true, and its snapshots are then no obstacle', async () => {
    const { input, volumeIds } = addServer({ volumes: [{ metadata, hasSnapshots: true }, {}] });
    const all = { ...input, deleteVolumes: true };
    expect(await stepsOf('terminateServer', all)).toMatch(new RegExp(`Keep volume .*${CLAIM}`));
    expect(await rig.run('terminateServer', all)).toMatchObject({
      keptVolumeIds: [volumeIds[0]],
      deletedVolumeIds: [volumeIds[1]],
    });
    expect(volumeIds.map(volumeStatus)).toEqual(['available', undefined]);
  });

  test.concurrent.each(['sbs_volume', 'b_ssd'] as const)('outlives its Scaleway server as an %s', async (type) => {
    const scene = new Scene(rig);
    const { id } = scene.local({ type, name: `pvc-${randomUUID()}`, attachedTo: scene.id });
    expect(await scene.run('terminateServer', { deleteVolumes: true })).toMatchObject({ keptVolumeIds: [id] });
    await eventually(() => rig.sandbox.scaleway.volume(id)?.state === 'available');
  });

  test.concurrent(
    'protects a selected server that it would go with, unless the selection has includeManaged',
    async () => {
      const { serverId, volumeIds } = addServer({ volumes: [{ metadata, deleteOnTermination: true }, { metadata }] });
      const select = { cloud: 'sandbox', kind: 'server', ids: [serverId] };
      const each = { workflow: 'terminateServer', input: { deleteVolumes: true } };
      expect([endingsOf(await rig.run('runFleet', { select, each })), writesTo(serverId)]).toEqual([['protected'], []]);
      await rig.run('runFleet', { select: { ...select, includeManaged: true }, each });
      expect(volumeIds.map(volumeStatus)).toEqual([undefined, undefined]);
    },
  );
});

describe("a move's plan", () => {
  const moving = (volumeId: string) => ({
    cloud: 'sandbox',
    volumeId,
    toServerId: addServer().serverId,
    retry: quickRetry,
  });
  const effectsOf = async (input: object) => (await rig.run('moveVolume', { ...input, dryRun: true })).effects;

  test.concurrent('has the detach as an effect, and so has its result', async () => {
    const {
      serverId,
      volumeIds: [id],
    } = addServer({ volumes: [{}] });
    const input = moving(id!);
    const approvedEffects = await effectsOf(input);
    expect(approvedEffects).toEqual([{ action: 'detach', kind: 'volume', id, serverId }]);
    expect(await rig.run('moveVolume', { ...input, approvedEffects })).toMatchObject({
      outcome: 'moved',
      effects: approvedEffects,
    });
  });

  test.concurrent.each(['free', 'on another server'])('lets no server lose a volume that was %s', async (was) => {
    const volumeId = was === 'free' ? addVolume().id : addServer({ volumes: [{}] }).volumeIds[0]!;
    const input = moving(volumeId);
    const approvedEffects = await effectsOf(input);
    const user = moving(volumeId);
    await rig.run('moveVolume', user);
    expect(await rig.fail('moveVolume', { ...input, approvedEffects })).toMatchObject({
      type: 'PlanChanged',
      message: expect.stringContaining(`from server ${user.toServerId}`),
    });
    expect(nova().server(user.toServerId).mappings.has(volumeId)).toBe(true);
  });

  test.concurrent.each(['listed', 'selected'])('binds a %s fleet too', async (how) => {
    const input = moving(addVolume().id);
    const select = { cloud: 'sandbox', kind: 'volume', ids: [input.volumeId] };
    const each = { workflow: 'moveVolume', input: { toServerId: input.toServerId } };
    const { fleet } = await planned(rig, how === 'listed' ? { operations: [{ ...each, input }] } : { select, each });
    const { serverId } = addServer();
    nova().attach(serverId, input.volumeId);
    await fleet.signal('approve');
    expect([endingsOf(await fleet.result()), writesTo(serverId)]).toEqual([['PlanChanged'], []]);
  });

  test.concurrent('covers a move that follows another in an approved fleet', async () => {
    const { volumeIds } = addServer({ volumes: [{}] });
    const operations = [0, 1].map(() => ({ workflow: 'moveVolume', input: moving(volumeIds[0]!) }));
    const { fleet } = await planned(rig, { operations });
    await fleet.signal('approve');
    expect(endingsOf(await fleet.result())).toEqual(['moved', 'moved']);
  });
});

describe('a name in place of an ID', () => {
  test.concurrent.each(['sandbox', 'scaleway'])('is refused on %s, with the ID of all that bear it', async (cloud) => {
    const name = `db-${randomUUID().slice(0, 8)}`;
    const scaleway = () => rig.sandbox.scaleway;
    const servers = [0, 1].map(() => (cloud === 'sandbox' ? nova() : scaleway()).addServer({ name }).id);
    const { id: volumeId } = cloud === 'sandbox' ? addVolume({ name }) : scaleway().addVolume({ name });
    const [serverId] = servers;
    const cases = [
      ['terminateServer', { serverId: name }, servers],
      ['setPower', { serverId: name, power: 'reboot' }, servers],
      ['attachVolume', { serverId: name, volumeId }, servers],
      ['detachVolume', { serverId: name, volumeId }, servers],
      ['moveVolume', { toServerId: name, volumeId }, servers],
      ['attachVolume', { serverId, volumeId: name }, [volumeId]],
      ['detachVolume', { serverId, volumeId: name }, [volumeId]],
      ['moveVolume', { toServerId: serverId, volumeId: name }, [volumeId]],
      ['deleteVolume', { volumeId: name }, [volumeId]],
    ] as const;
    await Promise.all(
      cases.map(async ([workflow, input, ids]) => {
        const { type, message } = await rig.fail(workflow, { cloud, ...input });
        const said = message.split(`"${name}" is the name of`)[1] ?? '';
        expect([workflow, type, ids.filter((id) => said.includes(id))]).toEqual([workflow, 'InvalidInput', ids]);
      }),
    );
  });
});

test.concurrent('what is in another Scaleway zone is not reported as gone', async () => {
  const scene = new Scene(rig, { zone: 'nl-ams-2' });
  const volumeId = scene.block({ zone: 'nl-ams-2' }).id;
  for (const [workflow, key, id] of [
    ['terminateServer', 'serverId', scene.id],
    ['deleteVolume', 'volumeId', volumeId],
  ] as const) {
    expect(await rig.fail(workflow, { cloud: 'scaleway', [key]: id })).toMatchObject({
      type: 'NotFound',
      message: expect.stringContaining(`"nl-ams-2/${id}"`),
    });
  }
});
