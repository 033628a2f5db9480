import {
  CancellationScope,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import {
  MEMBER_TURN_SIGNAL,
  MEMBER_WAITING_SIGNAL,
  type MemberWait,
  type WaitNews,
} from '../../model/stored/membership';
import type { Context } from './context';
import { INTERRUPTED, until } from './scopes';

/**
 * A member keeps its room for this long while its fleet frees a slot. It doubles each time that the member stands back,
 * or a fleet on a swamped worker would never answer in time.
 */
const ANSWER_PATIENCE_MS = { first: 5 * SECOND, most: 80 * SECOND };
const turnSignal = defineSignal<[unknown]>(MEMBER_TURN_SIGNAL);

export class StoodBack extends Refusal {
  constructor() {
    super('Conflict', 'It had no effect, and its fleet took its turn back.');
  }
}

/** Tells a member's fleet what the member waits for. One that never waits sends nothing. */
export class FleetLink {
  isControlPlane?: boolean;
  /** Its hold has begun, so it needs no slot, and must not begin again. */
  isHolding = false;
  private place?: MemberWait['place'];
  private mayGo?: boolean;
  private told = gistOf(undefined);
  private sending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: Context,
    private readonly index: number,
    private readonly stoodBack = 0,
  ) {
    context.progress.onChange = () => this.isNews && this.tell();
    const hear = (mayGo: unknown): void => {
      if (mayGo === false || (mayGo === true && this.place === 'ready')) this.mayGo = mayGo;
    };
    setHandler(turnSignal, hear, {
      description: "Internal: its fleet's answer to a member that has waited",
    });
  }

  /** The member gives up its slot for `wait`, so it needs its fleet's word to go on. Throws `StoodBack` without it. */
  async inLine(wait: () => Promise<void>): Promise<void> {
    if (this.isHolding || this.context.evidence.effects.length > 0) return wait();
    this.mayGo = undefined;
    this.moveTo('waiting');
    const result = await until(() => condition(() => this.mayGo === false), wait);
    if (result === INTERRUPTED) throw new StoodBack();
    this.moveTo('ready');
    const patienceMs = Math.min(ANSWER_PATIENCE_MS.first * 2 ** this.stoodBack, ANSWER_PATIENCE_MS.most);
    await condition(() => this.mayGo !== undefined, patienceMs, { summary: 'Ask the fleet for a slot' });
    if (!this.mayGo) throw new StoodBack();
    this.moveTo(undefined);
  }

  private moveTo(place: MemberWait['place']): void {
    this.place = place;
    this.tell();
  }

  private get wait(): MemberWait | undefined {
    const { context, place, isControlPlane } = this;
    const { phase, name, activity, errorMessage, nextRetryAt, blockedBy } = context.progress.status;
    if (place || (phase === 'frozen' && this.isHolding)) {
      const cause = phase === 'frozen' ? phase : 'waiting-for-room';
      return { phase: cause, name, why: activity, blockedBy, isControlPlane, place };
    }
    const isTold = phase === 'backing-off' && context.has('toldBackoffs');
    return isTold ? { phase, name, why: errorMessage, until: nextRetryAt } : undefined;
  }

  /** Once a wait is over, or has been broken off, the fleet keeps its last word. */
  private get isNews(): boolean {
    const { phase } = this.context.progress.status;
    return !this.place || (this.place !== 'ready' && (phase === 'frozen' || phase === 'waiting-for-room'));
  }

  private tell(): void {
    const { wait, index } = this;
    const { parent, runId } = workflowInfo();
    if (!parent || gistOf(wait) === this.told || this.context.progress.outcome) return;
    this.told = gistOf(wait);
    const news: WaitNews = { index, runId, wait };
    const send = (): Promise<void> => getExternalWorkflowHandle(parent.workflowId).signal(MEMBER_WAITING_SIGNAL, news);
    // Signals that are under way together may arrive in any order.
    this.sending = this.sending.then(() => CancellationScope.nonCancellable(send)).catch(() => undefined);
  }
}

/** Without the time, which a replay may see otherwise. */
function gistOf(wait: MemberWait | undefined): string {
  return JSON.stringify({ ...wait, until: undefined });
}
