// `rackhand/workflow`. Callers bundle this into their workflows, so it loads neither the client nor the schemas.
import { childRunner } from './sdk/children';

export { type ChildHandle, RackhandFailure, start } from './sdk/children';
export type * from './sdk/types';

/** Deletes a server, and keeps its volumes unless asked not to. */
export const terminateServer = childRunner('terminateServer');
/** Attaches a volume to a server. */
export const attachVolume = childRunner('attachVolume');
/** Detaches a volume from a server. */
export const detachVolume = childRunner('detachVolume');
/** Moves a volume to another server, and puts it back if the attach fails. */
export const moveVolume = childRunner('moveVolume');
/** Deletes a volume that no server has. */
export const deleteVolume = childRunner('deleteVolume');
/** Powers a server or host on or off, or reboots it. */
export const setPower = childRunner('setPower');
/** Runs commands on a server or host, and reboots it if that is asked for or needed. */
export const maintainMachine = childRunner('maintainMachine');
/** Records a bare-metal host and verifies its BMC. */
export const registerHost = childRunner('registerHost');
/** Discovers a host's hardware. */
export const inspectHost = childRunner('inspectHost');
/** Deploys an image on a host. */
export const provisionHost = childRunner('provisionHost');
/** Takes a host from its tenant and cleans it. */
export const deprovisionHost = childRunner('deprovisionHost');
/** Holds a host in a desired state. It ends only when cancelled or released, so most callers want `start`. */
export const manageHost = childRunner('manageHost');
/** Runs many operations, a few at a time. */
export const runFleet = childRunner('runFleet');
