import { Client, Connection } from '@temporalio/client';
import { z } from 'zod';
import { MINUTE } from '../contract/duration';
import { attribution, cloud, id, label } from '../contract/fields';
import type { Attribution } from '../contract/fleet';
import type { FreezeResult, ThawResult } from '../contract/freeze';
import type { FreezeInput, ThawInput } from '../contract/freeze-input';
import type { ListInput, Resource } from '../contract/listing';
import { parseWith } from '../contract/parse';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { isUnserved, noWorkerOn } from '../model/pollers';
import { type OperationName, operations } from '../operations';
import type { Input, Result, WorkflowName } from '../operations/schemas';
import { largeReplies, temporalSettings } from '../runtime/temporal-settings';
import { continuationOf } from './continue';
import type { StartOptions } from './controls';
import { validAttribution } from './decision';
import { validated } from './error';
import { freeze, thaw } from './freeze';
import { type Handle, handleOf } from './handle';
import { askWorker, listResources } from './list';
import { type PowerInput, powerInput } from './names';
import { recordsOf, releaseAll } from './release';
import type { SetAside } from './remainder';
import { startOrJoin } from './start';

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

const machine = z.object({ cloud, name: id });
const continueOptions = z.strictObject({ ...attribution, dryRun: z.boolean().optional() });

export interface Continued {
  /** Missing if no member was left to run. */
  handle?: Handle<'runFleet'>;
  /** The unfinished members that are not run again, such as one that had begun its reboot. */
  setAside: SetAside[];
}

type OperationMethods = {
  [Name in keyof typeof operations]: (input: Input<Name>, options?: StartOptions) => Promise<Result<Name>>;
};

/* eslint-disable @typescript-eslint/no-empty-object-type, @typescript-eslint/no-unsafe-declaration-merging -- The static block adds these methods. */
export interface Rackhand extends OperationMethods {}

/** Starts Rackhand's workflows. The methods named after them wait for the result, or throw a `RackhandError`. */
export class Rackhand {
  readonly #client: Client;
  readonly #taskQueue: string;
  /** When each task queue was last checked for a worker. */
  readonly #checkedAt = new Map<string, number>();
  #ownConnection?: Connection;

  static {
    for (const name of Object.keys(operations) as OperationName[]) {
      const value = function (this: Rackhand, input: Input<OperationName>, options?: StartOptions): Promise<unknown> {
        return this.#run(name, input, options);
      };
      Object.defineProperty(this.prototype, name, { value, writable: true, configurable: true });
    }
  }

  constructor({ client, taskQueue = DEFAULT_TASK_QUEUE }: RackhandOptions) {
    if (!client?.workflow) throw new TypeError('Pass a Temporal client as { client }, or use Rackhand.connect().');
    this.#client = client;
    this.#taskQueue = taskQueue;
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
    const connection = await Connection.connect({ ...settings.connection, channelArgs: largeReplies });
    const rackhand = new Rackhand({ client: new Client({ connection, namespace, dataConverter }), taskQueue });
    rackhand.#ownConnection = connection;
    return rackhand;
  }

  /** Closes the connection if `connect` opened it. Workflows go on. */
  async close(): Promise<void> {
    await this.#ownConnection?.close();
  }

  /** Starts a workflow without waiting for it. With a `workflowId`, a repeated call joins the first. */
  start<Name extends WorkflowName>(
    workflow: Name,
    input: Input<Name>,
    options: StartOptions = {},
  ): Promise<Handle<Name>> {
    return this.#start(workflow, input, options);
  }

