import { type ServerSpec, volumeIdsOf, type VolumeSpec } from '../../src/sandbox/openstack';
import { quickRetry, type Rig } from './rig';

/** Short ways to set up and inspect a rig's Nova and Cinder. */
export function novaOf(rig: Rig) {
  return {
    /** A new server, and the input that names it. */
    addServer(spec?: ServerSpec) {
      const server = rig.sandbox.openstack.nova.addServer(spec);
      const input = { cloud: 'sandbox', serverId: server.id, retry: quickRetry };
      return { server, serverId: server.id, volumeIds: volumeIdsOf(server), input };
    },
    addVolume: (spec?: VolumeSpec) => rig.sandbox.openstack.cinder.addVolume(spec),
    /** Undefined once the volume has gone. */
    volumeStatus: (id: string) => rig.sandbox.openstack.cinder.find(id)?.status,
    /** Every write that was sent to a path with this ID, even one that a fault kept from the simulator. */
    writesTo: (id: string) => rig.sandbox.journal.requests({ write: true, path: id }),
  };
}

/** A timeout that leaves this machine, as busy as it is now, ample time to get an operation as far as its wait. */
export async function shortTimeout(rig: Rig) {
  const began = Date.now();
  await rig.run('terminateServer', novaOf(rig).addServer().input);
  return 4000 + 2 * (Date.now() - began);
}

/** An error as Nova and Cinder word it. */
export function novaFault(status: number, message: string) {
  const kind = status === 404 ? 'itemNotFound' : 'computeFault';
  return { kind: 'status', status, body: { [kind]: { code: status, message } } } as const;
}
