import type { Client } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { firstOf } from '../contract/text';
import { reasonOf } from '../runtime/temporal-client';
import { remainderAfter } from '../sdk/continue';
import { nameOf, type SetAside } from '../sdk/remainder';
import type { Ending } from './follow';
import { type CommandLine, harmless, styled } from './terminal';
import { mayHaveLeftWork } from './watch-text';
import { briefly } from './workflow-reads';

const MAX_NAMED = 20;

/** The last lines about a fleet that did not finish: what is left, and the command that goes on. */
export async function leftLines(
  client: Client,
  workflowId: string,
  ending: Ending,
  commandLine: CommandLine,
): Promise<string[]> {
  if (!mayHaveLeftWork(ending)) return [];
  const goOn = `To go on: ${commandLine('continue', workflowId)}`;
  const run = await client.workflow.getHandle(workflowId).describe();
  if (run.type !== 'runFleet') return [];
  try {
    const { left, setAside } = await briefly(client, () => remainderAfter(client, run), 30 * SECOND);
    const names = `Left to do (${left.length}): ${firstOf(left.map(nameOf), MAX_NAMED).join(', ')}`;
    return [...setAsideLines(setAside), ...(left.length > 0 ? [harmless(names), goOn] : [])];
  } catch (error) {
    return [harmless(`What is left could not be read: ${reasonOf(error)}`), goOn];
  }
}

export function setAsideLines(setAside: SetAside[]): string[] {
  if (setAside.length === 0) return [];
  const lines = setAside.map(({ name, why }) => harmless(`${name}: ${why}`));
  return [
    styled('yellow', 'Unfinished, and not run again by "continue":'),
    ...firstOf(lines, MAX_NAMED).map((line) => `  ${line}`),
  ];
}
