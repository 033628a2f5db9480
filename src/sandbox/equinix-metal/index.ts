import { randomUUID } from 'node:crypto';
import { header, json, type Behaviour, type Core } from '../core';
import { Account, type DeviceSpec, type ReservationSpec } from './account';
import { Api, type Settings } from './api';
import { API, SERVICE } from './model';
import type { Device, DeviceOperation, DeviceState, Project, Reservation, ReservationOperation } from './model';

export type { Device, DeviceSpec, Project, Reservation, ReservationSpec };

export interface EquinixMetalOptions extends Partial<Settings> {
  token?: string;
  projectId?: string;
}

/** Equinix Metal. Resources and `settings` are live objects: set their fields and `behaviour` directly. */
export class EquinixMetal {
  /** The host alone, without `/metal/v1`. */
  url = '';
  token: string;
  readonly settings: Settings;
  readonly project: Project;
  readonly deviceDefaults: Behaviour<DeviceOperation>;
  readonly reservationDefaults: Behaviour<ReservationOperation>;
  private readonly account: Account;

  constructor(
    private readonly core: Core,
    options: EquinixMetalOptions,
  ) {
    const { projectId = '66666666-7777-4888-9999-000000000000', hrefPrefix = API, maxPerPage = 100 } = options;
    this.token = options.token ?? 'sandbox-metal-auth-token';
    this.settings = { hrefPrefix, maxPerPage };
    this.account = new Account(core, projectId);
    this.project = this.addProject({ id: projectId });
    this.deviceDefaults = this.account.deviceDefaults;
    this.reservationDefaults = this.account.reservationDefaults;
  }

  async start(): Promise<this> {
    const service = await this.core.serve({
      name: SERVICE,
      router: new Api(this.account, this.settings).routes(),
      errorBody: (_status, message) => ({ errors: [message] }),
      notFound: () => json(404, { errors: ['Not found'] }),
      around: async (request, next) => {
        const known = header(request, 'x-auth-token') === this.token;
        const reply = known ? await next() : json(401, { error: 'Invalid authentication token' });
        return { ...reply, headers: { 'x-request-id': randomUUID() } };
      },
    });
    this.url = service.url;
    return this;
  }

  env(): Record<string, string> {
    return { EQUINIX_API_ENDPOINT: this.url, METAL_AUTH_TOKEN: this.token, METAL_PROJECT_ID: this.project.id };
  }

  addProject({ id = randomUUID(), name = 'sandbox', accessible = true }: Partial<Project> = {}): Project {
    const project = { id, name, accessible };
    this.account.projects.set(id, project);
    return project;
  }

  /** An active, on-demand device, unless the spec says otherwise. It stays in its state until `provision` or a request. */
  addDevice(spec: DeviceSpec = {}): Device {
    return this.account.addDevice(spec, 'control');
  }

  /** Free, until a device is added with its `reservationId`. */
  addReservation(spec: ReservationSpec = {}): Reservation {
    return this.account.addReservation(spec);
  }

  device(id: string): Device | undefined {
    return this.account.devices.get(id);
  }

  devices(): Device[] {
    return [...this.account.devices.values()];
  }

  reservation(id: string): Reservation {
    return this.account.reservation(id);
  }

  /** Takes a device through `provisioning` to its end. */
  provision(deviceId: string): void {
    this.account.provision(this.require(deviceId));
  }

  /** Puts a device in a state and leaves it there, ending whatever it was doing. */
  setState(deviceId: string, state: DeviceState): void {
    this.account.setState(this.require(deviceId), state, 'control');
  }

  private require(id: string): Device {
    const device = this.device(id);
    if (!device) throw new Error(`The sandbox has no Equinix Metal device ${id}`);
    return device;
  }
}

export function startEquinixMetal(core: Core, options: EquinixMetalOptions = {}): Promise<EquinixMetal> {
  return new EquinixMetal(core, options).start();
}
