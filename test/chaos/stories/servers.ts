import type { Effect } from '../../../src/contract/effects';
import type { Sandbox } from '../../../src/sandbox';
import type { ServerSpec } from '../../../src/sandbox/openstack/nova/server';
import type { Random } from '../random';
import { PROTECTED_PREFIX } from '../stage';
import { choosing, type Menu, note, obscuring, POWERS, type Teller } from './story';

export const someHold = (random: Random) => (random.chance(0.3) ? random.pick(['200ms', '1500ms']) : undefined);

function serverMenu(random: Random, spellings: string[], volumeIds: string[], volumesOnly = false): Menu {
  const serverId = () => random.pick(spellings);
  const change = () => ({ serverId: serverId(), volumeId: random.pick(volumeIds), allowDowntime: random.chance(0.9) });
  const termination = () => ({
    serverId: serverId(),
    deleteVolumes: random.pick([false, false, true, [volumeIds[0]]]),
    force: random.chance(0.3),
    hold: someHold(random),
  });
  return [
    [4, 'attachVolume', change],
    [4, 'detachVolume', change],
    [volumesOnly ? 0 : 4, 'setPower', () => ({ serverId: serverId(), power: random.pick(POWERS) })],
    [volumesOnly ? 0 : 1.8, 'terminateServer', termination],
  ];
}

function effectsOn(id: string): Effect[] {
  return (['stop', 'delete'] as const).map((action) => ({ action, kind: 'server', id }));
}

/** With a data volume, and sometimes a root volume that goes with it. A third of them are only soft-deleted. */
export function addNovaServer(sandbox: Sandbox, random: Random, spec: ServerSpec = {}) {
  const [id, data, root] = [random.uuid(), random.uuid(), random.chance(0.3) && random.uuid()];
  const volumes = [{ id: data }, ...(root ? [{ id: root, root: true, deleteOnTermination: true }] : [])];
  const status = random.chance(0.8) ? 'ACTIVE' : 'SHUTOFF';
  const reclaimMs = random.pick([0, 0, 0, 0, 5000, Infinity]);
  const server = sandbox.openstack.nova.addServer({ id, status, volumes, reclaimMs, ...spec });
  note(sandbox, id, { power: server.power, name: server.name });
  note(sandbox, data, { role: 'data' });
  if (root) note(sandbox, root, { role: 'root' });
  const obscure = obscuring(server, 'status', ['ACTIVE', 'SHUTOFF'], () => server.jobs.length > 0);
  return { server, data, story: { cloud: 'sandbox', ids: [id], effects: effectsOn(id), obscure } };
}

export function addCinderVolume(sandbox: Sandbox, random: Random, hasSnapshots = false) {
  const { id } = sandbox.openstack.cinder.addVolume({ id: random.uuid(), hasSnapshots });
  note(sandbox, id, { role: 'data', snapshots: hasSnapshots ? 'some' : undefined });
  return id;
}

export function addScalewayServer(sandbox: Sandbox, random: Random, running: boolean, tags: string[] = []) {
  const root = random.pick(['sbs_volume', 'l_ssd']);
  const server = sandbox.scaleway.addServer({ id: random.uuid(), state: running ? 'running' : 'stopped', root, tags });
  note(sandbox, server.id, { name: server.name });
  if (root === 'l_ssd') note(sandbox, server.volumes[0]!, { role: 'local root' });
  return server;
}

export function addScalewayVolume(sandbox: Sandbox, random: Random, type: 'l_ssd' | 'sbs_volume', attachedTo?: string) {
  const { id } = sandbox.scaleway.addVolume({ id: random.uuid(), type, attachedTo });
  note(sandbox, id, { role: 'data' });
  return id;
}

export const nova: Teller = (sandbox, random) => {
  const { server, data, story } = addNovaServer(sandbox, random);
  const spellings = [server.id, server.id, server.id.toUpperCase()];
  const request = choosing(random, serverMenu(random, spellings, [data, addCinderVolume(sandbox, random)]));
  const next = () => {
    const { workflow, input } = request();
    return { workflow, input: { ...input, cloud: random.pick(['sandbox', 'sandbox-application']) } };
  };
  return { ...story, next };
};

export const onScaleway =
  (volumesOnly: boolean): Teller =>
  (sandbox, random) => {
    const server = addScalewayServer(sandbox, random, volumesOnly || random.chance(0.8));
    const { id } = server;
    const volumeIds = (['l_ssd', 'l_ssd', 'sbs_volume'] as const).map((type) =>
      addScalewayVolume(sandbox, random, type, random.chance(0.5) ? id : undefined),
    );
    const menu = serverMenu(random, [id, id.toUpperCase(), `${sandbox.scaleway.zone}/${id}`], volumeIds, volumesOnly);
    const obscure = obscuring(server, 'state', ['running', 'stopped']);
    return { cloud: 'scaleway', ids: [id], effects: effectsOn(id), next: choosing(random, menu), obscure };
  };

/** Two servers, between which volumes move both ways while others detach and delete them. */
export const moves: Teller = (sandbox, random) => {
  const onNova = random.chance(0.5);
  const pair = [1, 2].map(() => {
    if (onNova) {
      const { server, data } = addNovaServer(sandbox, random);
      return { id: server.id, data };
    }
    const { id } = addScalewayServer(sandbox, random, true);
    return { id, data: addScalewayVolume(sandbox, random, random.pick(['l_ssd', 'sbs_volume']), id) };
  });
  const [serverId, volumeId] = [() => random.pick(pair).id, () => random.pick(pair).data];
  const menu: Menu = [
    [6, 'moveVolume', () => ({ volumeId: volumeId(), toServerId: serverId(), allowDowntime: random.chance(0.9) })],
    [2, 'detachVolume', () => ({ volumeId: volumeId(), serverId: serverId(), allowDowntime: true })],
    [2, 'deleteVolume', () => ({ volumeId: volumeId() })],
    [0.5, 'terminateServer', () => ({ serverId: serverId() })],
  ];
  return { cloud: onNova ? 'sandbox' : 'scaleway', ids: pair.map(({ id }) => id), next: choosing(random, menu) };
};

/** Terminations that are bound to be refused, among work that they must not disturb. */
export const guarded: Teller = (sandbox, random) => {
  const isProtected = random.chance(0.5);
  const { server, story } = addNovaServer(sandbox, random, isProtected ? { name: `${PROTECTED_PREFIX}db` } : {});
  const serverId = server.id;
  const snapshotted = addCinderVolume(sandbox, random, true);
  sandbox.openstack.nova.attach(serverId, snapshotted);
  const expect = { name: 'another-server' };
  const menu: Menu = [
    [isProtected ? 3 : 0, 'terminateServer', () => ({ serverId, hold: someHold(random) })],
    [2, 'terminateServer', () => ({ serverId, deleteVolumes: [snapshotted] })],
    [2, 'terminateServer', () => ({ serverId, expect })],
    [1, 'setPower', () => ({ serverId, power: 'reboot', expect })],
    [3, 'setPower', () => ({ serverId, power: random.pick(POWERS), expect: { name: server.name } })],
  ];
  return { ...story, next: choosing(random, menu) };
};

/** Reboots that are reset to their start once they have ended. */
export const repeated: Teller = (sandbox, random) => {
  const { server, story } = addNovaServer(sandbox, random, { status: 'ACTIVE' });
  const mishap = { kind: 'reset', after: 'end', delayMs: 0, share: 0 } as const;
  return { ...story, next: () => ({ workflow: 'setPower', input: { serverId: server.id, power: 'reboot' }, mishap }) };
};
