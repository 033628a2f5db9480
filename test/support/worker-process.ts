import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { eventually } from './eventually';

export type WorkerProcess = Awaited<ReturnType<typeof startWorkerProcess>>;

/** Runs the real `worker.js` with exactly this environment, so that nothing of the user's can reach it. */
export async function startWorkerProcess(dist: string, env: Record<string, string>, cwd: string) {
  const child = spawn(process.execPath, [join(dist, 'worker.js')], { env, cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const exited = new Promise<number | null>((resolve) => child.once('close', resolve));
  await eventually(() => output.includes('RUNNING') || child.exitCode !== null).catch((error) => {
    child.kill('SIGKILL');
    throw error;
  });
  if (child.exitCode !== null) throw new Error(`The worker exited with ${child.exitCode}:\n${output}`);
  return {
    pid: child.pid!,
    exited,
    output: () => output,
    /** Resolves to the exit code. */
    stop: (signal: NodeJS.Signals = 'SIGKILL') => (child.kill(signal), exited),
  };
}
