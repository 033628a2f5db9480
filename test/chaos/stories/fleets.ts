import type { Sandbox } from '../../../src/sandbox';
import type { Random } from '../random';
import { PROTECTED_PREFIX } from '../stage';
import { addMachine } from './hosts';
import { addCinderVolume, addNovaServer, addScalewayServer, addScalewayVolume, someHold } from './servers';
import { note, type Request, type Teller } from './story';

/** How one provider's machines are selected, and what somebody else may do to one while its fleet awaits approval. */
interface Site {
  cloud: string;
  kind: 'server' | 'host';
  groupBy: string;
  each: Request;
  add(group: string): { id: string; drifts: (() => void)[] };
}

type SiteMaker = (sandbox: Sandbox, random: Random, tag: string) => Site;

const reboot = { workflow: 'setPower', input: { power: 'reboot' } };

function serverWork(random: Random): Request {
  const input = { deleteVolumes: true, force: random.chance(0.3), hold: someHold(random) };
  return random.pick([reboot, { workflow: 'terminateServer', input }]);
}

const onNova: SiteMaker = (sandbox, random, tag) => ({
  cloud: 'sandbox',
  kind: 'server',
  groupBy: 'zone',
  each: serverWork(random),
  add(zone) {
    const { nova } = sandbox.openstack;
    const status = random.pick(['ACTIVE', 'ACTIVE', 'SHUTOFF', 'SHUTOFF', 'SOFT_DELETED']);
    const name = random.chance(0.1) ? `${PROTECTED_PREFIX}db` : undefined;
    const { id } = addNovaServer(sandbox, random, { zone, status, name, tags: [tag] }).server;
    const start = () => nova.update(id, { status: 'ACTIVE', power: 'on' }, 'drift');
    const attach = () => nova.attach(id, addCinderVolume(sandbox, random));
    const untag = () => (nova.update(id, { tags: [] }, 'drift'), note(sandbox, id, { deselected: 'yes' }));
    return { id, drifts: status === 'ACTIVE' ? [attach, untag] : [start] };
  },
});

const onScaleway: SiteMaker = (sandbox, random, tag) => ({
  cloud: 'scaleway',
  kind: 'server',
  groupBy: 'tag:rack',
  each: serverWork(random),
  add(rack) {
    const running = random.chance(0.6);
    const { id } = addScalewayServer(sandbox, random, running, [tag, `rack=${rack}`]);
    const attach = () => addScalewayVolume(sandbox, random, random.pick(['l_ssd', 'sbs_volume']), id);
    return { id, drifts: [running ? attach : () => sandbox.scaleway.setState(id, 'running')] };
  },
});

const onMaas: SiteMaker = (sandbox, random, tag) => ({
  cloud: 'maas',
  kind: 'host',
  groupBy: 'zone',
  each: { workflow: 'deprovisionHost', input: {} },
  add(zone) {
    const { machine } = addMachine(sandbox, random, random.pick(['Deployed', 'Deployed', 'Ready']), [tag]);
    machine.zone = zone;
    return { id: machine.id, drifts: [() => sandbox.maas.reassign(machine.id)] };
  },
});

/** A fleet that selects four to six machines in two or three groups. */
export const selection =
  (requireApproval: boolean): Teller =>
  (sandbox, random) => {
    const tag = `fleet-${random.uuid().slice(0, 8)}`;
    const site = random.pick([onNova, onNova, onScaleway, onMaas])(sandbox, random, tag);
    const { cloud, kind, groupBy, each } = site;
    const groups = random.between(2, 3);
    const machines = Array.from({ length: random.between(4, 6) }, (_, place) => {
      const group = `group-${place % groups}`;
      const machine = site.add(group);
      note(sandbox, machine.id, { group });
      return machine;
    });
    const limits = random.pick([
      { concurrentGroups: 1 },
      { concurrencyPerGroup: 1 },
      { concurrentGroups: 2, concurrencyPerGroup: 1, canary: 1 },
      { concurrentGroups: 1, concurrency: 2, cooldown: '100ms' },
    ]);
    const drift = () => {
      for (const { drifts } of machines) if (random.chance(0.5)) random.pick(drifts)();
      site.add('group-0');
    };
    const fleet = { select: { cloud, kind, tags: [tag] }, each, groupBy, ...limits, maxFailures: 6, requireApproval };
    return { cloud, ids: machines.map(({ id }) => id), fleet, drift };
  };
