import { fork } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { reserveForSandbox } from '../runtime/sandbox-queue';
import { registerAttributes } from '../runtime/search-attributes';
import { clientFor } from '../runtime/temporal-client';
import { type Sandbox, type SandboxOptions, startSandbox } from '../sandbox';
import { writeWorkerSettings } from './seed';
import { startTemporal, type TemporalOptions, type TemporalServer } from './temporal-server';

export interface StackOptions {
  temporal: TemporalOptions;
  sandbox: SandboxOptions;
  /** Called before the worker starts, since a kept database may hold running workflows. */
  prepare?: (sandbox: Sandbox) => void;
  /** For the worker's rackhand.yaml. */
  settings?: object;
  logFile?: string;
}

export interface Stack {
  temporal: TemporalServer;
  sandbox: Sandbox;
  client: Client;
  /** Holds rackhand.yaml, so its programs run there. */
  folder: string;
  /** Resolves to what happened, if Temporal or the worker ends by itself. */
  broken: Promise<string>;
}

/** Runs the work on a Temporal dev server, a sandbox and a worker that knows no other cloud, and leaves nothing behind. */
export async function withStack<T>(options: StackOptions, work: (stack: Stack) => Promise<T>): Promise<T> {
  // Each does its essential work before its first `await`, so they also work when the process exits abruptly.
  const undo: (() => unknown)[] = [];
  const undoAll = (): unknown[] => undo.splice(0).map((step) => step());
  process.once('exit', undoAll);
  try {
    const folder = mkdtempSync(join(tmpdir(), 'rackhand-'));
    undo.unshift(() => rmSync(folder, { recursive: true, force: true }));
    const sandbox = await startSandbox(options.sandbox);
    undo.unshift(() => sandbox.close());
    options.prepare?.(sandbox);

    const temporal = await startTemporal(options.temporal);
    undo.unshift(() => temporal.stop(options.temporal.dbFile ? 'SIGTERM' : 'SIGKILL'));
    const client = clientFor({ connection: { address: temporal.address }, namespace: 'default' });
    undo.unshift(() => client.connection.close());
    await registerAttributes(client);

    const reserved = await reserveForSandbox(client, DEFAULT_TASK_QUEUE);
    const env = {
      ...writeWorkerSettings(sandbox, folder, options.settings),
      ...reserved,
      HOME: folder,
      TEMPORAL_ADDRESS: temporal.address,
    };
    const worker = forkWorker(env, folder, options.logFile ?? join(folder, 'worker.log'));
    undo.unshift(worker.kill);
    const broken = Promise.race([worker.ended, temporal.exited.then(() => "Temporal's dev server stopped.")]);
    const problem = await Promise.race([worker.polling, broken]);
    if (problem) throw new Error(problem);
    return await work({ temporal, sandbox, client, folder, broken });
  } finally {
    await Promise.all(undoAll());
    process.off('exit', undoAll);
  }
}

interface ForkedWorker {
  polling: Promise<undefined>;
  ended: Promise<string>;
  /** There is nothing to drain: the clouds that it works on end with it. */
  kill: () => Promise<unknown>;
}

/** The worker inherits no variable and not the working directory, so no credential, file or proxy of the user's. */
function forkWorker(env: Record<string, string>, cwd: string, logFile: string): ForkedWorker {
  const log = openSync(logFile, 'w');
  const child = fork(join(__dirname, '..', 'worker.js'), {
    env,
    cwd,
    execArgv: [],
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);
  let isKilled = false;
  const lastWords = (): string =>
    isKilled ? '' : readFileSync(logFile, 'utf8').trim().split('\n').slice(-3).join(' ');
  const ended = new Promise<string>((resolve) => {
    child.once('error', (error) => resolve(`The worker did not start: ${error.message}`));
    child.once('exit', (code, signal) => resolve(`The worker stopped (${signal ?? code}). ${lastWords()}`));
  });
  return {
    polling: new Promise((resolve) => child.once('message', () => resolve(undefined))),
    ended,
    kill: () => {
      isKilled = true;
      child.kill('SIGKILL');
      return ended;
    },
  };
}
