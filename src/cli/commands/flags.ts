import { type Command, InvalidArgumentError } from 'commander';
import type { Environment } from '../../config/environment';
import { parseDuration } from '../../contract/duration';
import { type CommandLine, ownCommand, shellCommand } from '../terminal';

/** Flags that override a variable. */
export const settings = {
  address: ['--address <host:port>', 'TEMPORAL_ADDRESS', "Temporal's address; localhost:7233 by default"],
  namespace: ['-n, --namespace <name>', 'TEMPORAL_NAMESPACE', '"default" by default'],
  profile: ['--profile <name>', 'TEMPORAL_PROFILE', 'a profile of the Temporal CLI'],
  taskQueue: ['-t, --task-queue <name>', 'TEMPORAL_TASK_QUEUE', '"rackhand" by default'],
  config: ['--config <file>', 'RACKHAND_CONFIG', './rackhand.yaml by default'],
  logLevel: ['--log-level <level>', 'RACKHAND_LOG_LEVEL', 'trace, debug, info, warn or error'],
  metricsAddress: ['--metrics-address <[ip:]port>', 'RACKHAND_METRICS_ADDRESS', 'serve /metrics'],
  healthAddress: ['--health-address <[ip:]port>', 'RACKHAND_HEALTH_ADDRESS', 'serve /healthz and /livez'],
} as const;

export type Setting = keyof typeof settings;
export type Flags = Partial<Record<Setting, string>>;

export const temporal: Setting[] = ['address', 'namespace', 'profile'];

/** Adds a command, with the flags of these settings. */
export type AddCommand = (usage: string, summary: string, details: string, ...names: Setting[]) => Command;

/** Takes a command's exit code. */
export type Finish = (code: number) => void;

export function environment(flags: Flags): Environment {
  const env = { ...process.env };
  for (const [name, [, variable]] of Object.entries(settings)) env[variable] = flags[name as Setting] ?? env[variable];
  return env;
}

export function commandLineWith(flags: Flags): CommandLine {
  const given = temporal.flatMap((name) => (flags[name] === undefined ? [] : [`--${name}`, flags[name]]));
  return (...words) => shellCommand(...ownCommand(), ...words, ...given);
}

const REPEATABLE = ['tag'];

/** Commander would keep only the last value, so `freeze --cloud a --cloud b` would leave `a` unfrozen. */
export function refuseRepeatedFlags(command: Command): void {
  for (const name of command.options.map((option) => option.name()).filter((name) => !REPEATABLE.includes(name))) {
    const values = new Set<unknown>();
    command.on(`option:${name}`, (value: unknown) => {
      if (values.add(value).size > 1) command.error(`error: option '--${name}' takes one value, but was given two.`);
    });
  }
}

export function age(text: string): number {
  const ms = parseDuration(text);
  if (ms && ms < Date.now()) return ms;
  throw new InvalidArgumentError('A duration is such as 90m, 24h or "7 days".');
}

/** An unset shell variable must not quietly stand for the default. */
export function nonEmpty(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is a number from 1 to 65535.');
}
