import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ApplicationFailure, Client, type WorkflowHandle, WorkflowFailedError } from '@temporalio/client';
import type { FailureDetails } from '../../src/contract/failures';
import type { Queue, Status } from '../../src/contract/messages';
import type { Sandbox, SandboxOptions } from '../../src/sandbox';
import { connectUntil } from './connection';
import { removeFolder } from './remove-folder';
import { eventually } from './eventually';
import { startUnusedSandbox } from './unused-sandbox';
import { startWorkerProcess, type WorkerProcess } from './worker-process';

/** A retry policy that keeps tests quick. */
export const quickRetry = { initialInterval: 50, maximumInterval: 400 };

export interface RigOptions {
  sandbox?: SandboxOptions;
  /** How many workers to start; 1 by default. */
  workers?: number;
  /** Files for the workers' folder, such as `rackhand.yaml` or `secrets/bmc/NAME`. */
  files?: Record<string, string>;
  env?: Record<string, string>;
  namespace?: string;
}

/** A sandbox, and real worker processes on a task queue of their own, on the test run's Temporal server. */
export class Rig {
  readonly taskQueue = `test-${randomUUID()}`;
  readonly folder = mkdtempSync(join(tmpdir(), 'rackhand-test-'));
  readonly workers: WorkerProcess[] = [];
  sandbox!: Sandbox;
  client!: Client;
  env!: Record<string, string>;
  private isClosed = false;

  async open(options: RigOptions = {}) {
    const { RACKHAND_TEST_TEMPORAL: address = '' } = process.env;
    const { namespace = 'default' } = options;
    this.sandbox = await startUnusedSandbox(options.sandbox);
    const connection = await connectUntil(() => this.isClosed, address);
    this.client = new Client({ connection, namespace });
    const files = {
      'clouds.yaml': this.sandbox.openstack.cloudsYaml(),
      '.kube/config': this.sandbox.kubernetes.kubeconfig(),
      'secrets/bmc/.keep': '',
      ...options.files,
    };
    for (const [path, text] of Object.entries(files)) this.writeFile(path, text);
    this.env = {
      ...this.sandbox.env(),
      HOME: this.folder,
      OS_CLIENT_CONFIG_FILE: join(this.folder, 'clouds.yaml'),
      RACKHAND_SECRETS_DIR: join(this.folder, 'secrets'),
      TEMPORAL_ADDRESS: address,
      TEMPORAL_NAMESPACE: namespace,
      TEMPORAL_TASK_QUEUE: this.taskQueue,
      ...options.env,
    };
    await Promise.all(Array.from({ length: options.workers ?? 1 }, () => this.startWorker()));
    return this;
  }

  async close() {
    this.isClosed = true;
    await Promise.all(this.workers.map((worker) => worker.stop()));
    await this.sandbox?.close();
    await this.client?.connection.close();
    await removeFolder(this.folder);
  }

  writeFile(path: string, text: string) {
    mkdirSync(dirname(join(this.folder, path)), { recursive: true });
    writeFileSync(join(this.folder, path), text);
  }

  async startWorker(env: Record<string, string> = {}) {
    const worker = await startWorkerProcess(process.env.RACKHAND_TEST_DIST!, { ...this.env, ...env }, this.folder);
    this.workers.push(worker);
    return worker;
  }

  /** Runs the workflows in `user/workflows.js` on a task queue of their own, and returns its name. */
  async startUserWorker() {
    const env = { ...this.env, TEMPORAL_TASK_QUEUE: `${this.taskQueue}-user` };
    this.workers.push(await startWorkerProcess(join(__dirname, 'user'), env, this.folder));
    return env.TEMPORAL_TASK_QUEUE;
  }

  start(workflow: string, ...args: unknown[]): Promise<WorkflowHandle> {
    return this.client.workflow.start(workflow, {
      args,
      taskQueue: this.taskQueue,
      workflowId: `${workflow}-${randomUUID()}`,
    });
  }

  async run(workflow: string, ...args: unknown[]) {
    return (await this.start(workflow, ...args)).result();
  }

  /** Runs a workflow that is expected to fail. */
  async fail(workflow: string, ...args: unknown[]) {
    return failureOf(await this.start(workflow, ...args));
  }

  /** The lock of a server or host that has a UUID. */
  lock(id: string) {
    return this.client.workflow.getHandle(`rackhand-lock:${id}`);
  }

  queue(id: string, test: (queue: Queue) => unknown) {
    return queryUntil(this.lock(id), 'queue', test);
  }
}

/** One rig for a whole test file. */
export function useRig(options: RigOptions = {}) {
  const rig = new Rig();
  beforeAll(() => rig.open(options));
  afterAll(() => rig.close());
  return rig;
}

/** A rig for one test, such as one that kills its workers. */
export async function withRig(options: RigOptions, test: (rig: Rig) => Promise<void>) {
  const rig = new Rig();
  try {
    await test(await rig.open(options));
  } finally {
    await rig.close();
  }
}

export async function failureOf(handle: WorkflowHandle) {
  const error = await handle.result().then(
    (result) => new Error(`Expected a failure, but got ${JSON.stringify(result)}`),
    (failure) => failure,
  );
  if (!(error instanceof WorkflowFailedError && error.cause instanceof ApplicationFailure)) throw error;
  const { type, message, nonRetryable, details } = error.cause;
  return { type, message, nonRetryable, details: details?.[0] as FailureDetails };
}

/** Waits for the workflow to end, and says how: COMPLETED, FAILED, CANCELLED or TERMINATED. */
export async function endOf(handle: WorkflowHandle) {
  await handle.result().catch(() => undefined);
  return (await handle.describe()).status.name;
}

/** Waits until the `status` query passes the test, and returns it. */
export function statusOf(handle: WorkflowHandle, test: (status: Status) => unknown = () => true) {
  return queryUntil(handle, 'status', test);
}

function queryUntil<T>(handle: WorkflowHandle, query: string, test: (answer: T) => unknown) {
  return eventually(async () => {
    const answer = await handle.query<T>(query);
    if (!test(answer)) throw new Error(JSON.stringify(answer));
    return answer;
  }, `${query} of ${handle.workflowId} to pass ${test}`);
}

/** The whole history with its payloads decoded, for looking for secrets. */
export async function historyText(handle: WorkflowHandle) {
  const parts: string[] = [];
  const collect = (value: unknown) => {
    if (typeof value === 'string') parts.push(value);
    else if (ArrayBuffer.isView(value)) parts.push(Buffer.from(value as Uint8Array).toString());
    else if (typeof value === 'object' && value) Object.values(value).forEach(collect);
  };
  collect(await handle.fetchHistory());
  return parts.join('\n');
}
