import { Option } from 'commander';
import { DAY } from '../../contract/duration';
import {
  type AddCommand,
  age,
  commandLineWith,
  environment,
  type Finish,
  type Flags,
  nonEmpty,
  temporal,
} from './flags';

/** The commands that only read. */
export function addLookCommands(command: AddCommand, finish: Finish): void {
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
      finish(await (await import('../ls.js')).ls(environment(flags), options));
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
      finish(await (await import('../watch.js')).watch(environment(flags), workflowId, flags.json ?? false));
    });
}
