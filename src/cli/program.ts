import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, CommanderError } from 'commander';
import { isBug } from '../contract/bug';
import { messageOf } from '../contract/text';
import { scrub } from '../config/redaction';
import { type AddCommand, type Finish, nonEmpty, refuseRepeatedFlags, settings } from './commands/flags';
import { addLookCommands } from './commands/look';
import { addServeCommands } from './commands/serve';
import { addSteerCommands } from './commands/steer';
import { addWorkCommands } from './commands/work';
import { exitCodes } from './exit-codes';
import { harmless } from './terminal';

const GROUPS = {
  'Look:': addLookCommands,
  'Start work:': addWorkCommands,
  'Steer work:': addSteerCommands,
  'Run Rackhand:': addServeCommands,
};

const EXAMPLES = `
To try it on simulated clouds, start "rackhand dev", and in another terminal:
  rackhand get servers --cloud sandbox
  rackhand power reboot web-1 --cloud sandbox
  rackhand run examples/rolling-reboot.yaml   # a fleet: one job over many machines

"run" prints the fleet's ID, and so does "ls". While it runs, in a third terminal:
  rackhand pause ID
  rackhand cancel ID
  rackhand continue ID                        # the rest, as a fleet with a new ID
  rackhand report ID > report.md

Whatever changes something asks first, unless you add --yes.
"rackhand COMMAND --help" tells more.`;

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
function program(finish: Finish): Command {
  const { version } = JSON.parse(readFileSync(join(__dirname, '../../package.json'), 'utf8')) as { version: string };
  const root = new Command('rackhand')
    .description("Durable Temporal workflows for the risky steps in a server's life.")
    .version(version)
    .showHelpAfterError('Add --help for usage.')
    .addHelpText('after', EXAMPLES)
    .exitOverride();
  const command: AddCommand = (usage, summary, details, ...names) => {
    const added = root.command(usage).summary(summary).description(details);
    for (const [flag, variable, help] of names.map((name) => settings[name])) {
      added.option(flag, `${help} (${variable})`, nonEmpty);
    }
    return added;
  };
  for (const [heading, addCommands] of Object.entries(GROUPS)) {
    root.commandsGroup(heading);
    addCommands(command, finish);
  }
  root.commands.forEach(refuseRepeatedFlags);
  return root.helpCommand(true);
}
