import { dirname } from 'node:path';
import { z } from 'zod';
import type { CommandEntry } from '../../config/commands';
import { pathOf } from '../../config/secret-reference';
import { readTextFile } from '../../config/text-file';
import { formatDuration, SECOND } from '../../contract/duration';
import type { SentStep } from '../../model/stored/observation';
import type { Call } from '../cloud';
import { Play } from './ansible';
import { loginOf, type Machine } from './machine';
import { lastLines, lastWholeLine, quoting } from './output';
import { digestOfPlaybook } from './playbook-files';
import { endedWith, findProgram, type Program, runProgram } from './program';
import { readRecord, type RunRecord, standingOf, startOnce } from './records';
import { shortHash } from './short-hash';
import { type Ssh, withScript } from './ssh';
import { execOf, passedValues, variablesFor } from './variables';

/** A quick command ends within the round trip that starts it. */
const START_WAIT_MS = 2 * SECOND;
const LINE_GAP_MS = SECOND;

/** What this worker is running itself. It goes on if its workflow is terminated. */
const programs = new Set<{ name: string; machine: Machine }>();

/** The names of this worker's `exec` and `ansible` commands that are at work on the machine. */
export function runningHere({ id }: Pick<Machine, 'id'>): string[] {
  return [...programs].filter(({ machine }) => machine.id === id).map(({ name }) => name);
}

/** One run of a command on a machine. */
export interface Run {
  machine: Machine;
  /** The same on every try and worker, and different for each run that is meant to happen. */
  key: string;
  /** If `start` may have been called. `memo` is what it returned. */
  sent?: Pick<SentStep, 'unconfirmed' | 'memo'>;
}

const ending = z.union([
  z.object({ state: z.literal('succeeded'), lastLine: z.string().optional() }),
  z.object({ state: z.literal('failed'), message: z.string(), status: z.number().optional() }),
]);

/** Small and scrubbed, so it may enter history. */
export type RunState =
  | z.output<typeof ending>
  /** `after` names other commands of ours that still run on the machine. */
  | { state: 'due'; after: string[] }
  | { state: 'running'; lastLine?: string }
  /** `overdue` is past its timeout, and still runs. */
  | { state: 'overdue' | 'unknown'; message: string };

/** An entry of `commands`. Making one throws `ConfigError` if its playbook is missing. */
export class Command {
  /** It runs detached on the machine. Any other runs within `start`. */
  readonly isDetached: boolean;
  readonly logsIn: boolean;
  readonly timeoutMs: number;
  private readonly passed: string[];

  constructor(
    private readonly entry: CommandEntry,
    private readonly ssh: Ssh,
  ) {
    const { how, node } = entry;
    if (how.kind === 'ansible' && readTextFile(pathOf(node, how.playbook)) === undefined)
      throw node.at('ansible').problem('names a file that is missing');
    this.isDetached = entry.how.kind === 'ssh';
    this.logsIn = entry.how.kind !== 'exec';
    this.timeoutMs = entry.timeoutMs;
    this.passed = passedValues(entry, ssh.env);
  }

  /** Changes with the entry, its playbook and the files that this uses, and is the same on every worker. */
  get digest(): string {
    return digestOf(this.entry);
  }

  /** For a plan: throws a refusal if it could never run for this machine. Does not contact the machine. */
  async validate(machine: Machine, call: Call): Promise<void> {
    const { entry, ssh } = this;
    const { how } = entry;
    if (how.kind === 'ansible') return void (await new Play(entry, how, ssh, machine).prepare(call));
    if (how.kind === 'exec') return void findProgram(how.argv[0] ?? '', execOf(entry, how.argv, ssh.env, machine));
    loginOf(machine);
    findProgram('ssh', ssh);
    withScript(how.script, variablesFor(entry, ssh.env, machine));
  }

  /** Changes nothing. Waits up to `waitMs` for a command that runs, and returns the moment that it ends. */
  async observe(run: Run, call: Call, waitMs = 0): Promise<RunState> {
    const known = ending.safeParse(run.sent?.memo).data;
    if (known) return known;
    if (this.isDetached) return this.stateOf(await readRecord(this.ssh, run.machine, run.key, call, waitMs), run);
    return run.sent ? this.lost(run, 'the worker that ran it has stopped') : { state: 'due', after: [] };
  }

