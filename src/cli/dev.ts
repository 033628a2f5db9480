import { join, relative, resolve } from 'node:path';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { claim } from '../dev/claim';
import { findTemporal, onPath } from '../dev/find-temporal';
import { seed, WATCHABLE } from '../dev/seed';
import { type StackOptions, withStack } from '../dev/stack';
import { aborted, stopSignal } from '../runtime/stop-signal';
import { exampleLines } from './examples';
import { exitCodes } from './exit-codes';
import { hasOwnSettings, runLine } from './local-temporal';
import { print, styled } from './terminal';

export async function dev({ port, uiPort, dir }: { port: number; uiPort: number; dir: string }): Promise<number> {
  const folder = resolve(dir);
  const cli = await findTemporal({ cacheDir: join(folder, 'cache'), say: print });
  const stop = stopSignal();
  claim(folder, 'dev');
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

function jobLines(address: string): string[] {
  const file = relative('.', join(__dirname, '..', '..', 'examples', 'rolling-reboot.yaml'));
  const title = styled('dim', '# Read the plan for a rolling reboot, approve it, and watch it run');
  return [title, runLine(file, address), ''];
}
