import type { Account } from './account';
import { API, isProvisionable, type Device, type Project, type Reservation } from './model';

const time = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

/** Related objects are only an `href`, unless the request's `include` names them. */
export class Views {
  constructor(
    private readonly account: Account,
    private readonly hrefPrefix: '' | typeof API,
    private readonly include: string[] = [],
  ) {}

  href(path: string): { href: string } {
    return { href: this.hrefPrefix + path };
  }

  project({ id, name }: Project): object {
    return { id, name, ...this.href(`/projects/${id}`) };
  }

  device(device: Device): object {
    const { id, hostname, state, tags, locked } = device;
    const reservation = this.account.reservations.get(device.reservationId ?? '');
    const address = { address_family: 4, public: true, address: `192.0.2.${id.charCodeAt(0)}`, cidr: 31 };
    return {
      id,
      short_id: id.slice(0, 8),
      hostname,
      description: null,
      state,
      tags,
      locked,
      billing_cycle: 'hourly',
      user: 'root',
      root_password: device.rootPassword,
      userdata: device.userData,
      created_at: time(device.createdAt),
      updated_at: time(device.updatedAt),
      operating_system: { slug: 'ubuntu_22_04', name: 'Ubuntu 22.04 LTS', distro: 'ubuntu', version: '22.04' },
      facility: { code: 'da11', name: 'Dallas, TX' },
      plan: { slug: 'c3.small.x86', name: 'c3.small.x86' },
      project: this.projectReference(device.projectId),
      ip_addresses: state === 'queued' ? [] : [address],
      volumes: [],
      ...(reservation && {
        hardware_reservation: this.include.includes('hardware_reservation')
          ? this.nested().reservation(reservation)
          : this.href(`/hardware-reservations/${reservation.id}`),
      }),
      ...this.href(`/devices/${id}`),
    };
  }

  reservation(reservation: Reservation, provisionable = isProvisionable(reservation)): object {
    const { id, deviceId, spare, needOfService } = reservation;
    return {
      id,
      short_id: id.slice(0, 8),
      device: deviceId === null ? null : this.deviceReference(deviceId),
      provisionable,
      spare,
      need_of_service: needOfService,
      project: this.projectReference(reservation.projectId),
      ...this.href(`/hardware-reservations/${id}`),
    };
  }

  private deviceReference(id: string): object {
    if (!this.include.includes('device')) return this.href(`/devices/${id}`);
    const device = this.account.devices.get(id);
    return device ? this.nested().device(device) : { id, ...this.href(`/devices/${id}`) };
  }

  private projectReference(id: string): object {
    const project = this.include.includes('project') && this.account.projects.get(id);
    return project ? this.project(project) : this.href(`/projects/${id}`);
  }

  private nested(): Views {
    return new Views(this.account, this.hrefPrefix);
  }
}
