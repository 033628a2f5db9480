import { microseconds, wholeSeconds } from '../conventions';
import type { InstanceAction, Mapping, Server } from './server';

const VM_STATES: Record<string, string> = {
  BUILD: 'building',
  SHUTOFF: 'stopped',
  SOFT_DELETED: 'soft-delete',
  RESCUE: 'rescued',
  VERIFY_RESIZE: 'resized',
  REBOOT: 'active',
  HARD_REBOOT: 'active',
  MIGRATING: 'active',
  PASSWORD: 'active',
  REBUILD: 'active',
  RESIZE: 'active',
};

export function vmState({ status }: Server): string {
  return VM_STATES[status] ?? status.toLowerCase();
}

export function versionView(origin: string, maxVersion: number): object {
  const links = [{ rel: 'self', href: `${origin}/v2.1/` }];
  return { id: 'v2.1', status: 'CURRENT', version: `2.${maxVersion}`, min_version: '2.1', links };
}

export function summaryView({ id, name }: Server): object {
  return { id, name, links: [] };
}

export function downCellView({ id, projectId, createdAt }: Server): object {
  return { id, status: 'UNKNOWN', tenant_id: projectId, created: wholeSeconds(createdAt), links: [] };
}

export function serverView(server: Server, version: number, admin: boolean): object {
  const mappings = [...server.mappings.values()];
  const fault = ['ERROR', 'DELETED'].includes(server.status) ? server.fault : undefined;
  return {
    ...summaryView(server),
    status: server.status,
    tenant_id: server.projectId,
    metadata: server.metadata,
    tags: version >= 26 ? server.tags : undefined,
    addresses: server.addresses[0]
      ? {
          private: server.addresses.map(({ addr, type }) => ({
            addr,
            version: addr.includes(':') ? 6 : 4,
            'OS-EXT-IPS:type': type,
          })),
        }
      : {},
    image: mappings.some(({ root }) => root) ? '' : { id: '11111111-1111-4111-8111-111111111111' },
    flavor:
      version >= 47
        ? { original_name: 'small', vcpus: 1, ram: 512, disk: 1, extra_specs: server.extraSpecs }
        : { id: '1' },
    created: wholeSeconds(server.createdAt),
    updated: wholeSeconds(server.updatedAt),
    locked: version >= 9 ? server.locked : undefined,
    fault: fault && { code: 500, message: fault.message, created: wholeSeconds(fault.at) },
    'OS-EXT-AZ:availability_zone': server.zone,
    'OS-EXT-SRV-ATTR:host': admin ? server.host : undefined,
    'OS-EXT-SRV-ATTR:user_data': admin && version >= 3 ? server.userData : undefined,
    'OS-EXT-STS:vm_state': vmState(server),
    'OS-EXT-STS:task_state': server.taskState,
    'OS-EXT-STS:power_state': server.launched ? { on: 1, off: 4 }[server.power] : 0,
    'OS-SRV-USG:launched_at': server.launched ? microseconds(server.createdAt) : null,
    'os-extended-volumes:volumes_attached': mappings.map(({ volume, deleteOnTermination }) => ({
      id: volume.id,
      delete_on_termination: version >= 3 ? deleteOnTermination : undefined,
    })),
  };
}

export function mappingView(server: Server, mapping: Mapping, version: number): object {
  return {
    ...(version >= 89 ? { attachment_id: mapping.id, bdm_uuid: mapping.id } : { id: mapping.volume.id }),
    serverId: server.id,
    volumeId: mapping.volume.id,
    device: mapping.device,
    tag: version >= 70 ? null : undefined,
    delete_on_termination: version >= 79 ? mapping.deleteOnTermination : undefined,
  };
}

export function actionView(server: Server, action: InstanceAction, version: number): object {
  return {
    action: action.action,
    instance_uuid: server.id,
    project_id: server.projectId,
    request_id: action.requestId,
    start_time: microseconds(action.startedAt),
    updated_at: version >= 58 ? microseconds(action.updatedAt) : undefined,
    message: action.result === 'Error' ? 'Error' : null,
  };
}

export function eventView({ action, startedAt, updatedAt, result }: InstanceAction): object {
  const event = action.endsWith('_volume')
    ? `compute_${action}`
    : `compute_${action === 'delete' ? 'terminate' : action}_instance`;
  return { event, start_time: microseconds(startedAt), finish_time: result && microseconds(updatedAt), result };
}
