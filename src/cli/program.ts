import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { DAY, parseDuration } from '../contract/duration';
import { isBug } from '../contract/bug';
import { messageOf } from '../contract/text';
import type { Environment } from '../config/environment';
import { scrub } from '../config/redaction';
import { stopSignal } from '../runtime/stop-signal';
import { exitCodes } from './exit-codes';
import { harmless, ownCommand, shellCommand } from './terminal';

/** Flags that override a variable. */
const settings = {
  address: ['--address <host:port>', 'TEMPORAL_ADDRESS', "Temporal's address; localhost:7233 by default"],
  namespace: ['-n, --namespace <name>', 'TEMPORAL_NAMESPACE', '"default" by default'],
  profile: ['--profile <name>', 'TEMPORAL_PROFILE', 'a profile of the Temporal CLI'],
  taskQueue: ['-t, --task-queue <name>', 'TEMPORAL_TASK_QUEUE', '"rackhand" by default'],
  config: ['--config <file>', 'RACKHAND_CONFIG', './rackhand.yaml by default'],
  logLevel: ['--log-level <level>', 'RACKHAND_LOG_LEVEL', 'trace, debug, info, warn or error'],
  metricsAddress: ['--metrics-address <[ip:]port>', 'RACKHAND_METRICS_ADDRESS', 'serve /metrics'],
  healthAddress: ['--health-address <[ip:]port>', 'RACKHAND_HEALTH_ADDRESS', 'serve /healthz and /livez'],
} as const;

type Setting = keyof typeof settings;
type Flags = Partial<Record<Setting, string>>;

const temporal: Setting[] = ['address', 'namespace', 'profile'];

const EXAMPLES = `
To try it on simulated clouds, start "rackhand dev", and in another terminal:
  rackhand run examples/rolling-reboot.yaml
  rackhand ls`;

/** Runs one command, and ends the process with its exit code. */
export async function runCommand(args: string[]): Promise<never> {
  let code: number = exitCodes.ok;
  // Whoever closed the pipe or terminal has read enough. A command that listens for a hang-up cleans up first.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', () => process.emit('SIGHUP') || process.exit(exitCodes.interrupted));
  }
  try {
    await program((result) => (code = result)).parseAsync(args, { from: 'user' });
  } catch (error) {
    const isUsage = error instanceof CommanderError;
    if (isBug(error)) console.error(`rackhand met a bug of its own: ${scrub(error.stack ?? error.message)}`);
    else if (!isUsage) console.error(`rackhand: ${harmless(messageOf(error))}`);
    code = isUsage && error.exitCode === 0 ? exitCodes.ok : exitCodes.trouble;
  }
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  return process.exit(code);
}

