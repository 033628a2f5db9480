import { dirname } from 'node:path';
import type { ProgramEntry } from '../../config/commands';
import type { Environment } from '../../config/environment';
import { fill } from '../../config/placeholders';
import { type Machine, valuesOf } from './machine';
import { type Program, variablesOf } from './program';

export function identityOf({ name, id, cloud }: Machine): Record<string, string> {
  return { RACKHAND_NAME: name, RACKHAND_ID: id, RACKHAND_CLOUD: cloud };
}

/** What a script or a program is told. */
export function variablesFor(entry: ProgramEntry, env: Environment, machine: Machine): Record<string, string> {
  return { ...variablesOf(env, entry.passEnv), ...entry.env, ...identityOf(machine) };
}

export function passedValues(entry: ProgramEntry, env: Environment): string[] {
  return Object.values(variablesOf(env, entry.passEnv));
}

/** Where and with what an entry's program runs on the worker. */
export function onWorker(entry: ProgramEntry, env: Environment, machine: Machine): Omit<Program, 'argv'> {
  const variables = { ...variablesOf(env), ...variablesFor(entry, env, machine) };
  return { env: variables, cwd: dirname(entry.node.file), timeoutMs: entry.timeoutMs, endsWithWorker: true };
}

export function execOf(entry: ProgramEntry, argv: string[], env: Environment, machine: Machine): Program {
  return { ...onWorker(entry, env, machine), argv: argv.map((word) => fill(word, valuesOf(machine))) };
}
