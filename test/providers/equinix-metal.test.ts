import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Cloud } from '../../src/providers/cloud';
import { equinixMetal } from '../../src/providers/equinix-metal';
import { CallFailure } from '../../src/providers/errors';
import { observe, drive, kitFor } from '../support/provider';

interface Answer {
  status: number;
  body?: unknown;
}

const ID = 'dddddddd-0000-4000-8000-000000000001';
const RESERVATION = 'aaaaaaaa-0000-4000-8000-000000000001';
const NOT_FOUND = { status: 404, body: { errors: ['Not found'] } };
const FORBIDDEN = { status: 403, body: { errors: ['You are not authorized to view this device'] } };
const released = { kind: 'hostReleased', hostId: ID, tenancy: ID, location: { project: 'p1' } } as const;
const watched = { kind: 'reservationObserved', reservationId: RESERVATION } as const;
const recordings = join(__dirname, '../../../shared/recorded/equinix-metal');

let answer: (request: string) => Answer;
let requests: string[];
let env: Record<string, string>;
let cloud: Cloud;
const server = createServer((request, response) => {
  const line = `${request.method} ${request.url?.replace('/metal/v1', '')}`;
  requests.push(line);
  const { status, body } = answer(line);
  response.writeHead(status).end(typeof body === 'string' ? body : JSON.stringify(body));
});

const device = (fields = {}) => ({
  status: 200,
  body: {
    id: ID,
    state: 'active',
    root_password: 'root-secret-1',
    hardware_reservation: { href: `/metal/v1/hardware-reservations/${RESERVATION}` },
    ...fields,
  },
});
const page = (key: string, ids: string[], meta = {}) => ({
  status: 200,
  body: { [key]: ids.map((id) => ({ id })), meta: { next: null, ...meta } },
});
const deleted = () => requests.includes(`DELETE /devices/${ID}`);

beforeAll(async () => {
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  env = {
    METAL_AUTH_TOKEN: 'metal-token',
    EQUINIX_API_ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  };
  cloud = equinixMetal.find('equinix-metal', env)!(kitFor());
});
afterAll(() => {
  server.close();
  server.closeAllConnections();
});
beforeEach(() => {
  requests = [];
});

describe('deprovisioning on Equinix Metal', () => {
  it('notes the reservation and drops the root password', async () => {
    answer = () => device();
    const observation = await observe(cloud, released);
    expect(observation.facts).toMatchObject({ tenancy: ID, reservationId: RESERVATION });
    expect(JSON.stringify(observation)).not.toContain('root-secret');
  });

  it('shows what protection matches, and leaves unknown what the reply omits', async () => {
    answer = () => device({ hostname: 'db-1', tags: ['keep'], facility: { code: 'da11' } });
    expect((await observe(cloud, released)).facts).toMatchObject({ name: 'db-1', tags: ['keep'], zone: 'da11' });
    answer = () => device();
    expect((await observe(cloud, released)).facts).toMatchObject({ name: undefined, tags: undefined, zone: undefined });
  });

  it('waits for a device that is provisioning, deletes it and reads its absence back', async () => {
    answer = (line) =>
      line.startsWith('DELETE')
        ? { status: 204 }
        : deleted()
          ? NOT_FOUND
          : device(requests.length < 3 ? { state: 'provisioning' } : {});
    expect((await drive(cloud, released)).observation.facts).toEqual({ exists: false, location: { project: 'p1' } });
    expect(requests.indexOf(`DELETE /devices/${ID}`)).toBeGreaterThan(2);
  });

  it('refuses a locked device, erase: false and abandoning', async () => {
    answer = () => device({ locked: true });
    expect((await observe(cloud, released)).next).toMatchObject({ type: 'Protected' });
    expect((await observe(cloud, { ...released, erase: false })).next).toMatchObject({ type: 'Unsupported' });
    expect((await observe(cloud, { ...released, kind: 'hostRemoved', abandon: true })).next).toMatchObject({
      type: 'OperationFailed',
    });
  });

  it("fails with the provider's reason when the device outlives its deletion", async () => {
    const events = { status: 200, body: { events: [{ interpolated: 'Deprovision failed' }] } };
    answer = (line) => (line.endsWith('/events') ? events : device(deleted() ? { state: 'failed' } : {}));
    expect((await drive(cloud, released, { maxAttempts: 1 })).failures).toEqual([
      expect.stringContaining('Deprovision failed'),
    ]);
  });

  it('takes a 403 for gone only if every page of the project lacks the device', async () => {
    const listing = (last: Answer) => (line: string) =>
      line.includes('?page=1&')
        ? page('devices', ['a'], { next: { href: 'x' }, total: 2 })
        : line.includes('?page=2&')
          ? last
          : FORBIDDEN;
    answer = listing(page('devices', ['b']));
    expect((await observe(cloud, released)).facts.exists).toBe(false);
    for (const last of [page('devices', [ID]), FORBIDDEN]) {
      answer = listing(last);
      await expect(observe(cloud, released)).rejects.toMatchObject({ type: 'Unauthorized' });
    }
    answer = listing(page('devices', [], { total: 1 }));
    await expect(observe(cloud, released)).rejects.toBeInstanceOf(CallFailure);
  });

  it('asks for the project when a device answers 403 and none is known', async () => {
    answer = () => FORBIDDEN;
    await expect(observe(cloud, { kind: 'hostObserved', hostId: ID })).rejects.toMatchObject({
      type: 'Unauthorized',
      message: expect.stringContaining('METAL_PROJECT_ID'),
    });
    expect(requests).toHaveLength(1);
  });

  it('proves a token without a project', async () => {
    answer = () => NOT_FOUND;
    await cloud.check({ purpose: 'act' });
    answer = () => ({ status: 401, body: { error: 'Invalid authentication token' } });
    await expect(cloud.check({ purpose: 'act' })).rejects.toMatchObject({ type: 'Unauthorized' });
  });

  it("does not take a proxy's 404 for gone", async () => {
    answer = () => ({ status: 404, body: '<html>Not found</html>' });
    await expect(observe(cloud, released)).rejects.toBeInstanceOf(CallFailure);
  });

  it('reads a reservation by its ID, and says when it is a spare or unknown', async () => {
    answer = () => ({ status: 200, body: { id: RESERVATION, provisionable: false, device: null, spare: true } });
    expect((await observe(cloud, watched)).message).toContain('spare');
    expect(requests).toEqual([`GET /hardware-reservations/${RESERVATION}`]);
    answer = () => NOT_FOUND;
    expect((await observe(cloud, watched)).next).toMatchObject({ type: 'NotFound' });
  });

  it("takes the token and project from the metal CLI's file", async () => {
    const folder = mkdtempSync(join(tmpdir(), 'rackhand-metal-'));
    writeFileSync(join(folder, 'metal.yaml'), 'token: file-token\nproject-id: p9\n');
    const fromFile = equinixMetal.find('equinix-metal', {
      ...env,
      METAL_AUTH_TOKEN: '',
      METAL_CONFIG: join(folder, 'metal.yaml'),
    })!(kitFor());
    rmSync(folder, { recursive: true });
    answer = () => page('devices', []);
    await fromFile.check({ purpose: 'act' });
    expect(requests).toEqual(['GET /projects/p9/devices?per_page=1']);
    expect(equinixMetal.list({})).toEqual([]);
  });
});

