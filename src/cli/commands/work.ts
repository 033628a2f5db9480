import { type AddCommand, commandLineWith, environment, type Finish, type Flags, temporal } from './flags';

/** The commands that plan a job and run it. */
export function addWorkCommands(command: AddCommand, finish: Finish): void {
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
      finish(await (await import('../run.js')).run(environment(flags), file, options));
    });
}
