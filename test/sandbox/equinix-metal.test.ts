import { Core } from '../../src/sandbox/core';
import { startEquinixMetal, type EquinixMetal } from '../../src/sandbox/equinix-metal';
import { answerOf, exchanges, shapeDifferences, testWithRecordings } from './recorded-shapes';

let core: Core;
let metal: EquinixMetal;

beforeEach(async () => {
  core = new Core({ delayMs: 1 });
  metal = await startEquinixMetal(core);
});
afterEach(() => core.close());

const call = (method: string, path: string, token = metal.token) =>
  answerOf(fetch(`${metal.url}/metal/v1/${path}`, { method, headers: { 'x-auth-token': token } }));
const read = async (path: string) => (await call('GET', path)).body;

test('a wrong token is refused, and the right one is shown the root password', async () => {
  const device = metal.addDevice();
  expect((await call('GET', `devices/${device.id}`, 'wrong')).status).toBe(401);
  expect((await read(`devices/${device.id}`)).root_password).toBe(device.rootPassword);
});

test.each([
  [{ state: 'provisioning' }, 422],
  [{ locked: true }, 422],
  [{ forbidden: true }, 403],
  [{ fail: { delete: 1 } }, 204],
])('a device with %j survives a DELETE that answers %i', async (spec, status) => {
  const { id } = metal.addDevice(spec);
  expect((await call('DELETE', `devices/${id}`)).status).toBe(status);
  expect((await read(`projects/${metal.project.id}/devices`)).devices).toMatchObject([{ id }]);
});

test('a device that fails to deprovision answers 403 and is in no listing', async () => {
  const { id } = metal.addDevice({ fail: { deprovision: 1 } });
  await call('DELETE', `devices/${id}`);
  expect((await call('GET', `devices/${id}`)).status).toBe(403);
  expect((await read(`projects/${metal.project.id}/devices`)).devices).toEqual([]);
});

test('a listing has ten devices to a page', async () => {
  for (let count = 0; count < 11; count++) metal.addDevice();
  const path = `projects/${metal.project.id}/devices`;
  expect((await read(path)).meta).toMatchObject({ total: 11, next: { href: `/metal/v1/${path}?page=2` } });
  expect(await read(`${path}?page=2`)).toMatchObject({ devices: [{}], meta: { next: null } });
});

test('a reservation lingers, is wiped and comes free, which its listing can say too early', async () => {
  const reservation = metal.addReservation({ listedEarly: true });
  const { id } = metal.addDevice({ reservationId: reservation.id });
  const [linger, wipe] = [reservation.behaviour.hold('linger'), reservation.behaviour.hold('wipe')];
  const path = `hardware-reservations/${reservation.id}`;
  await call('DELETE', `devices/${id}`);
  expect((await read(path)).device).toEqual({ href: `/metal/v1/devices/${id}` });
  linger.release();
  await wipe.arrived;
  expect(await read(path)).toMatchObject({ device: null, provisionable: false });
  expect(await read(`projects/${metal.project.id}/hardware-reservations`)).toMatchObject({
    hardware_reservations: [{ provisionable: true }],
  });
  wipe.release();
  await core.journal.until(() => reservation.phase === 'free');
  expect(await read(path)).toMatchObject({ device: null, provisionable: true });
});

test.each([{}, { afterMs: 5 }])(
  'a rival with %j takes the reservation, and has an id only when included',
  async (rival) => {
    const reservation = metal.addReservation({ rival });
    await call('DELETE', `devices/${metal.addDevice({ reservationId: reservation.id }).id}`);
    await core.journal.until(() => metal.devices().length === 1);
    const [{ id }] = metal.devices();
    expect((await read(`hardware-reservations/${reservation.id}`)).device).toEqual({ href: `/metal/v1/devices/${id}` });
    expect((await read(`hardware-reservations/${reservation.id}?include=device`)).device.id).toBe(id);
  },
);

testWithRecordings('equinix-metal', 'answers in the recorded shapes, plus the root password', async () => {
  const locked = metal.addDevice({ locked: true });
  const [listing] = exchanges('equinix-metal/list-devices-active');
  expect(shapeDifferences(await read(`projects/${metal.project.id}/devices`), listing.body)).toEqual([
    '.devices[].root_password',
  ]);
  const { status, body } = await call('DELETE', `devices/${locked.id}`);
  expect(exchanges('equinix-metal/errors-reconstructed')).toContainEqual(expect.objectContaining({ status, body }));

  // These recordings are partial, so it is their keys that we must have.
  const { id } = metal.addReservation();
  metal.addDevice({ reservationId: id });
  const [held] = exchanges('equinix-metal/reservation-released');
  expect(shapeDifferences(held.body, await read(`hardware-reservations/${id}`))).toEqual([]);
});
