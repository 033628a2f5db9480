import type { ChildProcess } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import spawn from 'cross-spawn';
import type { Environment } from '../../config/environment';
import { codeOf } from '../../config/errors';
import { formatDuration } from '../../contract/duration';
import { Refusal } from '../errors';

export const KEPT_BYTES = 64 * 1024;
/** A background child may hold the pipes open long after the program has ended. */
const DRAIN_MS = 250;
const KILL_AFTER_MS = 5000;
const INHERITED = ['PATH', 'HOME', 'LANG', 'SSH_AUTH_SOCK'];

export interface Program {
  argv: string[];
  env: Environment;
  cwd?: string;
  input?: string;
  timeoutMs: number;
  /** Ends the program, and rejects. */
  signal?: AbortSignal;
  /** It is stopped, with its children, if the worker dies. */
  endsWithWorker?: boolean;
  keptBytes?: number;
  /** Gets the end of both streams, whenever there is more. */
  onOutput?: (output: Buffer) => void;
}

/** Only the end of each stream is kept. */
export interface Exit {
  /** Missing if it was ended by a signal or its timeout. */
  status?: number;
  /** Completes "It …". */
  ending: string;
  stdout: Buffer;
  stderr: Buffer;
  output: Buffer;
}

export function variablesOf(env: Environment, names: string[] = INHERITED): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (typeof env[name] === 'string' ? [[name, env[name]]] : [])));
}

/** Throws an `InvalidInput` refusal if the program is missing. */
export function findProgram(name: string, { env, cwd = '.' }: Pick<Program, 'env' | 'cwd'>): string {
  const folders = name.includes('/') ? ['.'] : (env.PATH ?? '/usr/bin:/bin').split(delimiter);
  const path = folders.map((folder) => resolve(cwd, folder, name)).find(isExecutable);
  if (path) return path;
  throw new Refusal('InvalidInput', `The program "${name}" is not installed on the worker, or is not executable.`);
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Runs a program with no shell. Throws a refusal if it could not be started. */
export async function runProgram(program: Program): Promise<Exit> {
  const {
    argv: [name = '', ...args],
    env,
    cwd,
    signal,
    timeoutMs,
    keptBytes = KEPT_BYTES,
  } = program;
  signal?.throwIfAborted();
  // In a session of its own it has no terminal to prompt on, misses the worker's Ctrl-C, and can be ended whole.
  const child = spawn(findProgram(name, program), args, { env, cwd, detached: true });
  const watchdog = program.endsWithWorker && child.pid !== undefined ? watchdogOf(child.pid) : undefined;
  const kept = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0), output: Buffer.alloc(0) };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream]?.on('data', (chunk: Buffer) => {
      for (const key of [stream, 'output'] as const) kept[key] = Buffer.concat([kept[key], chunk]).subarray(-keptBytes);
      program.onOutput?.(kept.output);
    });
  }
  // A program need not read its input.
  child.stdin?.on('error', () => undefined).end(program.input);

  let wasEnded = false;
  const end = (): void => {
    wasEnded = true;
    signalGroup(child.pid, 'SIGTERM');
    timers.push(setTimeout(signalGroup, KILL_AFTER_MS, child.pid, 'SIGKILL'));
  };
  const timers = [setTimeout(end, timeoutMs)];
  signal?.addEventListener('abort', end);
  try {
    await new Promise((done, fail) => {
      child.on('error', (error) =>
        fail(new Refusal('InvalidInput', `The program "${name}" cannot be started (${codeOf(error)}).`)),
      );
      child.on('exit', () => {
        clearTimeout(timers[0]);
        timers.push(setTimeout(() => setImmediate(done, undefined), DRAIN_MS));
      });
      child.on('close', done);
    });
  } finally {
    watchdog?.kill('SIGKILL');
    timers.forEach(clearTimeout);
    signal?.removeEventListener('abort', end);
    if (wasEnded) signalGroup(child.pid, 'SIGKILL');
    child.stdout?.destroy();
    child.stderr?.destroy();
  }
  signal?.throwIfAborted();
  if (wasEnded) return { ...kept, ending: `was stopped at its timeout of ${formatDuration(timeoutMs)}` };
  if (child.exitCode === null) return { ...kept, ending: `was ended by ${child.signalCode}` };
  return { ...kept, status: child.exitCode, ending: endedWith(child.exitCode) };
}

/** Its input ends only when the worker does, however that comes about. */
function watchdogOf(group: number): ChildProcess {
  const script = `read -r _; kill -TERM -${group} && sleep ${KILL_AFTER_MS / 1000} && kill -KILL -${group}`;
  const env = { PATH: '/usr/bin:/bin' };
  // The program has begun, so it goes on even if this cannot.
  return spawn('/bin/sh', ['-c', script], { env, detached: true, stdio: ['pipe', 'ignore', 'ignore'] }).on(
    'error',
    () => undefined,
  );
}

export function endedWith(status: number): string {
  return `ended with exit status ${status}`;
}

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // It has ended meanwhile.
  }
}
