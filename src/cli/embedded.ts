import { fork } from 'node:child_process';
import { once } from 'node:events';
import { devNull } from 'node:os';
import { join, resolve } from 'node:path';
import type { Environment } from '../config/environment';
import type { Order, Reply } from '../dev/embedded-temporal';
import { findTemporal } from '../dev/find-temporal';
import { runWorker } from '../runtime/run-worker';
import { runLine } from './local-temporal';

/** A worker for the user's own clouds, on a Temporal that lasts as long as it does. Standard output is the worker's log. */
export async function embeddedWorker(
  env: Environment,
  { port, uiPort, dir }: { port: number; uiPort: number; dir: string },
  stop: AbortSignal,
): Promise<number> {
  const folder = resolve(dir);
  const cli = await findTemporal({ cacheDir: join(folder, 'cache'), say: console.error });
  const order: Order = { cli, folder, port, uiPort };
  const keeper = fork(join(__dirname, '..', 'dev', 'embedded-temporal.js'), [JSON.stringify(order)], {
    detached: true,
    execArgv: [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = once(keeper, 'exit');
  const broken = once(keeper, 'disconnect').then(() => Promise.reject(new Error('The embedded Temporal stopped.')));
  try {
    const [reply] = (await Promise.race([once(keeper, 'message'), broken])) as [Reply];
    if ('problem' in reply) throw new Error(reply.problem);
    const lines = [
      `Run a job  ${runLine('JOB.yaml', reply.address, env.TEMPORAL_TASK_QUEUE || undefined)}`,
      `Web UI     ${reply.uiUrl}`,
      `Histories  ${reply.dbFile}`,
      'Ctrl-C stops the worker. Its work goes on when you start it again.',
    ];
    console.error(lines.join('\n'));
    return await Promise.race([runWorker(pointedAt(reply.address, env), stop), broken]);
  } finally {
    if (keeper.connected) keeper.disconnect();
    await exited;
  }
}

/** The user's own Temporal settings describe another server. */
function pointedAt(address: string, env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => !/^TEMPORAL_(?!TASK_QUEUE$)/.test(name));
  return { ...Object.fromEntries(kept), TEMPORAL_ADDRESS: address, TEMPORAL_CONFIG_FILE: devNull };
}
