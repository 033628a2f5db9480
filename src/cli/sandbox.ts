import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { seed, WATCHABLE, writeWorkerSettings } from '../dev/seed';
import type { Environment } from '../config/environment';
import { serveHealth } from '../runtime/health';
import { listenAddress } from '../runtime/listen-address';
import { aborted, stopSignal } from '../runtime/stop-signal';
import { startSandbox } from '../sandbox';
import { exampleLines } from './examples';
import { exitCodes } from './exit-codes';
import { print } from './terminal';

const SERVICES = ['keystone', 'nova', 'cinder', 'ironic', 'scaleway', 'maas', 'equinix-metal', 'kubernetes'];
/** Workers on one queue must serve the same clouds, so the sandbox's worker stays off the usual one. */
const TASK_QUEUE = 'sandbox';
const MARKER = '.rackhand-sandbox';

export async function sandbox(env: Environment, options: { host: string; port: number; dir: string }): Promise<number> {
  const stop = stopSignal();
  const healthAddress = listenAddress(env, 'RACKHAND_HEALTH_ADDRESS');
  const folder = resolve(options.dir);
  claimFolder(folder);
  const ports = Object.fromEntries(SERVICES.map((name, index) => [name, options.port + index]));
  const simulators = await startSandbox({ ...WATCHABLE, host: options.host, ports });
  const examples = seed(simulators);

  const variables = { ...writeWorkerSettings(simulators, folder), TEMPORAL_TASK_QUEUE: TASK_QUEUE };
  const envFile = join(folder, 'worker.env');
  const assignments = Object.entries(variables).map(([name, value]) => `${name}="${value}"\n`);
  writeFileSync(envFile, assignments.join(''));
  if (healthAddress) await serveHealth(healthAddress, () => 'ok');

  print(
    ...exampleLines(examples, 'temporal', ['--task-queue', TASK_QUEUE]),
    ...SERVICES.map((name) => `${name.padEnd(15)}${simulators.core.service(name).url}`),
    `The sandbox is running. A worker needs the variables in ${envFile}`,
  );
  await aborted(stop);
  await simulators.close();
  return exitCodes.ok;
}

/** The settings have the names of real ones, such as rackhand.yaml, which must not be overwritten. */
function claimFolder(folder: string): void {
  mkdirSync(folder, { recursive: true });
  const entries = readdirSync(folder);
  if (entries.length > 0 && !entries.includes(MARKER)) {
    throw new Error(`${folder} holds files that are not the sandbox's; give --dir a new or empty folder.`);
  }
  writeFileSync(join(folder, MARKER), '');
}
