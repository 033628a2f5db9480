import type { Input } from '../../operations/schemas';
import type { Sandbox } from '../../sandbox';
import { BMC_SECRET, type Operation } from '../seed';
import type { Moment } from './timeline';

export interface Story {
  title: string;
  moral: string;
  /** The worker's programs run in `folder`. */
  stage(sandbox: Sandbox, folder: string): Scene;
}

export interface Scene {
  operations: (Operation | { workflow: 'runFleet'; input: Input<'runFleet'> })[];
  /** Called once all operations but the first wait in the server's queue. */
  onQueued?: () => void;
  /** Names for the resources whose timeline is shown, by ID. Asked for at the end. */
  cast(): Record<string, string>;
  /** What happened where no provider saw it. Asked for at the end. */
  moments?(): Moment[];
  /** The outcome or failure type of every operation. */
  outcome: string;
  /** What else must be so, judged from the provider's own records and from our answers as JSON. */
  claims(answers: string): Record<string, boolean>;
}

const retry = { initialInterval: '1s' };

export const stories: Story[] = [
  {
    title: 'The delete that wins the race (Nova)',
    moral: 'A 500 is retried. Then the server is gone before the first poll, and that 404 is success.',
    stage({ openstack, faults, journal }) {
      const { id } = openstack.nova.addServer({ delay: { destroy: 0, purge: 0 } });
      faults.inject({ method: 'DELETE', resource: id }, { kind: 'status', status: 500 });
      return {
        operations: [{ workflow: 'terminateServer', input: { cloud: 'sandbox', serverId: id } }],
        cast: () => ({ [id]: 'server' }),
        outcome: 'deleted',
        claims: () => ({
          'the server is gone': openstack.nova.find(id) === undefined,
          'Nova accepted one DELETE': journal.acceptedWrites(id).length === 1,
        }),
      };
    },
  },
  {
    title: 'The failed deployment (MAAS)',
    moral: "The workflow fails at once, with MAAS's reason, instead of staying pending.",
    stage({ maas }) {
      const failureReason = 'curtin could not partition /dev/sda';
      const machine = maas.addMachine({ fail: { deploy: -1 }, failureReason });
      const input = { cloud: 'maas', hostId: machine.id, image: 'noble', retry: { maximumAttempts: 1 } };
      return {
        operations: [{ workflow: 'provisionHost', input }],
        cast: () => ({ [machine.id]: 'machine' }),
        outcome: 'OperationFailed',
        claims: (answers) => ({
          "the failure gives MAAS's reason": answers.includes(failureReason),
          'the machine stays out of the pool': machine.status === 'Failed deployment',
        }),
      };
    },
  },
  {
    title: 'The flaky BMC (Ironic)',
    moral: 'The BMC fails twice. Each failure is counted, and the wait before the next attempt grows.',
    stage({ openstack: { ironic } }) {
      const [name, address] = ['flaky-1', 'https://flaky-bmc.invalid'];
      ironic.addBmc(address, { nodeBehaviour: { fail: { verify: 2 } } });
      const bmc = { driver: 'redfish', address, credentialsSecret: BMC_SECRET.name };
      return {
        operations: [{ workflow: 'registerHost', input: { cloud: 'sandbox', name, bmc, retry } }],
        cast: () => ({ [ironic.find(name)?.record.uuid ?? name]: 'node' }),
        outcome: 'registered',
        claims: () => ({ 'the BMC was tried three times': ironic.find(name)?.behaviour.attempts('verify') === 3 }),
      };
    },
  },
  {
    title: 'Three volumes in one power cycle (Scaleway)',
    moral: 'Three callers each need the server stopped. They share one stop and one start.',
    stage({ scaleway }) {
      const server = scaleway.addServer();
      const volumes = [1, 2, 3].map(() => scaleway.addVolume().id);
      const stopping = server.behaviour.hold('stop');
      return {
        operations: volumes.map((volumeId) => ({
          workflow: 'attachVolume',
          input: { cloud: 'scaleway', serverId: server.id, volumeId, allowDowntime: true },
        })),
        onQueued: () => stopping.release(),
        cast: () => ({ [server.id]: 'server', ...Object.fromEntries(volumes.map((id, n) => [id, `volume ${n + 1}`])) }),
        outcome: 'attached',
        claims: () => ({
          'all three are attached': volumes.every((id) => Object.values(server.volumes).includes(id)),
          'the server stopped once': scaleway.powerHistory(server.id).stops === 1,
          'it runs again': server.state === 'running',
        }),
      };
    },
  },
  {
    title: 'The reclaimed reservation (Equinix Metal)',
    moral: 'A rival takes the hardware between two polls. The watch ends instead of waiting for it to be free.',
    stage({ equinixMetal, journal }) {
      const reservation = equinixMetal.addReservation({ rival: {} });
      const device = equinixMetal.addDevice({ reservationId: reservation.id });
      return {
        operations: [{ workflow: 'deprovisionHost', input: { cloud: 'equinix-metal', hostId: device.id } }],
        cast: () => ({ [device.id]: 'device', [reservation.id]: 'reservation' }),
        outcome: 'deprovisioned',
        claims: (answers) => ({
          'the reservation is reported as reclaimed': answers.includes('"state":"reclaimed"'),
          "the rival's device is untouched": journal.writes(reservation.deviceId ?? device.id).length === 0,
        }),
      };
    },
  },
  {
    title: 'The attachment that is quietly rolled back (Cinder)',
    moral: "Nova says yes, then undoes it. Only Cinder's state proves success, so the attempt is repeated.",
    stage({ openstack: { nova, cinder }, journal }) {
      const server = nova.addServer({ fail: { attach: 1 } });
      const volume = cinder.addVolume();
      const input = { cloud: 'sandbox', serverId: server.id, volumeId: volume.id, retry };
      return {
        operations: [{ workflow: 'attachVolume', input }],
        cast: () => ({ [server.id]: 'server', [volume.id]: 'volume' }),
        outcome: 'attached',
        claims: () => ({
          'the volume is in use': volume.status === 'in-use',
          'it took two requests': journal.acceptedWrites(server.id).length === 2,
        }),
      };
    },
  },
  {
    title: 'The cleaning that fails (Ironic)',
    moral: 'A failed cleaning leaves the node in maintenance with data on its disks. It is cleaned again.',
    stage({ openstack: { ironic } }) {
      const node = ironic.addNode({ state: 'active', fail: { clean: 1 } });
      const hostId = node.record.uuid;
      return {
        operations: [{ workflow: 'deprovisionHost', input: { cloud: 'sandbox', hostId, retry } }],
        cast: () => ({ [hostId]: 'node' }),
        outcome: 'deprovisioned',
        claims: () => ({
          'the disks are wiped': node.machine.disks === 'wiped',
          'the node is available': node.record.provision_state === 'available' && !node.record.maintenance,
        }),
      };
    },
  },
  {
    title: 'The rolling reboot (Nova)',
    moral: 'Five servers are chosen by a tag. A canary goes first, then two at a time, and never two zones at once.',
    stage({ openstack: { nova }, journal }) {
      const servers = ['a', 'a', 'a', 'b', 'b'].map((zone, index) =>
        nova.addServer({ name: `web-${zone}${index + 1}`, zone, tags: ['role=web'] }),
      );
      const bystander = nova.addServer({ name: 'db-1', zone: 'a', tags: ['role=db'] });
      const downTogether: (typeof servers)[] = [];
      journal.listen(() => downTogether.push(servers.filter(({ status }) => status !== 'ACTIVE')));
      const input: Input<'runFleet'> = {
        select: { cloud: 'sandbox', kind: 'server', tags: ['role=web'] },
        each: { workflow: 'setPower', input: { power: 'reboot' } },
        groupBy: 'zone',
        concurrentGroups: 1,
        concurrencyPerGroup: 2,
        canary: 1,
      };
      return {
        operations: [{ workflow: 'runFleet', input }],
        cast: () => Object.fromEntries(servers.map(({ id, name }) => [id, name])),
        outcome: 'completed',
        claims: () => ({
          'each was rebooted once': servers.every(({ id }) => journal.acceptedWrites(id).length === 1),
          'the canary was down alone': downTogether.every((down) => down.length < 2 || down[0] !== servers[0]),
          'at most two were down, in one zone': downTogether.every(
            (down) => down.length <= 2 && down.every(({ zone }) => zone === down[0]?.zone),
          ),
          'the server without the tag is untouched': journal.writes(bystander.id).length === 0,
        }),
      };
    },
  },
  {
    title: 'The drained reboot (Kubernetes)',
    moral: 'Each Node is drained within its budget, rebooted, and uncordoned once it is Ready with a new boot ID.',
    stage({ openstack: { nova }, kubernetes, journal }) {
      const machines = ['k8s-1', 'k8s-2'].map((name) => {
        const server = nova.addServer({ name, tags: ['role=worker'] });
        const node = kubernetes.addNode({ name, machineId: server.id });
        return { server, node, bootID: node.bootID };
      });
      const shop = kubernetes.addWorkload({ name: 'shop', replicas: 3 });
      kubernetes.addBudget('shop', shop, 2);
      let [fewestReady, podsTakenDown] = [kubernetes.healthy(shop), 0];
      journal.listen(() => {
        fewestReady = Math.min(fewestReady, kubernetes.healthy(shop));
        for (const { server, node } of machines)
          if (server.status !== 'ACTIVE') podsTakenDown += kubernetes.podsOn(node.name).length;
      });
      const input: Input<'runFleet'> = {
        select: { cloud: 'sandbox', kind: 'server', tags: ['role=worker'] },
        each: { workflow: 'setPower', input: { power: 'reboot', hooks: [{ type: 'kubernetes', context: 'sandbox' }] } },
        concurrency: 1,
      };
      const names = machines.flatMap(({ server, node }, n): [string, string][] => [
        [server.id, `server ${n + 1}`],
        [node.name, `Node ${n + 1}`],
      ]);
      return {
        operations: [{ workflow: 'runFleet', input }],
        cast: () => Object.fromEntries(names),
        outcome: 'completed',
        claims: () => ({
          'no pod went down with its server': podsTakenDown === 0,
          'two of the three pods were always ready': fewestReady >= 2,
          'each Node has rebooted, and is uncordoned': machines.every(
            ({ node, bootID }) => node.bootID !== bootID && !node.cordonedBy,
          ),
        }),
      };
    },
  },
];