  /** The write, for a run that is `due`. A cancellation never ends what it has begun. */
  async start(run: Run, call: Call, onLine?: (line: string) => void): Promise<RunState> {
    const { entry, ssh } = this;
    const { how, name, repeatable } = entry;
    const { machine } = run;
    if (how.kind === 'ssh') {
      const script = { name, repeatable, text: how.script, variables: variablesFor(entry, ssh.env, machine) };
      return this.stateOf(await startOnce(ssh, machine, run.key, script, call, START_WAIT_MS), run);
    }
    if (how.kind === 'exec') return this.runHere(execOf(entry, how.argv, ssh.env, machine), run, call, onLine);
    const play = new Play(entry, how, ssh, machine);
    const program = await play.prepare(call);
    // A machine that is down is skipped or waited for, where a play would fail. This also proves that it is the right one.
    await standingOf(ssh, machine, call);
    return this.runHere(program, run, call, onLine, play);
  }

  private async runHere(
    program: Program,
    run: Run,
    call: Call,
    onLine?: (line: string) => void,
    play?: Play,
  ): Promise<RunState> {
    await call.beforeSend?.();
    let unseen: Buffer | undefined;
    const ticker = setInterval(() => {
      const line = unseen && lastWholeLine(unseen, this.passed);
      unseen = undefined;
      if (line) onLine?.(line);
    }, LINE_GAP_MS);
    const running = { name: this.entry.name, machine: run.machine };
    programs.add(running);
    const exit = await runProgram({ ...program, onOutput: (output) => (unseen = output) }).finally(() => {
      clearInterval(ticker);
      programs.delete(running);
    });
    if (exit.status !== 0 || !play || play.reachedIn(exit)) return this.ended(run, exit);
    return this.ended(run, { output: exit.output, ending: 'ran no task there' });
  }

  private stateOf(record: RunRecord, run: Run): RunState {
    switch (record.state) {
      case 'absent':
        return run.sent && !run.sent.unconfirmed
          ? this.lost(run, 'its record is gone', record.running)
          : { state: 'due', after: record.running };
      case 'cut-short':
        return this.lost(run, record.rebooted ? 'the machine rebooted while it ran' : 'it was killed', record.running);
      case 'ended':
        return this.ended(run, { ...record, ending: endedWith(record.status) });
      case 'running': {
        const lastLine = lastWholeLine(record.output, this.passed);
        if (record.elapsedMs <= this.timeoutMs) return { state: 'running', lastLine };
        const sentence = `${this.subject(run)} has passed its timeout of ${formatDuration(this.timeoutMs)}, and is left running`;
        return { state: 'overdue', message: quoting(sentence, lastLine ? [lastLine] : []) };
      }
    }
  }

  private ended(run: Run, exit: { status?: number; ending: string; output: Buffer }): RunState {
    const lines = lastLines(exit.output, this.passed);
    if (exit.status === 0) return { state: 'succeeded', lastLine: lines.at(-1) };
    return { state: 'failed', status: exit.status, message: quoting(`${this.subject(run)} ${exit.ending}`, lines) };
  }

  private lost(run: Run, why: string, running: string[] = []): RunState {
    if (this.entry.repeatable) return { state: 'due', after: running };
    return {
      state: 'unknown',
      message: `${this.subject(run)} has an unknown outcome, because ${why}. It is not run again.`,
    };
  }

  private subject({ machine }: Run): string {
    return `Command "${this.entry.name}" on ${machine.name}`;
  }
}

function digestOf({ how, env, passEnv, timeoutMs, repeatable, node }: CommandEntry): string {
  const playbook = how.kind === 'ansible' ? digestOfPlaybook(pathOf(node, how.playbook), dirname(node.file)) : '';
  const variables = Object.keys(env)
    .sort()
    .map((name) => [name, env[name]]);
  return shortHash([how, playbook, variables, passEnv.toSorted(), timeoutMs, repeatable], 32);
}
