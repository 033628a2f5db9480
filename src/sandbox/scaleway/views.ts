import type { Inventory } from './inventory';
import { GB, isBlock, SERVER_TYPES, type Server, type Task, type Volume } from './model';
import { allowedActions, stateInMap } from './rules';

const instanceTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000+00:00');
const blockTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z');

function owned({ id, name, project, tags, zone, createdAt, modifiedAt }: Server | Volume): object {
  const dates = { creation_date: instanceTime(createdAt), modification_date: instanceTime(modifiedAt) };
  return { id, name, organization: project, project, tags, zone, ...dates };
}

export function serverView(inventory: Inventory, server: Server): object {
  const volumes = Object.entries(server.volumes).flatMap(([slot, id]): [string, object][] => {
    const volume = inventory.volumes.get(id);
    return volume ? [[slot, mapEntry(inventory, volume)]] : [];
  });
  const location = { zone_id: server.zone, platform_id: '1', cluster_id: '1', hypervisor_id: '101', node_id: '1' };
  const ips = server.publicIp ? [{ id: server.id, address: server.publicIp, family: 'inet', dynamic: false }] : [];
  return {
    ...owned(server),
    arch: 'x86_64',
    commercial_type: server.commercialType,
    boot_type: 'local',
    hostname: server.name,
    image: null,
    volumes: Object.fromEntries(volumes),
    state: server.state,
    protected: server.protected,
    state_detail: server.stateDetail,
    public_ip: ips[0] ?? null,
    public_ips: ips,
    mac_address: `de:00:00:${server.id.slice(0, 6).replace(/(..)(?=.)/g, '$1:')}`,
    routed_ip_enabled: true,
    ipv6: null,
    extra_networks: [],
    dynamic_ip_required: false,
    enable_ipv6: false,
    private_ip: null,
    bootscript: null,
    security_group: { id: server.project, name: 'Default security group' },
    location: server.state === 'stopped' ? null : location,
    maintenances: [],
    allowed_actions: allowedActions(inventory, server),
    placement_group: null,
    private_nics: [],
    filesystems: [],
    end_of_service: false,
    dns: `${server.id}.instances.example`,
  };
}

function mapEntry(inventory: Inventory, volume: Volume): object {
  if (!isBlock(volume)) return { boot: false, ...localVolumeView(inventory, volume) };
  return { boot: false, volume_type: volume.type, id: volume.id, state: stateInMap(volume), zone: volume.zone };
}

export function localVolumeView(inventory: Inventory, volume: Volume): object {
  const holder = inventory.servers.get(volume.reference?.serverId ?? '');
  const server = holder ? { id: holder.id, name: holder.name } : null;
  return {
    ...owned(volume),
    volume_type: volume.type,
    export_uri: null,
    server,
    size: volume.size,
    state: volume.state,
  };
}

export function blockVolumeView(volume: Volume): object {
  const { id, name, size, tags, zone, reference, lastDetachedAt } = volume;
  const references = (reference ? [reference] : []).map(({ serverId, status }) => ({
    id: serverId.slice(0, 8) + id.slice(8),
    product_resource_type: 'instance_server',
    product_resource_id: serverId,
    created_at: blockTime(volume.modifiedAt),
    type: 'exclusive',
    status,
  }));
  return {
    id,
    name,
    type: 'sbs_5k',
    size,
    project_id: volume.project,
    created_at: blockTime(volume.createdAt),
    updated_at: blockTime(volume.modifiedAt),
    references,
    parent_snapshot_id: null,
    status: volume.state,
    tags,
    specs: { perf_iops: 5000, class: 'sbs' },
    last_detached_at: lastDetachedAt === null ? null : blockTime(lastDetachedAt),
    kms_key_id: null,
    zone,
  };
}

export function taskView({ id, server, description, status, startedAt }: Task): object {
  return {
    id,
    description,
    status,
    href_from: `/servers/${server.id}/action`,
    href_result: `/servers/${server.id}`,
    started_at: instanceTime(startedAt),
    terminated_at: status === 'pending' ? null : instanceTime(server.modifiedAt),
    progress: status === 'pending' ? 0 : 100,
    zone: server.zone,
  };
}

export function productViews(): [string, object][] {
  return Object.entries(SERVER_TYPES).map(([name, { cpus, ramGb, localGb }]) => [
    name,
    {
      alt_names: [],
      arch: 'x86_64',
      ncpus: cpus,
      ram: ramGb * 2 ** 30,
      gpu: 0,
      volumes_constraint: { min_size: 0, max_size: localGb * GB },
      per_volume_constraint: { l_ssd: { min_size: GB, max_size: 800 * GB } },
      scratch_storage_max_size: 0,
      capabilities: { boot_types: ['local', 'rescue'], block_storage: true },
      end_of_service: false,
    },
  ]);
}
