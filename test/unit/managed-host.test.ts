import type { CarriedHost } from '../../src/model/stored/managed-host';
import { fromCarried, toCarried } from '../../src/workflows/hosts/manage/state';

const unset = {
  established: false,
  registered: false,
  verifying: false,
  reimage: false,
  tearingDown: false,
  handedOn: false,
};
const registered = { established: true, registered: true };
const rest = { hostId: 'host', inspected: true, failedDeploys: 2 };

test.each([
  ['new', 'none', {}],
  ['registered', 'none', registered],
  ['verifying', 'none', { ...registered, verifying: true }],
  ['record-lost', 'requested', { established: true, reimage: true }],
  ['registered', 'tearing-down', { ...registered, reimage: true, tearingDown: true }],
  ['registered', 'reassigned', { ...registered, reimage: true, handedOn: true }],
])("registration %s with reimage %s is carried in release 0.1.0's flags", (registration, reimage, flags) => {
  const state = fromCarried({ ...rest, ...flags } as CarriedHost);
  expect(state).toEqual({ ...rest, registration, reimage });
  expect(toCarried(state)).toEqual({ ...rest, ...unset, ...flags });
});

test.each([
  [{ verifying: true }, { registration: 'new' }],
  [{ established: true, verifying: true }, { registration: 'record-lost' }],
  [{ reimage: true, tearingDown: true, handedOn: true }, { reimage: 'reassigned' }],
  [{ handedOn: true }, { reimage: 'reassigned' }],
])('the flags %j of release 0.1.0 read as %j', (flags, state) => {
  expect(fromCarried(flags as CarriedHost)).toMatchObject(state);
});