(existsSync(recordings) ? describe : describe.skip)(
  'Equinix Metal recordings (skipped without ../shared/recorded)',
  () => {
    const exchanges = (file: string) => JSON.parse(readFileSync(join(recordings, `${file}.json`), 'utf8')).exchanges;
    const RIVAL = ID.replace(/1$/, '2');

    it.each([
      [
        'reservation-released',
        [
          [ID, false],
          [undefined, false],
          [undefined, true],
        ],
      ],
      [
        'reservation-claimed-by-another-device',
        [
          [ID, false],
          [undefined, false],
          [RIVAL, false],
          [RIVAL, false],
        ],
      ],
    ])('follows %s', async (file, expected) => {
      const seen = [];
      for (const exchange of exchanges(file).filter(({ path }: { path: string }) => path.includes('reservations'))) {
        answer = () => exchange;
        const { reservation } = (await observe(cloud, watched)).facts;
        seen.push([reservation?.hostId, reservation?.provisionable]);
      }
      expect(seen).toEqual(expected);
    });

    it('reads a queued device, an active one, its listing and its events', async () => {
      const [queued] = exchanges('create-device-queued');
      answer = () => queued;
      expect((await observe(cloud, { ...released, hostId: queued.body.id, tenancy: queued.body.id })).next.kind).toBe(
        'wait',
      );
      const [listing] = exchanges('list-devices-active');
      const [body] = listing.body.devices;
      answer = (line) =>
        line.endsWith('/events') ? exchanges('device-power-events-page-1-of-5')[0] : { status: 200, body };
      const observation = await observe(cloud, { ...released, hostId: body.id, tenancy: body.id }, [
        { name: 'delete', stamp: '' },
      ]);
      expect(observation).toMatchObject({
        message: expect.stringContaining('Reboot operation queued'),
        facts: { location: { zone: 'ams1' } },
      });
      answer = (line) => (line.includes('/projects/') ? listing : exchanges('errors-reconstructed')[0]);
      expect((await observe(cloud, released)).facts.exists).toBe(false);
    });

    it('tells a busy device from a locked one', async () => {
      const [, provisioning, locked] = exchanges('errors-reconstructed');
      const refusals = [provisioning, locked];
      answer = (line) => (line.startsWith('DELETE') ? refusals.shift() : device());
      await expect(drive(cloud, released)).rejects.toMatchObject({ type: 'Protected' });
    });
  },
);
