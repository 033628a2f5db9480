// The simulated providers, in a process of their own so that their work is not on the measuring clock's thread.
const { join } = require('node:path');

const starting = require(join(process.argv[2], 'sandbox', 'index.js')).startSandbox();
const holds = new Map();
const many = (count, make) => Array.from({ length: count }, make);

const commands = {
  env: (sandbox) => sandbox.env(),

  addServers: ({ openstack }, count, destroyMs) =>
    many(count, () => openstack.nova.addServer(destroyMs ? { delay: { destroy: destroyMs } } : {}).id),

  /** Takes the specs in turn. */
  addServersLike: ({ openstack }, count, specs) =>
    many(count, (_, index) => openstack.nova.addServer(specs[index % specs.length]).id),
  removeServers: ({ openstack }, ids) => ids.forEach((id) => openstack.nova.remove(id)),
  mend: ({ openstack }, id) => void openstack.nova.update(id, { status: 'ACTIVE' }),

  /** That task of theirs lasts until `release`. */
  addHeldServers: ({ openstack }, count, task = 'destroy') =>
    many(count, () => {
      const { id, behaviour } = openstack.nova.addServer();
      holds.set(id, behaviour.hold(task));
      return id;
    }),
  untilAllHeld: () => Promise.all([...holds.values()].map(({ arrived }) => arrived)),
  release: (_, ids) => ids.forEach((id) => holds.get(id).release()),

  addServerAndVolumes: ({ scaleway }, count, delayMs) => ({
    serverId: scaleway.addServer({ state: 'running', delay: { stop: delayMs, start: delayMs } }).id,
    volumeIds: many(count, () => scaleway.addVolume().id),
  }),
  powerHistory: ({ scaleway }, serverId) => scaleway.powerHistory(serverId),

  kubeconfig: ({ kubernetes }) => kubernetes.kubeconfig(),
  /** Nothing replaces a Job's pods here, so the simulator's scheduler is not what is measured. */
  addNodeWithPods: ({ kubernetes }, machineId, replicas) => {
    kubernetes.addNode({ machineId, pool: machineId });
    kubernetes.addWorkload({ name: 'batch', kind: 'Job', namespace: machineId, replicas });
  },
  pods: ({ kubernetes }) => kubernetes.pods.size,

  addRunningHosts: ({ openstack }, count) =>
    many(count, () => {
      const { name, driver_info: bmc, instance_info: instance } = openstack.ironic.addNode({ state: 'active' }).record;
      return {
        name,
        address: bmc.redfish_address,
        image: instance.image_source,
        imageChecksum: instance.image_checksum,
      };
    }),

  readsSince: ({ journal }, service, since) =>
    journal.requests({ service, write: false, where: ({ receivedAt }) => receivedAt >= since }).length,
  /** A listing's later pages are part of it. */
  listingsSince: ({ journal }, since, until = Infinity) =>
    journal
      .requests({ service: 'nova', path: /\/servers(\/detail)?$/ })
      .filter(({ query, receivedAt }) => !query.marker && receivedAt >= since && receivedAt < until).length,
  deletions: ({ journal }) => journal.requests({ service: 'nova', method: 'DELETE' }).length,

  /** What became of each server, and when it was asked about. */
  fates: ({ journal, openstack }, ids) =>
    ids.map((id) => ({
      gone: !openstack.nova.find(id),
      writtenAt: journal.acceptedWrites(id).map(({ receivedAt }) => receivedAt),
      askedAt: journal.requests({ resource: id }).map(({ receivedAt }) => receivedAt),
    })),
};

process.on('disconnect', () => process.exit());
process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ id, result: await commands[command](await starting, ...args) });
  } catch (error) {
    process.send({ id, error: error.stack });
  }
});
