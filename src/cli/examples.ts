import type { Operation } from '../dev/seed';
import { shellCommand, styled } from './terminal';

/** Commands that can be pasted as they are, each under a shell comment. */
export function exampleLines(examples: (Operation & { title: string })[], program: string, flags: string[]): string[] {
  return examples.flatMap(({ title, workflow, input }) => [
    styled('dim', `# ${title}`),
    `${shellCommand(program, 'workflow', 'execute', ...flags, '--type', workflow)} \\`,
    `  ${shellCommand('--input', JSON.stringify(input))}`,
    '',
  ]);
}
