import type { MachineState } from '../../hooks/definition';
import { noteOf } from '../../model/owed-hooks';
import type { LedgerHook } from '../../model/stored/ledger';
import type { Context } from './context';
import type { Failure } from './failures';
import type { LedgerLink } from './ledger-link';

const IS_OFF = 'it is off';

interface Start {
  /** A hook found a cordon or the like that an earlier run left, perhaps one from before there was a ledger. */
  hasLeftovers: boolean;
  /** The operation only starts the machine, or puts it back. */
  starts: boolean;
}

/** Decides, as the after halves run, whether the machine may get work again, and what the ledger is told. */
export class Health {
  state: MachineState = 'untouched';
  /** How the operation's own work ended. Missing if that never began. */
  private work?: { failure: Failure };
  private failedHalf: Failure;
  /** The hooks whose after half has run, in the operation's order. */
  private readonly halves: { note: LedgerHook; isOwed: boolean }[] = [];

  constructor(
    private readonly context: Context,
    private readonly ledger: LedgerLink,
    private readonly start: Start,
  ) {}

  get healthy(): boolean {
    const { state, ledger, work } = this;
    if (!this.context.has('ledger')) return state !== 'off';
    if (state === 'off' || state === 'destroyed' || this.isHalfWiped || this.isHalfMaintained) return false;
    if (state === 'untouched' && !this.wasOut) return true;
    const isBack = state === 'untouched' ? this.start.starts && !!work && !work.failure : !this.didNotComeBack;
    return isBack && !this.failedHalf && !ledger.shortfall;
  }

  found(state: MachineState, failure: Failure): void {
    this.state = state;
    this.work = { failure };
  }

  passed(note: LedgerHook, keptOut: boolean): void {
    this.halves.unshift({ note: keptOut ? note : { ...note, mark: undefined }, isOwed: keptOut });
  }

  failed(note: LedgerHook, error: unknown): void {
    this.failedHalf ??= { error };
    this.halves.unshift({ note, isOwed: true });
  }

  async record(failure: Failure): Promise<void> {
    const { context, ledger, state, halves, failedHalf } = this;
    if (!ledger.isOfMachine) return;
    if (state === 'destroyed' && !context.evidence.rebuilds) return ledger.leave(true);
    const unhealthy = (context.evidence.unhealthy = this.whyUnhealthy(failure));
    context.evidence.isHalfDone = context.evidence.maintenance !== undefined && this.isHalfMaintained;
    if (!unhealthy && !halves.some(({ isOwed }) => isOwed)) return ledger.leave(this.healthy);

    const ending = failure ? ledger.causeOf(failure) : state === 'off' ? IS_OFF : 'it has not been put back';
    // A run whose only fault is its list of hooks has found nothing new about the machine.
    const earlier = ledger.leftOut?.why;
    const isNews = unhealthy !== ledger.shortfall || earlier === IS_OFF;
    const why = (isNews ? unhealthy : undefined) ?? (failedHalf && ledger.causeOf(failedHalf)) ?? earlier ?? ending;
    // Those that never began are owed too, or the same list would later seem to be out of order.
    const hooks = ledger.hooks.map(
      (spec, index, all) => halves[index]?.note ?? { ...noteOf(ledger.leftOut, all, index), spec },
    );
    return ledger.leaveOut(why, hooks, failure);
  }

  /** A machine that was never disrupted, or is down as asked, may be left out but is not unhealthy. */
  private whyUnhealthy(failure: Failure): string | undefined {
    const { context, ledger, state, failedHalf } = this;
    if (this.healthy || ledger.isDownAsAsked) return undefined;
    const wasDisrupted = context.evidence.stateOf('stop', 'wipe', 'run') !== undefined;
    const wasStarted = state === 'restarted' && (this.start.starts || !!failedHalf);
    if (!wasDisrupted && !wasStarted && !(this.wasOut && this.start.starts)) return undefined;
    const cause = failedHalf ?? failure;
    if (!cause) return ledger.shortfall;
    return [ledger.causeOf(cause), context.report.leftBehind.get('maintenance')].filter(Boolean).join('; ');
  }

  private get wasOut(): boolean {
    return !!this.ledger.leftOut || this.start.hasLeftovers;
  }

  /** After a cancellation it may only be on its way, which the after halves find out. */
  private get didNotComeBack(): boolean {
    const { evidence, cancelled } = this.context;
    const { failure } = this.work ?? {};
    if (!failure) return false;
    // A stop that may never have happened has mended nothing.
    if (this.wasOut && evidence.stateOf('stop') === 'unanswered') return true;
    return evidence.rebuilds || (!cancelled && (!evidence.isUp || evidence.mayBeBooting(failure)));
  }

  /** Once a command has run, only a cancellation that comes after the reboot's request leaves no work undone. */
  private get isHalfMaintained(): boolean {
    const { evidence, cancelled } = this.context;
    const { maintains, maintenance } = evidence;
    if (!maintains || maintenance === 'done') return false;
    const isRebooting = cancelled && ['sent', 'done'].includes(evidence.stateOf('stop') ?? '');
    return this.wasOut || maintenance === 'in-doubt' || (maintenance === 'under-way' && !isRebooting);
  }

  private get isHalfWiped(): boolean {
    const { evidence } = this.context;
    return evidence.stateOf('wipe') === 'failed' && evidence.target?.facts?.stage !== 'provisioned';
  }
}
