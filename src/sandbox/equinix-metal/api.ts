import { z } from 'zod';
import { json, param, Refusal, Router, type Reply, type Request } from '../core';
import type { Account } from './account';
import { API, isProvisionable, type Device, type Project, type Reservation } from './model';
import { Views } from './views';

export interface Settings {
  /** Both forms of `href` have been seen. */
  hrefPrefix: '' | typeof API;
  /** The largest page that a listing gives, whatever was asked for. */
  maxPerPage: number;
}

const paging = z.object({
  page: z.coerce.number().int().min(1).default(1),
  per_page: z.coerce.number().int().min(1).max(1000).default(10),
});
const editable = z.object({ hostname: z.string(), tags: z.array(z.string()), locked: z.boolean() }).partial();
const createBody = editable.extend({
  plan: z.string(),
  operating_system: z.string(),
  userdata: z.string().optional(),
  hardware_reservation_id: z.string().optional(),
});

export function refuse(status: number, ...errors: string[]): Refusal {
  return new Refusal(json(status, { errors }));
}

function parse<T>(schema: z.ZodType<T>, input: unknown): T {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  throw refuse(422, ...parsed.error.issues.map(({ path }) => `${path.join('.') || 'body'} is invalid`));
}

export class Api {
  constructor(
    private readonly account: Account,
    private readonly settings: Settings,
  ) {}

  routes(): Router {
    return new Router()
      .on('GET', `${API}/projects`, (request) => this.listProjects(request))
      .on('GET', `${API}/projects/:id`, (request) => json(200, this.views(request).project(this.project(request))))
      .on('GET', `${API}/projects/:id/devices`, (request) => this.listDevices(request))
      .on('POST', `${API}/projects/:id/devices`, (request) => this.create(request))
      .on('GET', `${API}/projects/:id/hardware-reservations`, (request) => this.listReservations(request))
      .on('GET', `${API}/devices/:id`, (request) => json(200, this.views(request).device(this.device(request))))
      .on('PUT', `${API}/devices/:id`, (request) => this.update(request))
      .on('DELETE', `${API}/devices/:id`, (request) => this.delete(request))
      .on('GET', `${API}/hardware-reservations/:id`, (request) => this.showReservation(request));
  }

  private listProjects(request: Request): Reply {
    const projects = [...this.account.projects.values()].filter(({ accessible }) => accessible);
    return this.page(request, 'projects', projects, (views, project) => views.project(project));
  }

  private listDevices(request: Request): Reply {
    const { id } = this.project(request);
    const tag = request.query.get('tag');
    const hostname = request.query.get('hostname') ?? '';
    const devices = [...this.account.devices.values()].filter(
      (device) => device.projectId === id && device.hostname.includes(hostname) && (!tag || device.tags.includes(tag)),
    );
    return this.page(request, 'devices', devices, (views, device) => views.device(device));
  }

  private listReservations(request: Request): Reply {
    const listedFree = (each: Reservation): boolean =>
      isProvisionable(each) || (each.listedEarly && each.phase !== 'held');
    const onlyFree = request.query.get('provisionable') === 'only';
    const reservations = this.reservationsOf(this.project(request)).filter((each) => !onlyFree || listedFree(each));
    return this.page(request, 'hardware_reservations', reservations, (views, each) =>
      views.reservation(each, listedFree(each)),
    );
  }

  private showReservation(request: Request): Reply {
    const reservation = this.account.reservations.get(idOf(request));
    if (!reservation) throw refuse(404, 'Not found');
    if (!this.mayRead(reservation.projectId))
      throw refuse(403, 'You are not authorized to view this hardware reservation');
    return json(200, this.views(request).reservation(reservation));
  }

  private create(request: Request): Reply {
    const project = this.project(request);
    const { hardware_reservation_id: wanted, userdata: userData, ...fields } = parse(createBody, request.body);
    const reservationId = wanted === undefined ? null : this.pickReservation(project, wanted).id;
    const spec = { ...fields, userData, reservationId, projectId: project.id, state: 'queued' };
    const device = this.account.addDevice(spec, 'create');
    request.resource = device.id;
    const reply = json(201, this.views(request).device(device));
    this.account.provision(device);
    return reply;
  }

  private pickReservation(project: Project, wanted: string): Reservation {
    const next = wanted === 'next-available';
    const reservation = this.reservationsOf(project).find((each) =>
      next ? isProvisionable(each) : each.id === wanted,
    );
    if (!reservation && next)
      throw refuse(503, 'There are no available hardware reservations for selected plan and facility');
    if (!reservation) throw refuse(404, 'Not found');
    if (!isProvisionable(reservation)) throw refuse(422, 'Server is not provisionable');
    return reservation;
  }

  private update(request: Request): Reply {
    return json(200, this.views(request).device(Object.assign(this.device(request), parse(editable, request.body))));
  }

  private delete(request: Request): Reply {
    const device = this.device(request);
    if (device.locked) throw refuse(422, 'Cannot delete a locked item');
    if (['queued', 'provisioning'].includes(device.state))
      throw refuse(422, 'Cannot delete a device while it is provisioning');
    this.account.delete(device);
    return json(204);
  }

  /** Also journals what the request met, for checkers. A device is its own tenancy. */
  private device(request: Request): Device {
    const id = idOf(request);
    const device = this.account.devices.get(id);
    if (!device && !this.account.takenOut.has(id)) throw refuse(404, 'Not found');
    if (!device || device.forbidden || !this.mayRead(device.projectId)) {
      throw refuse(403, 'You are not authorized to view this device');
    }
    const { state, reservationId } = device;
    Object.assign(request.notes, { state, inTransition: /ing(_|$)|^queued$/.test(state), tenancy: id, reservationId });
    return device;
  }

  private project(request: Request): Project {
    const project = this.account.projects.get(idOf(request));
    if (!project) throw refuse(404, 'Not found');
    if (!project.accessible) throw refuse(403, 'You are not authorized to view this project');
    return project;
  }

  private mayRead(projectId: string): boolean {
    return this.account.projects.get(projectId)?.accessible ?? false;
  }

  private reservationsOf({ id }: Project): Reservation[] {
    return [...this.account.reservations.values()].filter(({ projectId }) => projectId === id);
  }

  private views({ query }: Request): Views {
    const paths = query.getAll('include').flatMap((value) => value.split(','));
    return new Views(
      this.account,
      this.settings.hrefPrefix,
      paths.map((path) => path.replace(/\..*/, '')),
    );
  }

  private page<T>(request: Request, key: string, items: T[], view: (views: Views, item: T) => object): Reply {
    const { page, per_page: asked } = parse(paging, Object.fromEntries(request.query));
    const size = Math.min(asked, this.settings.maxPerPage);
    const last = Math.max(1, Math.ceil(items.length / size));
    const views = this.views(request);
    const link = (to: number): object | null => {
      const query = new URLSearchParams(request.query);
      query.set('page', String(to));
      return to < 1 || to > last ? null : views.href(`${request.path.slice(API.length)}?${query.toString()}`);
    };
    const links = {
      first: link(1),
      previous: link(page - 1),
      self: link(page),
      next: link(page + 1),
      last: link(last),
    };
    return json(200, {
      [key]: items.slice((page - 1) * size, page * size).map((item) => view(views, item)),
      meta: { ...links, current_page: page, last_page: last, total: items.length },
    });
  }
}

function idOf(request: Request): string {
  return (request.resource = param(request, 'id').toLowerCase());
}
