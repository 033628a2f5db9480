import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../contract/duration';
import { messageOf } from '../../contract/text';
import { observingOf } from '../../model/goals';
import type { CommandRequest, CommandResult } from '../../model/stored/commands';
import type { HoldBack } from '../../model/stored/hold-back';
import { ledgerIdFor } from '../../model/stored/ledger';
import { withoutFullStop } from '../../model/ui-text';
import type { Call } from '../../providers/cloud';
import { type Command, type Run, runningHere, type RunState } from '../../providers/commands/command';
import { refuseLasting } from '../../providers/commands/reach';
import { commandRunningOn, endOfFirst } from '../../providers/commands/work';
import { CallFailure, Refusal } from '../../providers/errors';
import type { Clouds } from '../../providers/registry';
import { audit, type WriteOutcome } from '../audit';
import { Fence } from '../fence';
import type { Heartbeat } from '../heartbeat';
import { holdBack } from '../hold-back';
import { releaseAfterCommand } from '../room/closed-runs';
import { uninterrupted } from '../uninterrupted';

/** A repeatable command that takes its own machine or worker down must not do so for ever. */
const MAX_STARTS = 3;
/** Past its timeout, a command is given up after this many failed reads in a row. */
const MAX_FAILED_READS = 3;
const MAX_POLL_MS = 10 * SECOND;

/** One try of the activity `runCommand`. Its notes say whether an earlier try may have begun the command. */
export class CommandTry {
  private readonly call: Call;

  constructor(
    private readonly clouds: Clouds,
    private readonly request: CommandRequest,
    private readonly heartbeat: Heartbeat,
    private readonly show: (text: string) => void,
  ) {
    this.call = { purpose: 'act', signal: heartbeat.context.cancellationSignal };
  }

  async result(): Promise<CommandResult> {
    const { clouds, request, heartbeat } = this;
    if (heartbeat.notes.writeInFlight) {
      heartbeat.notes.writeInFlight = false;
      this.audit('unknown', 'The worker that began it was lost');
    }
    try {
      const command = clouds.command(request.command.name);
      // A program on the worker cannot be handed over once it runs, so that is done first.
      if (!command.isDetached && heartbeat.youthLeftMs < command.timeoutMs) throw heartbeat.aged;
      return await this.follow(command, await clouds.machine(request.machine.cloud, request.machine));
    } catch (error) {
      if (!this.sent) refuseLasting(error);
      if (error instanceof Refusal) return this.unknown(error.message);
      throw error;
    }
  }

  private get sent(): Run['sent'] {
    return this.heartbeat.notes.command;
  }

  private async follow(command: Command, machine: Run['machine']): Promise<CommandResult> {
    const { heartbeat, call } = this;
    let failedReads = 0;
    for (;;) {
      try {
        const run = { machine, key: this.request.key, sent: this.sent };
        const waitMs = Math.round(Math.min(SECOND + heartbeat.elapsedMs / 10, MAX_POLL_MS));
        const result = await this.advance(command, run, await command.observe(run, call, waitMs));
        if (result) return result;
        failedReads = 0;
      } catch (error) {
        if (!(error instanceof CallFailure) || call.signal?.aborted) throw error;
        if (!this.sent && (await this.clouds.isUnreachable(machine, call)))
          return { state: 'not-begun', why: `ssh to reach ${machine.name}`, unreachable: true };
        if (++failedReads >= MAX_FAILED_READS) {
          if (!this.sent) throw new Refusal('OperationFailed', error.message);
          if (heartbeat.elapsedMs > command.timeoutMs) return this.unknown(error.message);
        }
        this.showLine(error.message);
        await sleep(Math.min(failedReads * SECOND, MAX_POLL_MS), undefined, { signal: call.signal });
      }
      heartbeat.endIfAged();
    }
  }

