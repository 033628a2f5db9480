export { attachVolume, detachVolume } from './change-volume';
export { deprovisionHost } from './deprovision-host';
export { inspectHost } from './inspect-host';
export { manageHost } from './manage-host';
export { provisionHost } from './provision-host';
export { registerHost } from './register-host';
export { runFleet } from './run-fleet';
export { setPower } from './set-power';
export { terminateServer } from './terminate-server';

// Started by the workflows above, never by callers.
export { serverLock } from './lock/server-lock';
export { hostManagerMarker } from './manage/marker';
