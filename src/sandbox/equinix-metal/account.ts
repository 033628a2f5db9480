import { randomUUID } from 'node:crypto';
import { Behaviour, type BehaviourSpec, type Core } from '../core';
import { isProvisionable, SERVICE } from './model';
import type { Device, DeviceOperation, Project, Reservation, ReservationOperation, ReservationPhase } from './model';

export interface DeviceSpec
  extends
    Partial<Omit<Device, 'createdAt' | 'updatedAt' | 'behaviour' | 'cancelTransition'>>,
    BehaviourSpec<DeviceOperation> {}

export interface ReservationSpec
  extends Partial<Omit<Reservation, 'deviceId' | 'behaviour'>>, BehaviourSpec<ReservationOperation> {}

/** Holds the devices and reservations, takes them through their lives, and journals every change. */
export class Account {
  readonly projects = new Map<string, Project>();
  readonly devices = new Map<string, Device>();
  readonly reservations = new Map<string, Reservation>();
  /** Devices that answer 403 and are in no listing. */
  readonly takenOut = new Set<string>();
  readonly deviceDefaults: Behaviour<DeviceOperation>;
  readonly reservationDefaults: Behaviour<ReservationOperation>;

  constructor(
    private readonly core: Core,
    private readonly projectId: string,
  ) {
    this.deviceDefaults = new Behaviour(core);
    this.reservationDefaults = new Behaviour(core);
  }

  addDevice({ delay, fail, ...spec }: DeviceSpec, cause: string): Device {
    const { id = randomUUID(), reservationId = null } = spec;
    const reservation = reservationId === null ? undefined : this.reservation(reservationId);
    const device: Device = {
      id,
      reservationId,
      projectId: spec.projectId ?? reservation?.projectId ?? this.projectId,
      hostname: spec.hostname ?? `metal-${id.slice(0, 8)}`,
      tags: spec.tags ?? [],
      state: spec.state ?? 'active',
      locked: spec.locked ?? false,
      rootPassword: spec.rootPassword ?? `sandbox-root-password-${randomUUID().slice(0, 8)}`,
      userData: spec.userData ?? '',
      forbidden: spec.forbidden ?? false,
      showsDeprovisioning: spec.showsDeprovisioning ?? false,
      goneStatus: spec.goneStatus ?? 404,
      createdAt: Date.now(),
      updatedAt: Date.now(),
      behaviour: this.deviceDefaults.forResource(id, { delay, fail }),
    };
    this.devices.set(id, device);
    this.record(id, 'state', null, device.state, cause);
    if (reservation) this.setPhase(reservation, 'held', id, cause);
    return device;
  }

  addReservation({ delay, fail, ...spec }: ReservationSpec): Reservation {
    const { id = randomUUID(), projectId = this.projectId, phase = 'free', rival } = spec;
    const { spare = false, needOfService = false, listedEarly = false } = spec;
    const behaviour = this.reservationDefaults.forResource(id, { delay, fail });
    const reservation = { id, projectId, phase, deviceId: null, spare, needOfService, listedEarly, rival, behaviour };
    this.reservations.set(id, reservation);
    this.record(id, 'state', null, phase, 'control');
    return reservation;
  }

  reservation(id: string): Reservation {
    const reservation = this.reservations.get(id);
    if (!reservation) throw new Error(`The sandbox has no hardware reservation ${id}`);
    return reservation;
  }

  setState(device: Device, state: string, cause: string): void {
    device.cancelTransition?.();
    this.record(device.id, 'state', device.state, state, cause);
    Object.assign(device, { state, updatedAt: Date.now() });
  }

  provision(device: Device): void {
    this.setState(device, 'provisioning', 'provision');
    device.cancelTransition = device.behaviour.run('provision', (failed) => {
      if (failed && device.reservationId === null) this.remove(device, 403, 'provision failed');
      else this.setState(device, failed ? 'failed' : 'active', 'provision');
    });
  }

  delete(device: Device): void {
    if (device.state === 'deprovisioning' || device.behaviour.takeFailure('delete')) return;
    const finish = (failed: boolean): void => this.remove(device, failed ? 403 : device.goneStatus, 'delete');
    if (!device.showsDeprovisioning) return finish(device.behaviour.takeFailure('deprovision'));
    this.setState(device, 'deprovisioning', 'delete');
    device.cancelTransition = device.behaviour.run('deprovision', finish);
  }

  remove(device: Device, answer: 403 | 404, cause: string): void {
    device.cancelTransition?.();
    this.devices.delete(device.id);
    if (answer === 403) this.takenOut.add(device.id);
    this.record(device.id, 'state', device.state, null, cause);
    if (device.reservationId !== null) this.recycle(this.reservation(device.reservationId), cause);
  }

  private recycle(reservation: Reservation, cause: string): void {
    this.setPhase(reservation, 'lingering', reservation.deviceId, cause);
    reservation.behaviour.run('linger', () => {
      if (reservation.phase !== 'lingering') return;
      this.setPhase(reservation, 'wiping', null, cause);
      reservation.behaviour.run('wipe', (failed) => {
        if (failed) reservation.needOfService = true;
        else if (reservation.phase === 'wiping') this.free(reservation);
      });
    });
  }

  private free(reservation: Reservation): void {
    this.setPhase(reservation, 'free', null, 'wiped');
    const { rival } = reservation;
    if (!rival) return;
    reservation.rival = undefined;
    const claim = (): void => {
      if (!isProvisionable(reservation)) return;
      this.provision(this.addDevice({ hostname: 'rival', state: 'queued', reservationId: reservation.id }, 'rival'));
    };
    if (rival.afterMs === undefined) claim();
    else this.core.scheduler.after(rival.afterMs, claim);
  }

  private setPhase(reservation: Reservation, phase: ReservationPhase, deviceId: string | null, cause: string): void {
    this.record(reservation.id, 'state', reservation.phase, phase, cause);
    this.record(reservation.id, 'tenancy', reservation.deviceId, deviceId, cause);
    Object.assign(reservation, { phase, deviceId });
  }

  private record(resource: string, field: string, from: string | null, to: string | null, cause: string): void {
    this.core.journal.recordChange({ service: SERVICE, resource, field, from, to, cause });
  }
}
