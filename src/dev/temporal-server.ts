import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE } from '../contract/duration';
import { withClient } from '../runtime/temporal-client';
import { freePort } from './ports';

const DYNAMIC_CONFIG = [
  // Otherwise every timer and retry takes at least a second.
  'history.timerProcessorMaxTimeShift="5ms"',
  // The default of 20 is for each of a cluster's many shards. This server has one, so every task would wait 50 ms.
  'history.transferProcessorMaxPollRPS=200',
  // Four partitions spread a queue over machines. In one process, they only forward tasks to each other.
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  'system.forceSearchAttributesCacheRefreshOnRead=true',
];

export interface TemporalOptions {
  /** The Temporal CLI, from `findTemporal`. */
  cli: string;
  /** Used if it is free. */
  port?: number;
  /** Serves the web UI, on this port if it is free (0 for any). */
  uiPort?: number;
  /** Keeps the server's state across restarts. */
  dbFile?: string;
  extraArgs?: string[];
}

export interface TemporalServer {
  address: string;
  uiUrl?: string;
  pid?: number;
  /** Resolves when the server's process has ended, for whatever reason. */
  exited: Promise<void>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Starts Temporal's dev server on loopback, and returns once its `default` namespace answers. */
export async function startTemporal(options: TemporalOptions): Promise<TemporalServer> {
  const port = await freePort(options.port);
  const uiPort =
    options.uiPort === undefined ? undefined : await freePort(options.uiPort === port ? 0 : options.uiPort);
  const args = [
    ...['server', 'start-dev', '--ip', '127.0.0.1', '--port', String(port), '--log-level', 'error'],
    ...(uiPort === undefined ? ['--headless'] : ['--ui-port', String(uiPort)]),
    ...(options.dbFile ? ['--db-filename', options.dbFile] : []),
    ...DYNAMIC_CONFIG.flatMap((value) => ['--dynamic-config-value', value]),
    ...(options.extraArgs ?? []),
  ];
  // The user's TEMPORAL_* settings describe another server, and this one needs no proxy.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^TEMPORAL_|_proxy$/i.test(name)));
  // Its heap is small, so with Go's default it spends much of its time collecting garbage.
  const child = spawn(options.cli, args, { env: { GOGC: '400', ...env }, stdio: ['ignore', 'ignore', 'pipe'] });
  let complaints = '';
  let hasExited = false;
  child.stderr.on('data', (chunk: Buffer) => (complaints = (complaints + chunk.toString()).slice(-2000)));
  const exited = new Promise<void>((resolve) => {
    child.once('error', (error) => resolve(void (complaints = error.message))).once('close', () => resolve());
  }).then(() => void (hasExited = true));
  const stop = (signal: NodeJS.Signals = 'SIGTERM'): Promise<void> => (child.kill(signal), exited);

  const address = `127.0.0.1:${port}`;
  const answers = (): Promise<boolean> =>
    withClient({ connection: { address }, namespace: 'default' }, () => Promise.resolve(true)).catch(() => false);
  for (const giveUpAt = Date.now() + MINUTE; !(await answers()); await sleep(100)) {
    if (!hasExited && Date.now() < giveUpAt) continue;
    await stop('SIGKILL');
    throw new Error(`Temporal's dev server did not start: ${complaints.trim() || 'no answer within a minute'}`);
  }
  return {
    address,
    uiUrl: uiPort === undefined ? undefined : `http://127.0.0.1:${uiPort}`,
    pid: child.pid,
    exited,
    stop,
  };
}
