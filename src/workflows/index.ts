export { attachVolume, detachVolume } from './volumes/change-volume';
export { deleteVolume } from './volumes/delete-volume';
export { moveVolume } from './volumes/move-volume';
export { deprovisionHost } from './hosts/deprovision-host';
export { inspectHost } from './hosts/inspect-host';
export { manageHost } from './hosts/manage/manage-host';
export { provisionHost } from './hosts/provision-host';
export { registerHost } from './hosts/register-host';
export { runFleet } from './fleet/run-fleet';
export { setPower } from './servers/set-power';
export { terminateServer } from './servers/terminate-server';

// Started by the workflows above, never by callers.
export { serverLock } from './engine/lock/server-lock';
export { ledger, ledgerKeeper } from './ledger';
export { sendNotification } from './send-notification';
export { marker as holdMarker, marker as hostManagerMarker } from './engine/marker';

// Started by workers.
export { looseEnds } from './loose-ends';

// Started by `rackhand check`.
export { checkWorker } from './check-worker';
