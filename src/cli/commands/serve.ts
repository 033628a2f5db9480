import { type Command, Option } from 'commander';
import { stopSignal } from '../../runtime/stop-signal';
import {
  type AddCommand,
  environment,
  type Finish,
  type Flags,
  nonEmpty,
  port,
  type Setting,
  settings,
  temporal,
} from './flags';

/** The commands that set up and run Rackhand itself. */
export function addServeCommands(command: AddCommand, finish: Finish): void {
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
      if (flags.embedded) return finish(await (await import('../embedded.js')).embeddedWorker(env, flags, stop));
      if (['port', 'uiPort', 'dir'].some((name) => self.getOptionValueSource(name) === 'cli')) {
        self.error('error: --port, --ui-port and --dir need --embedded');
      }
      finish(await (await import('../../runtime/run-worker.js')).runWorker(env, stop));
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
      finish(await (await import('../dev.js')).dev(options));
    });

  command(
    'demo',
    'play seven faults, two rolling reboots and a patch round on simulated clouds',
    'Starts a throw-away Temporal, sandbox and worker, and runs workflows through seven faults, two rolling ' +
      'reboots and a patch round. Exits with 1 if an outcome is wrong.',
  ).action(async () => finish(await (await import('../demo.js')).demo()));

  command(
    'setup',
    'register the search attributes',
    "Registers Rackhand's search attributes in the namespace, or prints how if these credentials may not. " +
      'It is safe to repeat, and optional: workflows run without them.',
    ...temporal,
  ).action(async (flags: Flags) => finish(await (await import('../setup.js')).setup(environment(flags))));

  command(
    'check [clouds...]',
    'test Temporal, the workers and each cloud, read-only',
    'Checks that Temporal answers, and that each cloud (or those named) accepts the credentials of a running ' +
      'worker and any on this machine. It changes nothing. Exits with 1 if something is wrong.',
    ...temporal,
    'taskQueue',
    'config',
  ).action(async (clouds: string[], flags: Flags) => {
    finish(await (await import('../check.js')).check(environment(flags), clouds));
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
      finish(await (await import('../sandbox.js')).sandbox(environment(options), options));
    });
}
