import { spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { removeFolder } from '../../support/remove-folder';
import { eventually } from '../../support/eventually';

export const mainScript = () => join(process.env.RACKHAND_TEST_DIST!, 'cli', 'main.js');

export interface Place {
  cwd: string;
  /** The whole environment. */
  env: Record<string, string>;
}

export type Launched = ReturnType<ReturnType<typeof useCommands>['launch']>;

/** Runs programs for a test file, and clears away their processes and folders afterwards. */
export function useCommands() {
  const leftovers: (() => unknown)[] = [];
  afterAll(async () => {
    for (const clear of leftovers.reverse()) await clear();
  });

  function folder() {
    const path = mkdtempSync(join(tmpdir(), 'rackhand-test-'));
    leftovers.push(() => removeFolder(path));
    return path;
  }

  /** In a process group of its own, as a shell would start it. */
  function launch(program: string, args: string[], place: Place, stdin: 'ignore' | 'pipe' = 'ignore') {
    const child = spawn(program, args, { ...place, detached: true, stdio: [stdin, 'pipe', 'pipe'] });
    let [stdout, stderr] = ['', ''];
    child.stdout!.on('data', (chunk) => (stdout += chunk));
    child.stderr!.on('data', (chunk) => (stderr += chunk));
    const ended = new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
      child.once('close', (code) => resolve({ code, stdout, stderr }));
    });
    /** False if no process is left in the group. */
    const signalGroup = (signal: NodeJS.Signals | 0) => {
      try {
        return process.kill(-child.pid!, signal);
      } catch {
        return false;
      }
    };
    let isOver = false;
    void ended.then(() => (isOver = !signalGroup(0)));
    leftovers.push(() => (isOver || signalGroup('SIGKILL'), ended));
    const says = async (text: string | RegExp) => {
      const said = () => (typeof text === 'string' ? stdout.includes(text) : text.test(stdout));
      await eventually(() => said() || isOver, `the output to have ${text}`, 100_000);
      if (!said()) throw new Error(`It ended without saying ${text}:\n${stdout}${stderr}`);
      return stdout;
    };
    const type = (keys: string) => child.stdin!.write(keys);
    return { ended, says, type, signalGroup, kill: (signal: NodeJS.Signals) => child.kill(signal) };
  }

  const start = (place: Place, ...args: string[]) => launch(process.execPath, [mainScript(), ...args], place);
  return { folder, launch, start, run: (place: Place, ...args: string[]) => start(place, ...args).ended };
}

export function jsonLines(output: string) {
  return output
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}
