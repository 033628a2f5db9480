import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { loadClientConfigProfile } from '@temporalio/envconfig';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { findTemporal, onPath } from '../dev/find-temporal';
import { seed, WATCHABLE } from '../dev/seed';
import { type StackOptions, withStack } from '../dev/stack';
import { aborted, stopSignal } from '../runtime/stop-signal';
import { exampleLines } from './examples';
import { exitCodes } from './exit-codes';
import { ownCommand, print, shellCommand, styled } from './terminal';

export async function dev({ port, uiPort, dir }: { port: number; uiPort: number; dir: string }): Promise<number> {
  const folder = resolve(dir);
  const cli = await findTemporal({ cacheDir: join(folder, 'cache'), say: print });
  const stop = stopSignal();
  claim(folder);
  const [dbFile, logFile] = [join(folder, 'temporal.db'), join(folder, 'worker.log')];
  let examples: ReturnType<typeof seed> = [];
  const options: StackOptions = {
    temporal: { cli, port, uiPort, dbFile },
    sandbox: WATCHABLE,
    prepare: (sandbox) => (examples = seed(sandbox)),
    logFile,
  };
  try {
    await withStack(options, async ({ temporal, broken }) => {
      const isolating = hasOwnSettings() ? ['--disable-config-env', '--disable-config-file'] : [];
      const flags = [...isolating, '--address', temporal.address, '--task-queue', DEFAULT_TASK_QUEUE];
      print(
        styled('bold', 'Rackhand is running on simulated clouds. Try these in another terminal:'),
        '',
        ...jobLines(temporal.address),
        ...exampleLines(examples, cli === onPath('temporal') ? 'temporal' : cli, flags),
        `Web UI      ${styled('bold', temporal.uiUrl ?? '')}`,
        `Temporal    ${temporal.address}`,
        `Histories   ${dbFile} (kept; the clouds start afresh each time)`,
        `Worker log  ${logFile}`,
        'Ctrl-C stops everything.',
      );
      const problem = await Promise.race([broken, aborted(stop)]);
      if (problem) throw new Error(problem);
    });
  } catch (error) {
    // Ctrl-C reaches Temporal and the worker too.
    if (!stop.aborted) throw error;
  }
  return exitCodes.ok;
}

/** Two servers must not share a database. */
function claim(folder: string): void {
  const pidFile = join(folder, 'dev.pid');
  const owner = existsSync(pidFile) ? Number(readFileSync(pidFile, 'utf8')) : 0;
  if (owner > 0 && owner !== process.pid && isAlive(owner)) {
    throw new Error(`Process ${owner} already runs in ${folder}. Stop it, choose another --dir, or delete ${pidFile}.`);
  }
  mkdirSync(folder, { recursive: true });
  writeFileSync(pidFile, String(process.pid));
  process.once('exit', () => rmSync(pidFile, { force: true }));
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function jobLines(address: string): string[] {
  const file = relative('.', join(__dirname, '..', '..', 'examples', 'rolling-reboot.yaml'));
  const isDefault = address === '127.0.0.1:7233' && !hasOwnSettings() && !process.env.TEMPORAL_TASK_QUEUE;
  const flags = isDefault ? [] : ['--address', address, '--namespace', 'default', '--task-queue', DEFAULT_TASK_QUEUE];
  const command = shellCommand(...ownCommand(), 'run', file, ...flags);
  const title = styled('dim', '# Read the plan for a rolling reboot, approve it, and watch it run');
  return [title, hasOwnSettings() ? `TEMPORAL_TLS=false ${command}` : command, ''];
}

/** The user's own Temporal settings would send a pasted command to another namespace, or switch TLS on. */
function hasOwnSettings(): boolean {
  try {
    return Object.keys(loadClientConfigProfile()).length > 0;
  } catch {
    return true;
  }
}
