import { type AddCommand, commandLineWith, environment, type Finish, type Flags, nonEmpty, temporal } from './flags';

type SteerFlags = Flags & { by?: string; comment?: string; yes?: true };

/** The commands that steer work which has begun. */
export function addSteerCommands(command: AddCommand, finish: Finish): void {
  const attributed: AddCommand = (...args) =>
    command(...args)
      .option('--by <name>', 'who does it; your login name by default', nonEmpty)
      .option('--comment <text>', 'why, for the audit log')
      .option('-y, --yes', 'do not ask');

  for (const verb of ['approve', 'reject'] as const) {
    attributed(
      `${verb} <workflow-id>`,
      `show a waiting fleet's plan, and ${verb} it`,
      `Shows the plan of a fleet that awaits approval, asks, and ${verb}s exactly that plan.`,
      ...temporal,
    ).action(async (workflowId: string, flags: SteerFlags) => {
      const options = { ...flags, commandLine: commandLineWith(flags) };
      finish(await (await import('../decide.js')).decide(environment(flags), verb, workflowId, options));
    });
  }

  for (const [verb, summary, details] of [
    ['pause', 'have a fleet start nothing more for now', 'Members that are running go on to their end.'],
    ['resume', 'let a paused fleet go on', 'Lets a paused fleet start its members again.'],
  ] as const) {
    attributed(`${verb} <workflow-id>`, summary, details, ...temporal).action(
      async (workflowId: string, flags: SteerFlags) => {
        const options = { ...flags, commandLine: commandLineWith(flags) };
        finish(await (await import('../steer.js')).pauseOrResume(environment(flags), verb, workflowId, options));
      },
    );
  }

  attributed(
    'cancel <workflow-id>',
    'stop a fleet or an operation, and say what is left',
    'Stops it at the next safe point, waits for its clean-up, and says what is left. "continue" runs the rest of ' +
      'a fleet. Exits with 1 if it ended in another way first.',
    ...temporal,
  ).action(async (workflowId: string, flags: SteerFlags) => {
    const options = { ...flags, commandLine: commandLineWith(flags) };
    finish(await (await import('../steer.js')).cancel(environment(flags), workflowId, options));
  });

  attributed(
    'release <name>',
    'stop counting a machine that was left out',
    'Says that a machine which "ls" shows as left out or left behind no longer counts against any limit, and needs ' +
      'nobody. The machine is not touched, so a cordon or a disabled service stays.',
    ...temporal,
    'taskQueue',
  )
    .requiredOption('--cloud <name>', 'its cloud', nonEmpty)
    .action(async (name: string, flags: SteerFlags & { cloud: string }) => {
      const options = { ...flags, commandLine: commandLineWith(flags) };
      finish(await (await import('../steer.js')).release(environment(flags), name, flags.cloud, options));
    });

  addFreezeCommands(command, finish);
}

function addFreezeCommands(command: AddCommand, finish: Finish): void {
  const add = (verb: 'freeze' | 'thaw', summary: string, details: string): ReturnType<AddCommand> =>
    command(verb, summary, `${details} It asks first only on a terminal.`, ...temporal, 'taskQueue')
      .option('--cloud <name>', 'only this cloud; the whole namespace by default', nonEmpty)
      .option('--by <name>', 'who does it; your login name by default', nonEmpty)
      .option('-y, --yes', 'do not ask')
      .action(async (flags: Flags & { cloud?: string; reason?: string; for?: string; by?: string; yes?: true }) => {
        const options = { ...flags, commandLine: commandLineWith(flags) };
        finish(await (await import('../freeze.js'))[verb](environment(flags), options));
      });

  add(
    'freeze',
    'let nothing go down until "thaw"',
    'Nothing is stopped, deleted, detached, evicted or migrated, and no command begins, whenever it was asked for. ' +
      'Work that has set an effect going finishes, and the rest undoes its hooks and waits. Starts go on.',
  )
    .requiredOption('--reason <text>', 'why, for those who wait and for the audit log', nonEmpty)
    .option('--for <duration>', 'end by itself after this long, such as 2h or "3 days"', nonEmpty);

  add(
    'thaw',
    'end a freeze',
    "Lets the work that waits go on. The namespace's freeze and each cloud's end separately.",
  ).option('--reason <text>', 'why, for the audit log');
}
