import type { Sandbox } from '../../src/sandbox';
import type { Random } from './random';
import { BMC_LOGIN } from './stage';

export interface Request {
  workflow: string;
  input: Record<string, unknown>;
}

/** One server, or a small pool, and the requests that contend for it. */
export interface Story {
  cloud: string;
  /** What the sandbox and the locks call its servers. */
  ids: string[];
  next(): Request;
  /** Runs beside the requests, until they have ended. */
  manager?: Request;
  /** Shows a state that no client knows, and returns the way back. */
  obscure?(): () => void;
}

type Teller = (sandbox: Sandbox, random: Random) => Story;
type Menu = [weight: number, workflow: string, input: () => Record<string, unknown>][];

const UNKNOWN = 'realigning';
const IMAGES = ['http://images.invalid/blue.qcow2', 'http://images.invalid/green.qcow2'];
const CHECKSUM = 'ab'.repeat(32);
const POWERS = ['on', 'off', 'reboot'] as const;

const choosing = (random: Random, menu: Menu) => (): Request => {
  const [workflow, input] = random.weighted(menu.map(([weight, ...choice]) => [weight, choice] as const));
  return { workflow, input: input() };
};

/** Only something at rest is obscured, and only until it changes by itself. */
const obscuring =
  <Key extends string>(resource: Record<Key, string>, key: Key, resting: string[], busy = () => false) =>
  () => {
    const real = resource[key];
    if (!resting.includes(real) || busy()) return () => undefined;
    resource[key] = UNKNOWN;
    return () => void (resource[key] === UNKNOWN && (resource[key] = real));
  };

/** The journal has changes only, so it is told how things began. */
function note({ journal }: Sandbox, resource: string, facts: Record<string, string | undefined>) {
  for (const [field, to = null] of Object.entries(facts))
    journal.recordChange({ service: 'chaos', resource, field, from: null, to, cause: 'added' });
}

function serverMenu(random: Random, spellings: string[], volumeIds: string[], volumesOnly = false): Menu {
  const serverId = () => random.pick(spellings);
  const change = () => ({ serverId: serverId(), volumeId: random.pick(volumeIds), allowDowntime: random.chance(0.9) });
  const deleteVolumes = () => random.pick([false, false, true, [volumeIds[0]]]);
  return [
    [4, 'attachVolume', change],
    [4, 'detachVolume', change],
    [volumesOnly ? 0 : 4, 'setPower', () => ({ serverId: serverId(), power: random.pick(POWERS) })],
    [volumesOnly ? 0 : 1.3, 'terminateServer', () => ({ serverId: serverId(), deleteVolumes: deleteVolumes() })],
  ];
}

const nova: Teller = (sandbox, random) => {
  const { nova, cinder } = sandbox.openstack;
  const [id, attached, free] = [random.uuid(), random.uuid(), random.uuid()];
  const volumes = [{ id: attached }, ...(random.chance(0.3) ? [{ root: true, deleteOnTermination: true }] : [])];
  const server = nova.addServer({ id, status: random.chance(0.8) ? 'ACTIVE' : 'SHUTOFF', volumes });
  cinder.addVolume({ id: free });
  note(sandbox, id, { power: server.power });
  note(sandbox, attached, { role: 'data' });
  note(sandbox, free, { role: 'data' });
  const request = choosing(random, serverMenu(random, [id, id, id.toUpperCase()], [attached, free]));
  const next = () => {
    const { workflow, input } = request();
    return { workflow, input: { ...input, cloud: random.pick(['sandbox', 'sandbox-application']) } };
  };
  const obscure = obscuring(server, 'status', ['ACTIVE', 'SHUTOFF'], () => server.jobs.length > 0);
  return { cloud: 'sandbox', ids: [id], next, obscure };
};