  /** A workflow that anybody started. Does not check that it exists. */
  getHandle<Name extends WorkflowName = WorkflowName>(workflowId: string): Handle<Name> {
    return handleOf(this.#client, this.#client.workflow.getHandle(workflowId));
  }

  /** Keeps a host in a desired state. It ends only when cancelled or released, so most callers want `start`. */
  manageHost(input: Input<'manageHost'>, options?: StartOptions): Promise<Result<'manageHost'>> {
    return this.#run('manageHost', input, options);
  }

  /** Runs many operations, a few at a time. */
  runFleet(input: Input<'runFleet'>, options?: StartOptions): Promise<Result<'runFleet'>> {
    return this.#run('runFleet', input, options);
  }

  /** The servers, hosts or volumes that a worker sees. */
  async get(
    input: ListInput,
    { taskQueue = this.#taskQueue }: Pick<StartOptions, 'taskQueue'> = {},
  ): Promise<Resource[]> {
    await this.#warnIfUnserved(taskQueue);
    return listResources(this.#client, taskQueue, input);
  }

  /** `setPower` for the one server or host that has this name. */
  async power(input: PowerInput, options: StartOptions = {}): Promise<Result<'setPower'>> {
    const { taskQueue = this.#taskQueue } = options;
    const named = { ...input, ...validated(() => parseWith(machine, input, 'power input')) };
    await this.#warnIfUnserved(taskQueue);
    return this.#run(
      'setPower',
      await powerInput(named, (request) => askWorker(this.#client, taskQueue, request)),
      options,
    );
  }

  /** Starts a fleet for what a halted or cancelled one left unfinished, with the same pace, hooks and need for approval. */
  async continue(fleetId: string, options: z.input<typeof continueOptions> = {}): Promise<Continued> {
    const { dryRun, requestedBy, reason } = validated(() => parseWith(continueOptions, options, 'continue options'));
    const { input, workflowId, taskQueue, setAside, notes } = await continuationOf(this.#client, fleetId);
    if (!input) return { setAside };
    const job = { ...input, dryRun, requestedBy, reason: reason ?? input.reason };
    return {
      handle: await this.#start('runFleet', job, { workflowId: dryRun ? undefined : workflowId, taskQueue }, notes),
      setAside,
    };
  }

  /** Says that a machine which was left out no longer counts. The machine and its cordon stay as they are. */
  async release({ cloud, name, ...who }: { cloud: string; name: string } & Attribution): Promise<void> {
    const by = validAttribution(who);
    const valid = validated(() => parseWith(machine, { cloud, name }, 'release input'));
    await releaseAll(await recordsOf(this.#client, this.#taskQueue, valid.name, valid.cloud), by);
  }

  /** Returns once nothing more is disrupted, in the whole namespace or on one cloud. Work that has begun finishes. */
  freeze(input: FreezeInput): Promise<FreezeResult> {
    return freeze(this.#client, this.#taskQueue, input);
  }

  /** Ends the freeze of the namespace, or of one cloud. Neither ends the other. */
  thaw(input: ThawInput = {}): Promise<ThawResult> {
    return thaw(this.#client, this.#taskQueue, input);
  }

  async #start<Name extends WorkflowName>(
    workflow: Name,
    input: Input<Name>,
    { workflowId, taskQueue = this.#taskQueue }: StartOptions,
    notes?: Record<string, unknown>,
  ): Promise<Handle<Name>> {
    const handle = await startOrJoin(this.#client, workflow, input, { workflowId, taskQueue }, notes);
    await this.#warnIfUnserved(taskQueue.trim());
    return handleOf(this.#client, handle);
  }

  /** It is no error, since a workflow may be started before its worker. */
  async #warnIfUnserved(taskQueue: string): Promise<void> {
    if (performance.now() - (this.#checkedAt.get(taskQueue) ?? -Infinity) < MINUTE) return;
    this.#checkedAt.set(taskQueue, performance.now());
    if (!(await isUnserved(this.#client, taskQueue))) return;
    const message = `${noWorkerOn(this.#client, taskQueue)}, so workflows wait there until "rackhand worker" runs.`;
    process.emitWarning(message, { type: 'RackhandWarning', code: 'RACKHAND_NO_WORKER' });
  }

  async #run<Name extends WorkflowName>(name: Name, input: Input<Name>, options?: StartOptions): Promise<Result<Name>> {
    return (await this.start(name, input, options)).result();
  }
}
