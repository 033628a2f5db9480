import type { Sandbox } from '../../../src/sandbox';
import type { Random } from '../random';
import { BMC_LOGIN } from '../stage';
import { choosing, type Manager, type Menu, note, obscuring, POWERS, type Teller, UNKNOWN } from './story';

export const PAST_TENANCY = 'past';
const IMAGES = ['http://images.invalid/blue.qcow2', 'http://images.invalid/green.qcow2'];
const CHECKSUM = 'ab'.repeat(32);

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
  const menu = hostMenu(
    random,
    [node.id, node.record.name!],
    ironicImage(random),
    node.record.instance_uuid ?? PAST_TENANCY,
  );
  return { node, menu, story: { cloud: 'sandbox', ids: [node.id], obscure } };
}

export function addMachine(sandbox: Sandbox, random: Random, status: 'Ready' | 'Deployed', tags: string[] = []) {
  const machine = sandbox.maas.addMachine({ status, tags, bmc: BMC_LOGIN });
  note(sandbox, machine.id, { power: machine.powerState, image: machine.distroSeries || undefined });
  const obscure = () => {
    machine.unknownStatus = { code: 99, name: UNKNOWN };
    return () => void (machine.unknownStatus = undefined);
  };
  const menu = hostMenu(random, [machine.id], maasImage(random), PAST_TENANCY);
  return { machine, menu, story: { cloud: 'maas', ids: [machine.id], obscure } };
}

export const ironic: Teller = (sandbox, random) => {
  const { story, menu } = addNode(sandbox, random, random.pick(['active', 'available', 'manageable']));
  return { ...story, next: choosing(random, menu) };
};

export const maas: Teller = (sandbox, random) => {
  const { story, menu } = addMachine(sandbox, random, random.pick(['Ready', 'Deployed']));
  return { ...story, next: choosing(random, menu) };
};

/** A rival takes the host the moment that it is free, while more teardowns of the old tenant still wait. */
export const contested: Teller = (sandbox, random) => {
  const onIronic = random.chance(0.5);
  const { story } = onIronic ? addNode(sandbox, random, 'active') : addMachine(sandbox, random, 'Deployed');
  const hostId = story.ids[0]!;
  if (onIronic) sandbox.openstack.ironic.addRival(hostId, random.uuid());
  else sandbox.maas.machine(hostId)!.rival = { deploy: random.chance(0.5) };
  return { ...story, next: () => ({ workflow: 'deprovisionHost', input: { hostId, remove: random.chance(0.2) } }) };
};

export const pool: Teller = (sandbox, random) => {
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

function newHost(sandbox: Sandbox, random: Random, cloud: string, adopt: boolean) {
  const suffix = random.uuid().slice(0, 8);
  const name = `new-${suffix}`;
  const power = adopt ? 'on' : 'off';
  const address =
    cloud === 'maas' ? sandbox.maas.addBmc({ ...BMC_LOGIN, power }).address : `https://bmc-${suffix}.invalid`;
  const nodeMachine = { power, disks: adopt ? 'used' : 'wiped' } as const;
  if (cloud !== 'maas') sandbox.openstack.ironic.addBmc(address, { ...BMC_LOGIN, nodeMachine });
  const bmc = { driver: cloud === 'maas' ? 'ipmi' : 'redfish', address, credentialsSecret: 'rack' };
  return { name, bmc, adopt, bootMac: `02:00${suffix.replace(/../g, ':$&')}` };
}

export const registration: Teller = (sandbox, random) => {
  const cloud = random.pick(['sandbox', 'maas']);
  const host = newHost(sandbox, random, cloud, random.chance(0.5));
  const menu: Menu = [
    [4, 'registerHost', () => host],
    [cloud === 'maas' || host.adopt ? 0 : 1, 'inspectHost', () => ({ hostId: host.name })],
  ];
  return { cloud, ids: [], next: choosing(random, menu) };
};

export const managed: Teller = (sandbox, random) => {
  const { ironic } = sandbox.openstack;
  const state = random.pick(['available', 'manageable', 'active']);
  const { node, story, menu } = addNode(sandbox, random, state);
  const bmc = { driver: 'redfish', address: node.record.driver_info.redfish_address, credentialsSecret: 'rack' };
  const [image, power] = [ironicImage(random), () => ({ power: random.pick(['on', 'off']) })];
  const change = () => random.pick([power(), power(), image(), { ...image(), reimage: true }, { power: 'sideways' }]);
  const missTeardown = () => {
    if (node.record.provision_state !== 'active' || node.record.reservation !== null) return false;
    ironic.update(node.id, { instance_uuid: null });
    ironic.forceState(node.id, 'available');
    ironic.addRival(node.id, random.uuid());
    return true;
  };
  const manager: Manager = {
    input: {
      host: { name: node.record.name, bmc, adopt: state === 'active' },
      desired: { ...image(), userDataSecret: 'join', ...power() },
    },
    changes: Array.from({ length: random.between(0, 3) }, change),
    hasPower: (wanted) => node.machine.power === wanted,
    missTeardown: random.chance(0.6) ? missTeardown : undefined,
  };
  const powering: Menu = [[24, 'setPower', () => ({ hostId: node.id, power: random.pick(POWERS) })]];
  return { ...story, manager, next: choosing(random, [...menu, ...powering]) };
};

export const metal: Teller = ({ equinixMetal }, random) => {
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