const onScaleway =
  (volumesOnly: boolean): Teller =>
  (sandbox, random) => {
    const { scaleway } = sandbox;
    const id = random.uuid();
    const state = volumesOnly || random.chance(0.8) ? 'running' : 'stopped';
    const server = scaleway.addServer({ id, state, root: random.pick(['sbs_volume', 'l_ssd']) });
    const volumeIds = (['l_ssd', 'l_ssd', 'sbs_volume'] as const).map((type) => {
      const volume = scaleway.addVolume({ id: random.uuid(), type, attachedTo: random.chance(0.5) ? id : undefined });
      note(sandbox, volume.id, { role: 'data' });
      return volume.id;
    });
    const menu = serverMenu(random, [id, id.toUpperCase(), `${scaleway.zone}/${id}`], volumeIds, volumesOnly);
    const obscure = obscuring(server, 'state', ['running', 'stopped']);
    return { cloud: 'scaleway', ids: [id], next: choosing(random, menu), obscure };
  };

function hostMenu(random: Random, spellings: string[], image: () => object, expectedTenancy: string): Menu {
  const hostId = () => random.pick(spellings);
  const userDataSecret = () => (random.chance(0.5) ? 'join' : undefined);
  const teardown = () => ({
    hostId: hostId(),
    remove: random.chance(0.15),
    expectedTenancy: random.chance(0.2) ? expectedTenancy : undefined,
  });
  return [
    [3, 'deprovisionHost', teardown],
    [
      3,
      'provisionHost',
      () => ({ hostId: hostId(), ...image(), userDataSecret: userDataSecret(), reimage: random.chance(0.3) }),
    ],
    [1, 'inspectHost', () => ({ hostId: hostId() })],
    [3, 'setPower', () => ({ hostId: hostId(), power: random.pick(POWERS) })],
  ];
}

const ironicImage = (random: Random) => () => ({ image: random.pick(IMAGES), imageChecksum: CHECKSUM });
const maasImage = (random: Random) => () => ({ image: random.pick(['noble', 'jammy']) });

function addNode(sandbox: Sandbox, random: Random, state: string) {
  const node = sandbox.openstack.ironic.addNode({ id: random.uuid(), state, bmc: BMC_LOGIN });
  note(sandbox, node.id, { power: node.machine.power, image: node.machine.image });
  const busy = () => node.record.reservation !== null;
  const obscure = obscuring(node.record, 'provision_state', ['active', 'available'], busy);
  const menu = hostMenu(random, [node.id, node.record.name!], ironicImage(random), node.record.instance_uuid ?? 'past');
  return { node, menu, story: { cloud: 'sandbox', ids: [node.id], obscure } };
}

function addMachine(sandbox: Sandbox, random: Random, status: 'Ready' | 'Deployed', tags: string[] = []) {
  const machine = sandbox.maas.addMachine({ status, tags, bmc: BMC_LOGIN });
  note(sandbox, machine.id, { power: machine.powerState, image: machine.distroSeries || undefined });
  const obscure = () => {
    machine.unknownStatus = { code: 99, name: UNKNOWN };
    return () => void (machine.unknownStatus = undefined);
  };
  const menu = hostMenu(random, [machine.id], maasImage(random), 'past');
  return { machine, menu, story: { cloud: 'maas', ids: [machine.id], obscure } };
}

const ironic: Teller = (sandbox, random) => {
  const { story, menu } = addNode(sandbox, random, random.pick(['active', 'available', 'manageable']));
  return { ...story, next: choosing(random, menu) };
};

const maas: Teller = (sandbox, random) => {
  const { story, menu } = addMachine(sandbox, random, random.pick(['Ready', 'Deployed']));
  return { ...story, next: choosing(random, menu) };
};

/** A rival takes the host the moment that it is free, while more teardowns of the old tenant still wait. */
const contested: Teller = (sandbox, random) => {
  const onIronic = random.chance(0.5);
  const { story } = onIronic ? addNode(sandbox, random, 'active') : addMachine(sandbox, random, 'Deployed');
  const hostId = story.ids[0]!;
  if (onIronic) sandbox.openstack.ironic.addRival(hostId, random.uuid());
  else sandbox.maas.machine(hostId)!.rival = { deploy: random.chance(0.5) };
  return { ...story, next: () => ({ workflow: 'deprovisionHost', input: { hostId, remove: random.chance(0.2) } }) };
};

