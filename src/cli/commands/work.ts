import { Argument, type Command } from 'commander';
import { type AddCommand, commandLineWith, environment, type Finish, type Flags, nonEmpty, temporal } from './flags';

type RunFlags = Flags & { dryRun?: true; yes?: true };
type PowerFlags = RunFlags & { cloud: string; force?: true; reason?: string };

/** The commands that plan a job and run it. */
export function addWorkCommands(command: AddCommand, finish: Finish): void {
  const planned: AddCommand = (...args): Command =>
    command(...args)
      .option('--dry-run', 'stop after the plan')
      .option('-y, --yes', 'do not ask');

  planned(
    'run <file>',
    "show a job's plan, ask, and run exactly that plan",
    'Reads {workflow, input} from a YAML or JSON file (- for standard input), shows its plan, asks, runs exactly that plan and follows it. ' +
      'A fleet with requireApproval is left waiting for its approver. Exits with 0 on success, 1 if the job failed ' +
      'or was refused, 2 if it could not be started, 3 if it was declined or cancelled.',
    ...temporal,
    'taskQueue',
  ).action(async (file: string, flags: RunFlags) => {
    const options = { ...flags, commandLine: commandLineWith(flags) };
    finish(await (await import('../run.js')).run(environment(flags), file, options));
  });

  planned(
    'power',
    'power a server or host on or off, or reboot it',
    'Finds the one server or host of that name, and goes on as "run" does: it shows the plan, asks, and runs it.',
    ...temporal,
    'taskQueue',
  )
    .addArgument(new Argument('<action>').choices(['on', 'off', 'reboot']))
    .argument('<name>', 'its name or ID', nonEmpty)
    .requiredOption('--cloud <name>', 'a cloud that the worker knows', nonEmpty)
    .option('--force', 'cut the power at once, without asking the system to shut down')
    .option('--reason <text>', 'why, for the audit log')
    .action(async (power: 'on' | 'off' | 'reboot', name: string, flags: PowerFlags) => {
      const { cloud, force, reason } = flags;
      const options = { ...flags, commandLine: commandLineWith(flags) };
      finish(
        await (await import('../run.js')).power(environment(flags), { cloud, name, power, force, reason }, options),
      );
    });

  planned(
    'continue <workflow-id>',
    'run what a halted or cancelled fleet left unfinished',
    'Plans the members that have done nothing yet as a new fleet, with the same pace, hooks, window and need for ' +
      'approval, and runs it as "run" does. A member that had begun is named, and is not run again. A machine ' +
      'that the fleet left out must first be put back or released.',
    ...temporal,
  ).action(async (workflowId: string, flags: RunFlags) => {
    const options = { ...flags, commandLine: commandLineWith(flags) };
    finish(await (await import('../run.js')).continueFleet(environment(flags), workflowId, options));
  });
}
