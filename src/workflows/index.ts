// The build adds each operation's workflow: see build/stories.ts.
export { manageHost } from './hosts/manage/manage-host';
export { runFleet } from './fleet/run-fleet';
export { freeze, thaw } from './freeze';

// Started by other workflows, never by callers.
export { serverLock } from './engine/lock/server-lock';
export { ledger, ledgerKeeper } from './ledger';
export { sendNotification } from './send-notification';
export { marker as controlPlaneMarker, marker as holdMarker, marker as hostManagerMarker } from './engine/marker';

// Started by workers.
export { looseEnds } from './loose-ends';

// Started by a freeze.
export { freezeAudit, freezeMarker } from './freeze';

// Started by `rackhand check`.
export { checkWorker } from './check-worker';

// Started by `rackhand get`, and to find the ID for a name.
export { listResources } from './list-resources';
