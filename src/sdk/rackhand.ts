import { Client, Connection } from '@temporalio/client';
import { z } from 'zod';
import { label } from '../contract/fields';
import type { Input, WorkflowName } from '../contract/inputs';
import { parseWith } from '../contract/parse';
import type { Result } from '../contract/results';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { temporalSettings } from '../runtime/temporal-settings';
import type { StartOptions } from './controls';
import { validated } from './error';
import { type Handle, handleOf } from './handle';
import { startOrJoin } from './start';
import { WorkerCheck } from './worker-check';

export interface RackhandOptions {
  /** Stays the caller's to close. */
  client: Client;
  /** `rackhand` by default. */
  taskQueue?: string;
}

/** Each overrides the environment and the Temporal CLI's configuration file. */
export interface ConnectOptions {
  address?: string;
  namespace?: string;
  /** A profile of the Temporal CLI. */
  profile?: string;
  /** By default `TEMPORAL_TASK_QUEUE`, or else `rackhand`. */
  taskQueue?: string;
}

/** An empty value must not quietly stand for the default. */
const connectOptions = z.strictObject({ address: label, namespace: label, profile: label, taskQueue: label }).partial();

/** Starts Rackhand's workflows. The methods named after them wait for the result, or throw a `RackhandError`. */
export class Rackhand {
  readonly #client: Client;
  readonly #taskQueue: string;
  readonly #workers: WorkerCheck;
  #ownConnection?: Connection;

  constructor({ client, taskQueue = DEFAULT_TASK_QUEUE }: RackhandOptions) {
    if (!client?.workflow) throw new TypeError('Pass a Temporal client as { client }, or use Rackhand.connect().');
    this.#client = client;
    this.#taskQueue = taskQueue;
    this.#workers = new WorkerCheck(client);
  }

  /** Connects with the settings that the Temporal CLI and the worker read. */
  static async connect(options: ConnectOptions = {}): Promise<Rackhand> {
    const { env } = process;
    const given = validated(() => parseWith(connectOptions, options, 'connection options'));
    const settings = temporalSettings({
      ...env,
      TEMPORAL_ADDRESS: given.address ?? env.TEMPORAL_ADDRESS,
      TEMPORAL_NAMESPACE: given.namespace ?? env.TEMPORAL_NAMESPACE,
      TEMPORAL_PROFILE: given.profile ?? env.TEMPORAL_PROFILE,
      TEMPORAL_TASK_QUEUE: given.taskQueue ?? env.TEMPORAL_TASK_QUEUE,
    });
    const { namespace, taskQueue, dataConverter } = settings;
    const connection = await Connection.connect(settings.connection);
    const rackhand = new Rackhand({ client: new Client({ connection, namespace, dataConverter }), taskQueue });
    rackhand.#ownConnection = connection;
    return rackhand;
  }

  /** Closes the connection if `connect` opened it. Workflows go on. */
  async close(): Promise<void> {
    await this.#ownConnection?.close();
  }

  /** Starts a workflow without waiting for it. With a `workflowId`, a repeated call joins the first. */
  async start<Name extends WorkflowName>(
    workflow: Name,
    input: Input<Name>,
    { workflowId, taskQueue = this.#taskQueue }: StartOptions = {},
  ): Promise<Handle<Name>> {
    const handle = await startOrJoin(this.#client, workflow, input, { workflowId, taskQueue });
    await this.#workers.warnIfUnserved(taskQueue.trim());
    return handleOf(handle);
  }

  /** A workflow that anybody started. Does not check that it exists. */
  getHandle<Name extends WorkflowName = WorkflowName>(workflowId: string): Handle<Name> {
    return handleOf(this.#client.workflow.getHandle(workflowId));
  }

  /** Deletes a server, and keeps its volumes unless asked not to. */
  terminateServer(input: Input<'terminateServer'>, options?: StartOptions): Promise<Result<'terminateServer'>> {
    return this.#run('terminateServer', input, options);
  }

  /** Attaches a volume to a server. */
  attachVolume(input: Input<'attachVolume'>, options?: StartOptions): Promise<Result<'attachVolume'>> {
    return this.#run('attachVolume', input, options);
  }

  /** Detaches a volume from a server. */
  detachVolume(input: Input<'detachVolume'>, options?: StartOptions): Promise<Result<'detachVolume'>> {
    return this.#run('detachVolume', input, options);
  }

  /** Moves a volume to another server, and puts it back if the attach fails. */
  moveVolume(input: Input<'moveVolume'>, options?: StartOptions): Promise<Result<'moveVolume'>> {
    return this.#run('moveVolume', input, options);
  }

  /** Deletes a volume that no server has. */
  deleteVolume(input: Input<'deleteVolume'>, options?: StartOptions): Promise<Result<'deleteVolume'>> {
    return this.#run('deleteVolume', input, options);
  }

  /** Powers a server or host on or off, or reboots it. */
  setPower(input: Input<'setPower'>, options?: StartOptions): Promise<Result<'setPower'>> {
    return this.#run('setPower', input, options);
  }

  /** Records a bare-metal host and verifies its BMC. */
  registerHost(input: Input<'registerHost'>, options?: StartOptions): Promise<Result<'registerHost'>> {
    return this.#run('registerHost', input, options);
  }

  /** Discovers a host's hardware. */
  inspectHost(input: Input<'inspectHost'>, options?: StartOptions): Promise<Result<'inspectHost'>> {
    return this.#run('inspectHost', input, options);
  }

  /** Deploys an image on a host. */
  provisionHost(input: Input<'provisionHost'>, options?: StartOptions): Promise<Result<'provisionHost'>> {
    return this.#run('provisionHost', input, options);
  }

  /** Takes a host from its tenant and cleans it. */
  deprovisionHost(input: Input<'deprovisionHost'>, options?: StartOptions): Promise<Result<'deprovisionHost'>> {
    return this.#run('deprovisionHost', input, options);
  }

  /** Keeps a host in a desired state. It ends only when cancelled or released, so most callers want `start`. */
  manageHost(input: Input<'manageHost'>, options?: StartOptions): Promise<Result<'manageHost'>> {
    return this.#run('manageHost', input, options);
  }

  /** Runs many operations, a few at a time. */
  runFleet(input: Input<'runFleet'>, options?: StartOptions): Promise<Result<'runFleet'>> {
    return this.#run('runFleet', input, options);
  }

  async #run<Name extends WorkflowName>(name: Name, input: Input<Name>, options?: StartOptions): Promise<Result<Name>> {
    return (await this.start(name, input, options)).result();
  }
}
