import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createNamespace } from '../product/support/namespace';
import { eventually } from '../support/eventually';
import { OpenStackApi } from '../support/openstack-api';
import { Rig, type RigOptions } from '../support/rig';

export const LAB_IMAGE = '11111111-1111-4111-8111-111111111111';
const PASSWORD = 'lab-password';

// Real services are slow on a small machine.
jest.setTimeout(300_000);

/** By operation, as the README lists them. `delay` and `wait` are in seconds; a `fail` of -1 means always. */
export type Faults = Partial<Record<'fail' | 'delay' | 'wait', Record<string, number>>>;

export interface ServerFields extends Record<string, unknown> {
  zone?: 'zone-a' | 'zone-b';
  /** `compute-1` to `compute-4`. The odd ones are in `zone-a`. */
  host?: string;
  metadata?: Record<string, string>;
}

export interface LoggedRequest {
  service: string;
  method: string;
  path: string;
  status: number;
  client: string;
}

/** The running lab in `LAB_DIR`. Its clouds are `lab-demo` and `lab-admin`; what is seeded belongs to `demo`. */
export class Lab {
  readonly folder = process.env.LAB_DIR ?? '';
  demo!: OpenStackApi;
  admin!: OpenStackApi;

  async open() {
    if (!this.folder || !existsSync(join(this.folder, 'run', 'nova.pid'))) {
      throw new Error('No lab is up in LAB_DIR. Use `npm run test:lab`, which starts one (see test/lab/README.md).');
    }
    const keystoneUrl = `http://127.0.0.1:${this.read('port-base').trim()}`;
    const logIn = (username: string) => OpenStackApi.logIn({ keystoneUrl, username, password: PASSWORD });
    [this.demo, this.admin] = await Promise.all([logIn('demo'), logIn('admin')]);
    return this;
  }

  cloudsYaml() {
    return this.read('clouds.yaml');
  }

  /**
   * An ACTIVE server, with `fields` added to Nova's request. A `zone` pins it to that zone. A `host` leaves it free to
   * migrate to any other, and the server then belongs to `admin`, who alone may choose one.
   */
  async seedServer(faults: Faults = {}, { zone, metadata, ...fields }: ServerFields = {}): Promise<string> {
    const server = {
      name: nameFor('server'),
      imageRef: LAB_IMAGE,
      flavorRef: '1',
      networks: 'none',
      availability_zone: zone,
      ...fields,
    };
    const owner = fields.host ? this.admin : this.demo;
    const created = await owner.call('nova', 'POST', '/servers', {
      server: { ...server, metadata: { ...metadata, ...labKeys(faults) } },
    });
    const { id } = created.server;
    await eventually(async () => (await owner.server(id)).status === 'ACTIVE', `server ${id} to be built`, 110_000);
    return id;
  }

  /** An available volume. `fields` add to Cinder's request. */
  async seedVolume(faults: Faults = {}, fields: object = {}): Promise<string> {
    const volume = { name: nameFor('volume'), size: 1, metadata: labKeys(faults), ...fields };
    const { id } = (await this.demo.call('cinder', 'POST', '/volumes', { volume })).volume;
    await eventually(async () => (await this.demo.volume(id)).status === 'available', `volume ${id} to be created`);
    return id;
  }

  async seedMultiattachVolume(faults: Faults = {}) {
    const type = { name: nameFor('multiattach'), extra_specs: { multiattach: '<is> True' } };
    await this.admin.call('cinder', 'POST', '/types', { volume_type: type });
    return this.seedVolume(faults, { volume_type: type.name });
  }

  /** An ACTIVE server whose root disk is a volume that goes with it. */
  async seedVolumeBackedServer() {
    const volumeId = await this.seedVolume({}, { imageRef: LAB_IMAGE });
    const root = { uuid: volumeId, source_type: 'volume', destination_type: 'volume', boot_index: 0 };
    const fields = { imageRef: '', block_device_mapping_v2: [{ ...root, delete_on_termination: true }] };
    return { serverId: await this.seedServer({}, fields), volumeId };
  }

  /** A node in `enroll`, with the lab's pretend hardware. `fields` add to Ironic's request. */
  async seedNode(faults: Faults = {}, fields: object = {}): Promise<string> {
    const node = { name: nameFor('node'), driver: 'lab', extra: labKeys(faults), ...fields };
    return (await this.demo.call('ironic', 'POST', '/v1/nodes', node)).uuid;
  }

  /** Adds faults to a node that exists. */
  async setNodeFaults(id: string, faults: Faults) {
    const patch = Object.entries(labKeys(faults)).map(([key, value]) => ({ op: 'add', path: `/extra/${key}`, value }));
    await eventually(() => this.demo.call('ironic', 'PATCH', `/v1/nodes/${id}`, patch), `node ${id} to be unlocked`);
  }

  /** Also enables every compute service. With its service forced down, a server goes at once, whatever its faults. */
  async removeServers(ids: string[]) {
    const { services } = await this.admin.call('nova', 'GET', '/os-services?binary=nova-compute');
    const setAll = (body: object) =>
      Promise.all(services.map(({ id }: { id: string }) => this.admin.call('nova', 'PUT', `/os-services/${id}`, body)));
    await setAll({ forced_down: true });
    // One that was already being deleted may be gone by now.
    const isGone = async (id: string) => (await this.admin.send('nova', 'DELETE', `/servers/${id}`)).status === 404;
    await Promise.all(ids.map((id) => eventually(() => isGone(id), `server ${id} to be deleted`)));
    await setAll({ forced_down: false, status: 'enabled' });
  }

  /** Call it before draining a host: other files leave servers on any host, and Nova cannot migrate some of them. */
  async emptyComputeHosts() {
    const { servers } = await this.admin.call('nova', 'GET', '/servers?all_tenants=1');
    if (servers.length > 0 && !process.env.LAB_DISPOSABLE) throw new Error('These tests need a lab with no servers.');
    await this.removeServers(servers.map(({ id }: { id: string }) => id));
  }

  /** Rackhand's writes to a path that contains the ID, from the services' own access log. */
  writes(id: string): LoggedRequest[] {
    return this.read('log', 'access.jsonl')
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.includes(id))
      .map((line) => JSON.parse(line) as LoggedRequest)
      .filter(({ method, path, client }) => method !== 'GET' && path.includes(id) && /^rackhand/i.test(client));
  }

  private read(...path: string[]) {
    return readFileSync(join(this.folder, ...path), 'utf8');
  }
}

/**
 * The lab, and a rig whose workers have its clouds, for a whole test file. Rigs in one namespace would share the lab's
 * ledger and freeze, which may still be on the task queue of a rig that has closed.
 */
export function useLab(options: RigOptions = {}) {
  const lab = new Lab();
  const rig = new Rig();
  beforeAll(async () => {
    const namespace = `lab-${randomUUID()}`;
    await Promise.all([lab.open(), createNamespace(namespace)]);
    await rig.open({ ...options, namespace, files: { 'clouds.yaml': lab.cloudsYaml(), ...options.files } });
  });
  afterAll(() => rig.close());
  return { lab, rig };
}

function labKeys(faults: Faults): Record<string, string> {
  return Object.fromEntries(
    Object.entries(faults).flatMap(([kind, byOperation]) =>
      Object.entries(byOperation).map(([operation, value]) => [`lab_${kind}_${operation}`, String(value)]),
    ),
  );
}

function nameFor(kind: string) {
  return `${kind}-${randomUUID().slice(0, 8)}`;
}
