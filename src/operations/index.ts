import type { z } from 'zod';
import type { onExisting } from '../contract/inputs';
import { attachVolume, detachVolume } from './change-volume';
import type { Definition } from './definition';
import { deleteVolume } from './delete-volume';
import { deprovisionHost } from './deprovision-host';
import { inspectHost } from './inspect-host';
import { maintainMachine } from './maintain-machine';
import { moveVolume } from './move-volume';
import { provisionHost } from './provision-host';
import { registerHost } from './register-host';
import { setPower } from './set-power';
import { terminateServer } from './terminate-server';

/** The workflows that do one thing to one resource and end. Editors show these comments on the SDK's methods. */
export const operations = {
  /** Deletes a server, and keeps its volumes unless asked not to. */
  terminateServer,
  /** Attaches a volume to a server. */
  attachVolume,
  /** Detaches a volume from a server. */
  detachVolume,
  /** Moves a volume to another server, and puts it back if the attach fails. */
  moveVolume,
  /** Deletes a volume that no server has. */
  deleteVolume,
  /** Powers a server or host on or off, or reboots it. */
  setPower,
  /** Runs commands on a server or host, and reboots it if that is asked for or needed. */
  maintainMachine,
  /** Records a bare-metal host and verifies its BMC. */
  registerHost,
  /** Discovers a host's hardware. */
  inspectHost,
  /** Deploys an image on a host. */
  provisionHost,
  /** Takes a host from its tenant and cleans it. */
  deprovisionHost,
};

export type OperationName = keyof typeof operations;

/** The fields that shared code may read of any parsed input. */
export type CommonInput = z.output<z.ZodObject<typeof onExisting>>;
export type AnyOperation = Definition<CommonInput, object>;

export function isOperation(name: string): name is OperationName {
  return Object.hasOwn(operations, name);
}

/** Its functions must be given an input that is valid for this name. */
export function operationNamed(name: string): AnyOperation {
  if (!isOperation(name)) throw new Error(`There is no operation "${name}".`);
  return operations[name] as unknown as AnyOperation;
}