// Each command loads its own code, so that --help needs none of Temporal's.
function program(finish: (code: number) => void): Command {
  const { version } = JSON.parse(readFileSync(join(__dirname, '../../package.json'), 'utf8')) as { version: string };
  const root = new Command('rackhand')
    .description("Durable Temporal workflows for the risky steps in a server's life.")
    .version(version)
    .showHelpAfterError('Add --help for usage.')
    .addHelpText('after', EXAMPLES)
    .exitOverride();
  const command = (usage: string, summary: string, details: string, ...names: Setting[]): Command => {
    const added = root.command(usage).summary(summary).description(details);
    for (const [flag, variable, help] of names.map((name) => settings[name])) {
      added.option(flag, `${help} (${variable})`, nonEmpty);
    }
    return added;
  };

  command(
    'run <file>',
    "show a job's plan, ask, and run exactly that plan",
    'Reads {workflow, input} from a YAML or JSON file, shows its plan, asks, runs exactly that plan and follows it. ' +
      'A fleet with requireApproval is left waiting for its approver. Exits with 0 on success, 1 if the job failed ' +
      'or was refused, 2 if it could not be started, 3 if it was declined or cancelled.',
    ...temporal,
    'taskQueue',
  )
    .option('--dry-run', 'stop after the plan')
    .option('-y, --yes', 'do not ask')
    .action(async (file: string, flags: Flags & { dryRun?: true; yes?: true }) => {
      const options = { ...flags, commandLine: commandLineWith(flags) };
      finish(await (await import('./run.js')).run(environment(flags), file, options));
    });

  for (const verb of ['approve', 'reject'] as const) {
    command(
      `${verb} <workflow-id>`,
      `show a waiting fleet's plan, and ${verb} it`,
      `Shows the plan of a fleet that awaits approval, asks, and ${verb}s exactly that plan.`,
      ...temporal,
    )
      .option('--by <name>', 'who decides; your login name by default', nonEmpty)
      .option('--comment <text>', 'why, for the audit log')
      .option('-y, --yes', 'do not ask')
      .action(async (workflowId: string, flags: Flags & { by?: string; comment?: string; yes?: true }) => {
        const options = { ...flags, commandLine: commandLineWith(flags) };
        finish(await (await import('./decide.js')).decide(environment(flags), verb, workflowId, options));
      });
  }

  command(
    'ls',
    'list what is running or needs a person',
    'Lists the operations and fleets that are running, and those that ended lately and need a person.',
    ...temporal,
  )
    .option('--attention', 'only those that need a person')
    .option('--resource <name-or-id>', 'only those about this server, host or volume', nonEmpty)
    .addOption(new Option('--since <duration>', 'how far back ended ones are shown').argParser(age).default(DAY, '24h'))
    .option('--json', 'print one JSON object for each')
    .action(async (flags: Flags & { attention?: true; resource?: string; since: number; json?: true }) => {
      const options = { ...flags, commandLine: commandLineWith(flags) };
      finish(await (await import('./ls.js')).ls(environment(flags), options));
    });

  command(
    'worker',
    'run a worker',
    'Runs workflows against the clouds that this machine has credentials for, until SIGTERM or Ctrl-C. ' +
      'Logs are lines of JSON. A bare port listens on loopback only.',
    ...(Object.keys(settings) as Setting[]),
  )
    .addOption(new Option('--embedded', 'also run a Temporal of its own, and its UI, on loopback').conflicts(temporal))
    .option('--port <port>', "with --embedded: Temporal's port", port, 7233)
    .option('--ui-port <port>', "with --embedded: the web UI's port", port, 8233)
    .option('--dir <folder>', "with --embedded: where Temporal's database is kept", nonEmpty, '.rackhand')
    .action(async (flags: Flags & { embedded?: true; port: number; uiPort: number; dir: string }, self: Command) => {
      const [env, stop] = [environment(flags), stopSignal()];
      if (flags.embedded) return finish(await (await import('./embedded.js')).embeddedWorker(env, flags, stop));
      if (['port', 'uiPort', 'dir'].some((name) => self.getOptionValueSource(name) === 'cli')) {
        self.error('error: --port, --ui-port and --dir need --embedded');
      }
      finish(await (await import('../runtime/run-worker.js')).runWorker(env, stop));
    });

  command(
    'dev',
    'run Temporal, its UI, simulated clouds and a worker',
    "Runs Temporal's dev server and UI, the sandbox and a worker until Ctrl-C, and prints commands to try. " +
      'It uses none of your clouds or credentials. A port that is taken is replaced by a free one.',
  )
    .option('--port <port>', "Temporal's port", port, 7233)
    .option('--ui-port <port>', "the web UI's port", port, 8233)
    .option('--dir <folder>', "where Temporal's database and the worker's log are kept", nonEmpty, '.rackhand')
    .action(async (options: { port: number; uiPort: number; dir: string }) => {
      finish(await (await import('./dev.js')).dev(options));
    });

  command(
    'demo',
    'play seven faults, two rolling reboots and a patch round on simulated clouds',
    'Starts a throw-away Temporal, sandbox and worker, and runs workflows through seven faults, two rolling ' +
      'reboots and a patch round. Exits with 1 if an outcome is wrong.',
  ).action(async () => finish(await (await import('./demo.js')).demo()));

  command(
    'setup',
    'register the search attributes',
    "Registers Rackhand's search attributes in the namespace, or prints how if these credentials may not. " +
      'It is safe to repeat, and optional: workflows run without them.',
    ...temporal,
  ).action(async (flags: Flags) => finish(await (await import('./setup.js')).setup(environment(flags))));

  command(
    'check [clouds...]',
    'test Temporal, the workers and each cloud, read-only',
    'Checks that Temporal answers, and that each cloud (or those named) accepts the credentials of a running ' +
      'worker and any on this machine. It changes nothing. Exits with 1 if something is wrong.',
    ...temporal,
    'taskQueue',
    'config',
  ).action(async (clouds: string[], flags: Flags) => {
    finish(await (await import('./check.js')).check(environment(flags), clouds));
  });

  command(
    'watch <workflow-id>',
    'follow a workflow to its end',
    'Shows live progress on a terminal, and plain lines in a pipe. Exits with 0 if the workflow succeeded, ' +
      '1 if it failed, 2 if it could not be watched, 3 if it was cancelled or terminated. Ctrl-C ends only the watch.',
    ...temporal,
  )
    .option('--json', 'print one JSON object for each change')
    .action(async (workflowId: string, flags: Flags & { json?: true }) => {
      finish(await (await import('./watch.js')).watch(environment(flags), workflowId, flags.json ?? false));
    });

  command(
    'sandbox',
    'run only the simulated clouds',
    'Runs the seeded simulators on eight ports in a row, and writes the settings with which a worker reaches them.',
    'healthAddress',
  )
    .option('--host <name>', 'the name or address to listen on and to be reached by', nonEmpty, '127.0.0.1')
    .option('--port <port>', 'the first port', port, 18_700)
    .option('--dir <folder>', "where the worker's settings are written", nonEmpty, '.rackhand/sandbox')
    .action(async (options: Flags & { host: string; port: number; dir: string }) => {
      finish(await (await import('./sandbox.js')).sandbox(environment(options), options));
    });

  return root;
}

function environment(flags: Flags): Environment {
  const env = { ...process.env };
  for (const [name, [, variable]] of Object.entries(settings)) env[variable] = flags[name as Setting] ?? env[variable];
  return env;
}

function commandLineWith(flags: Flags): (...words: string[]) => string {
  const given = temporal.flatMap((name) => (flags[name] === undefined ? [] : [`--${name}`, flags[name]]));
  return (...words) => shellCommand(...ownCommand(), ...words, ...given);
}

function age(text: string): number {
  const ms = parseDuration(text);
  if (ms && ms < Date.now()) return ms;
  throw new InvalidArgumentError('A duration is such as 90m, 24h or "7 days".');
}

/** An unset shell variable must not quietly stand for the default. */
function nonEmpty(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is a number from 1 to 65535.');
}
