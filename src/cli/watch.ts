import type { Client, WorkflowHandle } from '@temporalio/client';
import type { Environment } from '../config/environment';
import { formatDuration, SECOND } from '../contract/duration';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { exitCodes } from './exit-codes';
import { type Change, type Ending, follow } from './follow';
import { leftLines } from './left-text';
import { type CommandLine, harmless, isTerminal, jsonLine, print, styled } from './terminal';
import { closingLines, exitCodeOf, lineOf, rowsOf } from './watch-text';
import { describeExisting } from './workflow-reads';

interface View {
  show(change: Change): void;
  end(ending: Ending): void;
}

interface WatchOptions {
  json?: boolean;
  commandLine: CommandLine;
}

export function watch(env: Environment, workflowId: string, { json, commandLine }: WatchOptions): Promise<number> {
  return withClient(temporalSettings(env), async (client) => {
    const { type, startTime } = await describeExisting(client, workflowId);
    if (!json) print(styled('bold', harmless(`${type} ${workflowId}`)));
    const ending = await show(client, client.workflow.getHandle(workflowId), { startTime, json, commandLine });
    return ending ? exitCodeOf(ending) : exitCodes.interrupted;
  });
}

/** Shows a workflow's progress and its ending, unless `until` resolves first. */
export async function show(
  client: Client,
  handle: WorkflowHandle,
  { startTime, json, until, commandLine }: WatchOptions & { startTime: Date; until?: Promise<undefined> },
): Promise<Ending | undefined> {
  const view = json ? jsonView(handle.workflowId) : isTerminal() ? liveView(startTime) : plainView;
  const ending = await follow(client, handle, (change) => view.show(change), { until });
  if (ending) view.end(ending);
  if (ending && !json) print(...(await leftLines(client, handle.workflowId, ending, commandLine)));
  return ending;
}

function jsonView(workflowId: string): View {
  const show = (event: Change | Ending): void => print(jsonLine({ time: new Date(), workflowId, ...event }));
  return { show, end: show };
}

const plainView: View = {
  show: (change) => print(`${new Date().toISOString()} ${lineOf(change)}`),
  end: (ending) => print(...closingLines(ending)),
};

/** Each change of phase stays as a line; below them, a panel of the current status is redrawn in place. */
function liveView(startTime: Date): View {
  let rows: [string, string][] = [];
  let drawn = 0;
  let lastStep = '';
  const erase = (): string => (drawn > 0 ? `\x1b[${drawn}F\x1b[J` : '');
  const draw = (above = ''): void => {
    const elapsed = formatDuration(Math.max(SECOND, Date.now() - startTime.getTime()));
    const width = Math.max(20, (process.stdout.columns || 80) - 19);
    const panel = [...rows, ['elapsed', elapsed] as const].flatMap(([label, text]) =>
      wrapped(text, width).map((part, index) => `  ${styled('dim', (index ? '' : label).padEnd(16))}${part}\n`),
    );
    const visible = panel.slice(0, (process.stdout.rows || 24) - 1);
    // With the terminal's own wrapping off, wide characters cannot make the panel taller than counted.
    process.stdout.write(`${erase()}${above}\x1b[?7l${visible.join('')}\x1b[?7h`);
    drawn = visible.length;
  };
  const clock = setInterval(draw, SECOND);
  return {
    show(change) {
      rows = rowsOf(change);
      const { phase, errorMessage } = change.event === 'status' ? change.status : {};
      const step = phase ? harmless(phase === 'backing-off' ? `${phase}: ${errorMessage ?? ''}` : phase) : lastStep;
      draw(step === lastStep ? '' : `${styled('dim', new Date().toTimeString().slice(0, 8))} ${step}\n`);
      lastStep = step;
    },
    end(ending) {
      clearInterval(clock);
      process.stdout.write(erase());
      print(...closingLines(ending));
    },
  };
}

function wrapped(text: string, width: number): string[] {
  return text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, 'gu')) ?? [];
}
