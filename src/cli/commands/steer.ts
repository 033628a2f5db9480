import { type AddCommand, commandLineWith, environment, type Finish, type Flags, nonEmpty, temporal } from './flags';

/** The commands that steer work which has begun. */
export function addSteerCommands(command: AddCommand, finish: Finish): void {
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
        finish(await (await import('../decide.js')).decide(environment(flags), verb, workflowId, options));
      });
  }
}
