import { Argument, Option } from 'commander';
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

const KINDS = { servers: 'server', hosts: 'host', volumes: 'volume' } as const;

interface GetFlags {
  cloud: string;
  name?: string;
  tag?: string[];
  zone?: string;
  allProjects?: true;
  json?: true;
}

/** The commands that only read. */
export function addLookCommands(command: AddCommand, finish: Finish): void {
  command(
    'get',
    'list the servers, hosts or volumes of a cloud',
    "Lists what a worker sees, with zone, power and tags. All filters must hold, as in a fleet's select.",
    ...temporal,
    'taskQueue',
  )
    .addArgument(new Argument('<kind>').choices(Object.keys(KINDS)))
    .requiredOption('--cloud <name>', 'a cloud that the worker knows; "rackhand check" lists them', nonEmpty)
    .option('--name <pattern>', 'the whole name; * and ? are wildcards', nonEmpty)
    .option('--tag <tag>', 'a tag, or key=value; may be repeated', (tag, tags: string[] = []) => [
      ...tags,
      nonEmpty(tag),
    ])
    .option('--zone <zone>', 'only those in this zone', nonEmpty)
    .option('--all-projects', "an OpenStack admin's other projects too")
    .option('--json', 'print one JSON object for each')
    .action(async (kind: keyof typeof KINDS, flags: Flags & GetFlags) => {
      const { cloud, name, tag: tags, zone, allProjects, json = false } = flags;
      const input = { cloud, kind: KINDS[kind], name, tags, zone, allProjects };
      finish(await (await import('../get.js')).get(environment(flags), input, json));
    });

  command(
    'ls',
    'list what is running or needs a person, with its ID',
    'Lists the operations and fleets that are running, and those that ended lately and need a person. A failure that a later success on its resource has mended is left out.',
    ...temporal,
  )
    .option('--attention', 'only those that need a person')
    .addOption(new Option('--all', 'also those that have ended and need nobody').conflicts('attention'))
    .option('--resource <name-or-id>', 'only those about this server, host or volume', nonEmpty)
    .addOption(new Option('--since <duration>', 'how far back ended ones are shown').argParser(age).default(DAY, '24h'))
    .option('--json', 'print one JSON object for each')
    .action(async (flags: Flags & { attention?: true; all?: true; resource?: string; since: number; json?: true }) => {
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
      const options = { ...flags, commandLine: commandLineWith(flags) };
      finish(await (await import('../watch.js')).watch(environment(flags), workflowId, options));
    });

  command(
    'report <workflow-id>',
    'print the record of a fleet or an operation, for an auditor',
    "Prints the job, its plan, who asked, approved, paused and cancelled, and each machine's times and ending, as " +
      'Markdown. Temporal must still have the history. Exits with 1 if a part could not be read, and says which.',
    ...temporal,
  )
    .option('--json', 'print one JSON object')
    .action(async (workflowId: string, flags: Flags & { json?: true }) => {
      finish(await (await import('../report.js')).report(environment(flags), workflowId, flags.json ?? false));
    });
}
