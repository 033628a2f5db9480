import { invalidArgument, invalidRequest, preconditionFailed, refusal, transientState } from './errors';
import type { Inventory } from './inventory';
import { GB, isBlock, isHotPluggable, MAX_VOLUMES, SERVER_TYPES, type Server, type Volume } from './model';

const ACTIONS_BY_STATE: Record<string, string[]> = {
  stopped: ['poweron', 'backup'],
  starting: ['stop_in_place', 'backup'],
  running: ['poweroff', 'terminate', 'reboot', 'stop_in_place', 'backup'],
  stopping: ['stop_in_place', 'backup'],
  'stopped in place': ['poweron', 'poweroff', 'terminate', 'reboot', 'backup'],
};

export function isSettled(server: Server): boolean {
  return ['running', 'stopped', 'stopped in place'].includes(server.state);
}

/** The state that the Instance API gives a volume in a server's map. */
export function stateInMap(volume: Volume): string {
  if (!isBlock(volume)) return volume.state;
  if (volume.reference?.status === 'attaching') return 'attaching';
  return volume.state === 'in_use' ? 'available' : volume.state;
}

function busyVolume(inventory: Inventory, server: Server): Volume | undefined {
  return inventory.volumesOf(server).find((volume) => ['attaching', 'snapshotting'].includes(stateInMap(volume)));
}

export function allowedActions(inventory: Inventory, server: Server): string[] {
  return busyVolume(inventory, server) ? [] : (ACTIONS_BY_STATE[server.state] ?? []);
}

export function checkWritable(server: Server): void {
  const resource = 'instance_server';
  if (server.state === 'locked')
    throw refusal(423, 'locked', 'resource is locked', { resource, resource_id: server.id });
  if (server.state === 'stopped' && server.busyWhileStopped !== 0) {
    if (server.busyWhileStopped > 0) server.busyWhileStopped--;
    throw invalidRequest('server is being stopped or rebooted');
  }
}

function checkSettled(server: Server): void {
  if (server.state === 'stopping') throw invalidRequest('server is being stopped or rebooted');
  if (!isSettled(server)) throw transientState('instance_server', server.id, server.state);
}

export function checkAction(inventory: Inventory, server: Server, action: string): void {
  checkWritable(server);
  const busy = busyVolume(inventory, server);
  if (busy) throw transientState('instance_volume', busy.id, stateInMap(busy));
  if (!allowedActions(inventory, server).includes(action)) {
    if (action === 'poweron') throw refusal(412, 'precondition_failed', 'server should be stopped');
    checkSettled(server);
    if (action === 'terminate')
      throw preconditionFailed('resource_not_usable', 'a stopped server cannot be terminated');
    throw invalidRequest('server should be running');
  }
  if (action !== 'poweron' && action !== 'backup') checkUnprotected(server);
  if (action === 'poweron' && server.state === 'stopped' && server.outOfStock !== 0) {
    if (server.outOfStock > 0) server.outOfStock--;
    throw refusal(503, 'out_of_stock', 'resource is out of stock', { resource: server.commercialType });
  }
}

export function checkDelete(server: Server): void {
  checkWritable(server);
  checkUnprotected(server);
  if (server.state !== 'stopped') throw preconditionFailed('resource_still_in_use', 'instance should be powered off');
}

function checkUnprotected(server: Server): void {
  if (server.protected) throw preconditionFailed('protected_resource', 'the server is protected');
}

/** Standby does not count as stopped: the server keeps its host, and its local disks with it. */
export function checkPluggable(server: Server, volume: Volume): void {
  checkSettled(server);
  if (!isHotPluggable(volume) && server.state !== 'stopped') throw invalidRequest('server should be stopped');
}

/** `others` are the volumes that the server would hold beside this one. */
export function checkAttach(server: Server, volume: Volume, others: Volume[]): void {
  checkPluggable(server, volume);
  const resource = isBlock(volume) ? 'volume' : 'instance_volume';
  if (volume.reference) throw invalidArgument('volume_id', `Volume ${volume.id} is already attached to a server`);
  if (volume.state === 'error' || volume.state === 'locked' || volume.refuseAttach) {
    throw invalidArgument('volume_id', `Volume ${volume.id} cannot be attached to this server`);
  }
  if (volume.state !== 'available') throw transientState(resource, volume.id, volume.state);
  if (volume.project !== server.project) throw invalidArgument('volume_id', 'The volume belongs to another project');
  if (others.length >= MAX_VOLUMES) throw invalidArgument('volumes', `A server has at most ${MAX_VOLUMES} volumes`);

  const limitGb = SERVER_TYPES[server.commercialType]?.localGb ?? 0;
  const localSize = [...others, volume].reduce((sum, { type, size }) => sum + (type === 'l_ssd' ? size : 0), 0);
  if (volume.type === 'l_ssd' && localSize > limitGb * GB) {
    throw invalidArgument('volumes', `The total size of local volumes must be between 0 B and ${limitGb} GB`);
  }
}
