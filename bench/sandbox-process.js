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
  requestsSince: ({ journal }, since) => journal.requests({ where: ({ receivedAt }) => receivedAt >= since }).length,

  /** Their deletion lasts until `release`. */
  addHeldServers: ({ openstack }, count) =>
    many(count, () => {
      const { id, behaviour } = openstack.nova.addServer();
      holds.set(id, behaviour.hold('destroy'));
      return id;
    }),
  untilAllHeld: () => Promise.all([...holds.values()].map(({ arrived }) => arrived)),
  release: (_, ids) => ids.forEach((id) => holds.get(id).release()),

  addServerAndVolumes: ({ scaleway }, count, delayMs, state = 'running') => ({
    serverId: scaleway.addServer({ state, delay: { stop: delayMs, start: delayMs } }).id,
    volumeIds: many(count, () => scaleway.addVolume().id),
  }),
  powerHistory: ({ scaleway }, serverId) => scaleway.powerHistory(serverId),
  /** The mean time from one attach to the next. */
  attachGapMs: ({ journal }, serverId) => {
    const attaches = journal.requests({ path: `${serverId}/attach-volume` });
    return (attaches.at(-1).receivedAt - attaches[0].receivedAt) / (attaches.length - 1);
  },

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
  deletions: ({ journal }) => journal.requests({ service: 'nova', method: 'DELETE' }).length,

  /** What became of each server, and when it was asked about. */
  fates: ({ journal, openstack }, ids) =>
    ids.map((id) => ({
      gone: !openstack.nova.find(id),
      acceptedWrites: journal.acceptedWrites(id).length,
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