const pool: Teller = (sandbox, random) => {
  const tag = `pool-${random.uuid().slice(0, 8)}`;
  const ids = [1, 2, 3, 4].map(() => addMachine(sandbox, random, 'Ready', [tag]).machine.id);
  const order = () => ({ constraints: { tags: [tag] }, image: 'noble' });
  const menu: Menu = [
    [3, 'provisionHost', order],
    [2, 'provisionHost', () => ({ ...order(), idempotencyKey: tag })],
    [1, 'deprovisionHost', () => ({ hostId: random.pick(ids) })],
  ];
  return { cloud: 'maas', ids, next: choosing(random, menu) };
};

function newHost(sandbox: Sandbox, random: Random, cloud: string) {
  const suffix = random.uuid().slice(0, 8);
  const name = `new-${suffix}`;
  const address = cloud === 'maas' ? sandbox.maas.addBmc(BMC_LOGIN).address : `https://bmc-${suffix}.invalid`;
  if (cloud !== 'maas') sandbox.openstack.ironic.addBmc(address, BMC_LOGIN);
  const bmc = { driver: cloud === 'maas' ? 'ipmi' : 'redfish', address, credentialsSecret: 'rack' };
  return { name, bmc, bootMac: `02:00${suffix.replace(/../g, ':$&')}` };
}

const registration: Teller = (sandbox, random) => {
  const cloud = random.pick(['sandbox', 'maas']);
  const host = newHost(sandbox, random, cloud);
  const menu: Menu = [
    [4, 'registerHost', () => host],
    [cloud === 'maas' ? 0 : 1, 'inspectHost', () => ({ hostId: host.name })],
  ];
  return { cloud, ids: [], next: choosing(random, menu) };
};

const managed: Teller = (sandbox, random) => {
  const { node, story, menu } = addNode(sandbox, random, random.pick(['available', 'manageable']));
  const bmc = { driver: 'redfish', address: node.record.driver_info.redfish_address, credentialsSecret: 'rack' };
  const desired = { ...ironicImage(random)(), userDataSecret: 'join', power: random.pick(['on', 'off']) };
  const manager = { workflow: 'manageHost', input: { host: { name: node.record.name, bmc }, desired } };
  const power: Menu = [[12, 'setPower', () => ({ hostId: node.id, power: random.pick(POWERS) })]];
  return { ...story, manager, next: choosing(random, [...menu, ...power]) };
};

const metal: Teller = ({ equinixMetal }, random) => {
  const rival = random.chance(0.5) ? {} : undefined;
  const reservation = random.chance(0.7) ? equinixMetal.addReservation({ id: random.uuid(), rival }) : undefined;
  const device = equinixMetal.addDevice({
    id: random.uuid(),
    reservationId: reservation?.id,
    showsDeprovisioning: random.chance(0.5),
    goneStatus: random.pick([404, 404, 403]),
  });
  const reservationId = () => (random.chance(0.3) ? reservation?.id : undefined);
  const next = () => ({ workflow: 'deprovisionHost', input: { hostId: device.id, reservationId: reservationId() } });
  return { cloud: 'equinix-metal', ids: [device.id], next, obscure: obscuring(device, 'state', ['active']) };
};

/** Each kind's weight in the mix. */
export const stories = {
  nova: [4, nova],
  scaleway: [4, onScaleway(false)],
  window: [2, onScaleway(true)],
  ironic: [2, ironic],
  maas: [2, maas],
  contested: [2, contested],
  pool: [1.5, pool],
  registration: [1, registration],
  managed: [1, managed],
  metal: [1, metal],
} satisfies Record<string, [number, Teller]>;

export type StoryKind = keyof typeof stories;
