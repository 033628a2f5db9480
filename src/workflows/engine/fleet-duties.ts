import { condition, getExternalWorkflowHandle, isCancellation, workflowInfo } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import type { Match } from '../../contract/match';
import { mayBeRunning } from '../../model/effects';
import type { Consent } from '../../model/stored/activities';
import { MEMBER_HOLDING_SIGNAL, type Membership, type SkipOutcome } from '../../model/stored/membership';
import type { Facts } from '../../model/stored/observation';
import type { Limit } from '../../model/stored/room';
import { timerMsUntil } from './clock';
import type { Context } from './context';
import type { Deadline } from './deadline';
import { refusalFrom } from './failures';
import { FleetLink, StoodBack } from './fleet-link';
import { INTERRUPTED, pause, until } from './scopes';

class WindowClosed extends Refusal {
  constructor() {
    super('TimedOut', 'the maintenance window closed before it had any effect');
  }
}

class NotRunning extends Refusal {
  constructor() {
    super('Conflict', 'It is not running, so it is skipped.');
  }
}

/** Only a parent can give a membership. From anybody else, a second argument is invalid input. */
export function membershipIn(context: Context, given: unknown[]): { args: unknown[]; membership?: Membership } {
  const { membership } = (given[1] ?? {}) as { membership?: Membership };
  const isMember = context.has('boundMembers') && membership && workflowInfo().parent;
  return isMember ? { args: given.slice(0, 1), membership } : { args: given };
}

/** An operation's duties to its fleet. One that has no fleet has none. */
export class FleetDuties {
  /** An earlier run left the machine out, so starting it is a repair. */
  isRepair = false;
  private begun = false;
  private readonly link?: FleetLink;

  constructor(
    private readonly context: Context,
    private readonly membership: Partial<Membership> = {},
  ) {
    context.actFor({ ...context.caller, approvedBy: membership.approvedBy });
    if (membership.index !== undefined) this.link = new FleetLink(context, membership.index, membership.stoodBack);
  }

  /** The fleet's group limits, if it has any. */
  get limit(): Limit | undefined {
    return this.membership.limit;
  }

  /** Narrows the operation's own consent to what its fleet's plan allows. */
  narrow(consent: Consent): Consent {
    const { effects, secondPerson } = this.membership;
    const allowed = effects?.filter((digest) => consent.effects?.includes(digest) ?? true) ?? consent.effects;
    return { ...consent, effects: allowed, secondPerson };
  }

  /** The plan that the run is held to is from before a move's detach was an effect. */
  get withoutDetachEffect(): boolean {
    return this.membership.effects !== undefined && !this.membership.showsDetach;
  }

  get startBy(): number | undefined {
    return this.membership.startBy;
  }

  get select(): Match | undefined {
    return this.membership.select;
  }

  /** Until `begin`, the window's end interrupts `work`. From then on it only refuses a first effect. */
  async inWindow<T>(work: () => Promise<T>): Promise<T> {
    const { startBy } = this.membership;
    if (startBy === undefined) return work();
    const closed = async (): Promise<void> => {
      await pause(timerMsUntil(startBy), 'The maintenance window closes');
      this.context.clock.reach(startBy);
      await condition(() => !this.begun);
    };
    const result = await until(closed, work);
    if (result === INTERRUPTED) throw new WindowClosed();
    return result;
  }

  /** In a power window the server is off for now, but its owner knows it as running. */
  skipsAsOff(facts: Facts, inPowerWindow = false): boolean {
    return !!this.membership.onlyIfRunning && !this.isRepair && facts.exists && !mayBeRunning(facts) && !inPowerWindow;
  }

  requireRunning(facts: Facts, inPowerWindow = false): void {
    if (this.skipsAsOff(facts, inPowerWindow)) throw new NotRunning();
  }

  begin(): void {
    this.refuseIfClosed();
    this.begun = true;
  }

  /** After a turn that was held back, the window's end interrupts the run again. */
  beginAgain(): void {
    this.begun = false;
  }

  /**
   * Every wait for a thaw, or for room under `limits`, goes through here. A lone operation waits until its timeout. A
   * member waits uncounted, and then needs a slot in its fleet: this throws if it is to stand back instead.
   */
  waiting(deadline: Deadline, wait: () => Promise<void>, limits: Limit[] = []): Promise<void> {
    const { link } = this;
    if (!link) return wait();
    link.isControlPlane = limits.some(({ type }) => type === 'control-plane') || undefined;
    return deadline.excluding(() => link.inLine(wait));
  }

  /** A hold needs none of the fleet's concurrency. */
  async tellHolding(): Promise<void> {
    const { index } = this.membership;
    const fleet = workflowInfo().parent?.workflowId;
    if (!this.link || !fleet) return;
    this.link.isHolding = true;
    await getExternalWorkflowHandle(fleet)
      .signal(MEMBER_HOLDING_SIGNAL, index)
      .catch(() => undefined);
  }

  skipOrRethrow(error: unknown): { outcome: SkipOutcome; warning: string } {
    const { evidence } = this.context;
    if (isCancellation(error) || evidence.effects.length > 0 || evidence.hookNotUndone) throw error;
    const { type, message: warning } = refusalFrom(error);
    if (error instanceof WindowClosed) return { outcome: 'outside-window', warning };
    if (error instanceof StoodBack) return { outcome: 'stood-back', warning };
    if (error instanceof NotRunning) return { outcome: 'not-running', warning };
    if (this.select && type === 'Protected') return { outcome: 'protected', warning };
    const isTargetsFault = evidence.target?.facts?.exists === false || evidence.target?.facts?.deselected;
    if (this.select && type === 'NotFound' && isTargetsFault) return { outcome: 'no-longer-matches', warning };
    throw error;
  }

  refuseIfClosed(): void {
    const { startBy = Infinity } = this.membership;
    if (this.context.clock.time >= startBy && this.context.evidence.effects.length === 0) throw new WindowClosed();
  }
}
