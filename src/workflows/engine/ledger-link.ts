import { isCancellation, log, workflowInfo } from '@temporalio/workflow';
import { cutTo, messageOf } from '../../contract/text';
import type { PowerRequest } from '../../model/stored/goal';
import type { LedgerHook, LedgerMachine, LedgerMessage, LeftOut, Outing } from '../../model/stored/ledger';
import { ledgerIdFor } from '../../model/stored/ledger';
import { capitalised, withoutFullStop } from '../../model/ui-text';
import type { HookSpec } from '../../hooks';
import { shortfallOf } from '../../model/owed-hooks';
import { locally } from './activities';
import type { Context } from './context';
import { type Failure, refusalFrom } from './failures';
import { HeldBack } from './held-back';

const MAX_WHY_BYTES = 500;

/** An operation's dealings with the ledger. It has none if its target is no machine, or an earlier release began it. */
export class LedgerLink {
  /** The endpoint, once the input has been checked. */
  scope?: string;
  /** What an earlier run left, as of the last `read`. */
  leftOut?: LeftOut;
  /** It has no hooks, and yet must tell the ledger that the machine is back. */
  mustEnter = false;
  /** It is a start or a reboot with no hooks, which reads the ledger only if the machine was out when it began. */
  wasLeftOut = false;
  warning?: string;
  /** Those of its latest plan. */
  hooks: HookSpec[];
  private hasEntered = false;
  /** The turn at the lock in which the ledger was last read. */
  private readUnder?: string;

  constructor(
    private readonly context: Context,
    private readonly input: { serverId?: string; hooks?: HookSpec[] },
    private readonly power: PowerRequest | undefined,
  ) {
    this.hooks = input.hooks ?? [];
  }

  get machine(): LedgerMachine | undefined {
    return this.place?.machine;
  }

  get isOfMachine(): boolean {
    return this.place !== undefined;
  }

  /** Why this operation cannot put the machine back, if its hooks are not those that the machine was left out under. */
  get shortfall(): string | undefined {
    return shortfallOf(this.leftOut, this.hooks);
  }

  /** The caller asked for the machine to be off or gone, so it is not unhealthy for being down. */
  get isDownAsAsked(): boolean {
    const { evidence } = this.context;
    return this.power === 'off' || (!evidence.rebuilds && evidence.stateOf('delete', 'wipe') !== undefined);
  }

  async read(): Promise<void> {
    const { ledgerId, machine } = this.place ?? {};
    const ticket = this.context.locks.held?.ticket;
    // No other run can leave the machine out during this one's turn.
    if (!ledgerId || !machine || (ticket && ticket === this.readUnder)) return;
    const request = { ledgerId, id: machine.id };
    this.leftOut = (await locally('Check whether it was left out', (each) => each.findLeftOut(request))) ?? undefined;
    this.readUnder = ticket;
  }

  /** From here on the machine counts as left out, unless this run says otherwise. */
  enter(hooks: LedgerHook[], mayWipe: boolean): Promise<void> {
    this.hasEntered = true;
    const outing = this.outing(hooks, mayWipe);
    return this.tell('Note that it is out', (machine) => ({ type: 'enter', machine, outing }));
  }

  leave(putsBack: boolean): Promise<void> {
    const runs = { runId: workflowInfo().runId, putsBack: putsBack ? this.leftOut?.by.runId : undefined };
    return this.tellAtTheEnd('Note that it is no longer out', (machine) => ({ type: 'leave', machine, ...runs }));
  }

  leaveOut(why: string, hooks: LedgerHook[], failure: Failure): Promise<void> {
    const { evidence, notifier } = this.context;
    const wipe = evidence.stateOf('wipe');
    const hasFailed = failure && !this.isCancellation(failure) && !(failure.error instanceof HeldBack);
    const leftOut: LeftOut = {
      ...this.outing(hooks, wipe === 'unanswered' || wipe === 'sent'),
      why,
      toldAs: hasFailed && !notifier.isMember ? 'failed' : undefined,
    };
    return this.tellAtTheEnd('Note that it is left out', (machine) => ({ type: 'left-out', machine, leftOut }));
  }

  /** The end of a run whose hooks did not begin. It costs nothing unless the machine is down unasked, or was left out. */
  async endWithoutHooks(failure: Failure): Promise<void> {
    const { evidence, progress } = this.context;
    if (this.hasEntered || progress.dryRun || !this.isOfMachine) return;
    if (this.wasLeftOut && !failure) await this.read();
    const { exists, power } = evidence.target?.facts ?? {};
    const isUnbuilt = failure && evidence.rebuilds && evidence.stateOf('wipe') !== undefined;
    const wentDown = evidence.leftOff || (failure && evidence.stateOf('stop') !== undefined);
    const isDown = (wentDown && power !== 'on') || evidence.mayBeBooting(failure);
    if (exists && (isUnbuilt || (isDown && !this.isDownAsAsked))) {
      evidence.unhealthy = failure ? this.causeOf(failure) : 'it could not be started again';
      await this.leaveOut(evidence.unhealthy, [], failure);
    } else if (this.leftOut && !failure && power === 'on') {
      const { maintains, why } = this.leftOut;
      const owed =
        this.shortfall ?? (maintains ? `it was left out, and this run could not put it back: ${why}` : undefined);
      // An unhealthy member halts its fleet, and a fleet of plain starts would leave the others off.
      if (this.power === 'on' && !maintains) this.warning = owed && `${capitalised(owed)}.`;
      else evidence.unhealthy = owed;
    }
  }

  causeOf(failure: { error: unknown }): string {
    const { workflowType } = workflowInfo();
    if (!isCancellation(failure.error))
      return withoutFullStop(cutTo(MAX_WHY_BYTES, refusalFrom(failure.error).message));
    return `its ${workflowType} ${this.isCancellation(failure) ? 'was cancelled' : 'timed out'}`;
  }

  private isCancellation({ error }: { error: unknown }): boolean {
    return isCancellation(error) && this.context.cancelled;
  }

  private get place(): { ledgerId: string; machine: LedgerMachine } | undefined {
    const { context, scope } = this;
    const { kind, id, name } = context.evidence.target ?? {};
    if (!context.has('ledger') || scope === undefined || !id || (kind !== 'server' && kind !== 'host'))
      return undefined;
    const machine = { cloud: context.caller.cloud, kind, id: this.input.serverId ?? id, name };
    return { ledgerId: ledgerIdFor(scope), machine };
  }

  private outing(hooks: LedgerHook[], mayWipe: boolean): Outing {
    const { workflowId, runId, workflowType: workflow, taskQueue } = workflowInfo();
    const { caller, clock, evidence } = this.context;
    const by = { workflowId, runId, workflow, requestedBy: caller.requestedBy, taskQueue };
    const tenancy = mayWipe ? undefined : evidence.target?.facts?.tenancy;
    return { by, hooks, since: clock.estimate, tenancy, maintains: evidence.maintains || undefined };
  }

  private async tell(summary: string, about: (machine: LedgerMachine) => LedgerMessage): Promise<void> {
    const { ledgerId, machine } = this.place ?? {};
    if (ledgerId && machine) await locally(summary, (each) => each.tellLedger({ ledgerId, message: about(machine) }));
  }

  /** The ledger sees the run close, and takes a machine that it has not heard about as left out. */
  private tellAtTheEnd(summary: string, about: (machine: LedgerMachine) => LedgerMessage): Promise<void> {
    return this.tell(summary, about).catch((error: unknown) =>
      log.error('The ledger was not told how the run ended', { error: messageOf(error) }),
    );
  }
}