  /** Returns nothing while there is more to follow. */
  private async advance(command: Command, run: Run, seen: RunState): Promise<CommandResult | undefined> {
    let state = seen;
    if (state.state === 'due') {
      const why = run.sent ? undefined : await this.obstacle(command, run, state.after);
      if (why) return { state: 'not-begun', why };
      const by = run.sent || this.request.isUndo ? undefined : await this.holdBack();
      if (by) return { state: 'held-back', by };
      state = await this.start(command, run);
    }
    if (state.state === 'running' && state.lastLine) this.showLine(state.lastLine);
    if (state.state === 'running' || state.state === 'due') return undefined;
    return state.state === 'succeeded' ? { state: state.state } : { state: state.state, message: state.message };
  }

  private holdBack(): Promise<HoldBack | undefined> {
    const { cloud, kind, id, name } = this.request.machine;
    return holdBack(this.clouds, this.request, [{ machine: { cloud, kind, id, name } }]);
  }

  private async obstacle(command: Command, { machine }: Run, running: string[]): Promise<string | undefined> {
    const { notAfter = Infinity, isUndo } = this.request;
    if (Date.now() >= notAfter) return 'the maintenance window';
    if (isUndo) return undefined;
    return command.isDetached
      ? endOfFirst([...running, ...runningHere(machine)], machine)
      : commandRunningOn(this.clouds, this.request.machine, this.call);
  }

  private async start(command: Command, run: Run): Promise<RunState> {
    const { request, heartbeat, call } = this;
    const { name, digest } = request.command;
    const earlier = heartbeat.notes.command;
    const starts = (earlier?.starts ?? 0) + 1;
    if (command.digest !== digest)
      throw new Refusal('PlanChanged', `The definition of command "${name}" has changed since the plan.`);
    if (starts > MAX_STARTS) throw new Refusal('OperationFailed', `it was cut short ${MAX_STARTS} times`);

    const fence = new Fence(request, heartbeat);
    let hasLeft = false;
    const beforeSend = async (): Promise<void> => {
      call.signal?.throwIfAborted();
      const endsBy = command.isDetached ? undefined : Date.now() + command.timeoutMs;
      heartbeat.notes.command = { unconfirmed: true, starts, endsBy };
      await fence.open();
      hasLeft = true;
    };
    try {
      const state = await command.start(run, { ...call, beforeSend }, (line) => this.showLine(line));
      heartbeat.notes.command = { memo: state, starts };
      this.audit('accepted', 'message' in state ? state.message : undefined);
      return state;
    } catch (error) {
      const isHarmless = !hasLeft || (error instanceof CallFailure && error.options.harmless);
      if (isHarmless) heartbeat.notes.command = earlier;
      if (hasLeft) this.audit(isHarmless ? 'not-accepted' : 'unknown', messageOf(error));
      throw error;
    } finally {
      await fence.close();
      if (fence.isOrphaned) await this.giveBackRoom();
    }
  }

  /** If this fails, the room comes back at the command's timeout. */
  private async giveBackRoom(): Promise<void> {
    const { info, log } = this.heartbeat.context;
    await uninterrupted((client) => {
      const ledgerId = ledgerIdFor(this.clouds.get(this.request.machine.cloud).scope);
      return releaseAfterCommand(client, ledgerId, info.workflowExecution?.runId ?? '');
    }).catch((error: unknown) => {
      log.warn('The ledger was not told that the room is free', { error: messageOf(error) });
    });
  }

  private unknown(why: string): CommandResult {
    return { state: 'unknown', message: `Command ${this.subject} has an unknown outcome: ${withoutFullStop(why)}.` };
  }

  private showLine(line: string): void {
    this.show(`Running command ${this.subject}: ${line}`);
  }

  private get subject(): string {
    const { command, machine } = this.request;
    return `"${command.name}" on ${machine.name ?? machine.id}`;
  }

  private audit(result: WriteOutcome, error?: string): void {
    const { machine, command } = this.request;
    const summary = `Run command ${this.subject} (digest ${command.digest})`;
    const request = { ...this.request, goal: observingOf(machine.kind, machine.id) };
    audit(request, { kind: 'step', name: 'run', summary }, result, undefined, error);
  }
}
