import { isDeepStrictEqual } from 'node:util';
import { formatDuration } from '../contract/duration';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { hookDefinition, type HookSpec } from '../hooks';
import { fields } from '../hooks/fields';
import type { LedgerMachine, LeftOut } from '../model/stored/ledger';
import { jobToPutBack } from '../operations/set-power';
import type { Entry } from './ls-text';
import { type CommandLine, ownCommand, shellCommand } from './terminal';

/** Where a command that is printed will be pasted. */
export interface Shell {
  commandLine?: CommandLine;
  /** The one that its settings name. */
  taskQueue?: string;
}

/** The job that puts a machine back, and a command that runs it. */
export function mendOf(
  machine: LedgerMachine,
  { by, hooks, maintains }: LeftOut,
  shell: Shell,
): Pick<Entry, 'mend' | 'job'> {
  const { commandLine = (...words) => shellCommand(...ownCommand(), ...words), taskQueue = DEFAULT_TASK_QUEUE } = shell;
  const job = jobToPutBack(machine, hooks.length > 0 ? hooks.map(({ spec }) => asWritten(spec)) : undefined);
  const file = `put-back-${machine.id.replace(/[^\w-]/g, '-')}.json`;
  const queue = by.taskQueue ?? taskQueue;
  const flags = queue === DEFAULT_TASK_QUEUE && queue === taskQueue ? [] : ['--task-queue', queue];
  const save = `printf %s ${shellCommand(JSON.stringify(job))} > ${file}`;
  const advice = maintains
    ? 'To repair it, run the job again. To put it back as it is, with no more work'
    : 'Once it is well, this puts it back';
  return { job, mend: `${advice}: ${save} && ${commandLine('run', file, ...flags)}` };
}

/** As a job file has it: with no defaults, and a unit on each duration. The hook's schema says what means the same. */
function asWritten(spec: HookSpec): object {
  const schema = hookDefinition(spec).schema(fields);
  const parsed = schema.safeParse(spec).data;
  const written = Object.entries(spec).flatMap(([key, value]: [string, unknown]) => {
    const isSame = (other: unknown): boolean => {
      const { data } = schema.safeParse({ ...spec, [key]: other });
      return data !== undefined && isDeepStrictEqual(data[key], parsed?.[key]);
    };
    if (isSame(undefined)) return [];
    const spellings = typeof value === 'number' ? [formatDuration(value), `${value}ms`] : [];
    return [[key, spellings.find(isSame) ?? value] as const];
  });
  return Object.fromEntries(written);
}
