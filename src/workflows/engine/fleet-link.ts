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

/** A member keeps its room for this long while its fleet frees a slot. */
const ANSWER_PATIENCE_MS = 5 * SECOND;
const MAX_BLOCKERS = 20;
const turnSignal = defineSignal<[unknown]>(MEMBER_TURN_SIGNAL);

export class StoodBack extends Refusal {
  constructor() {
    super('Conflict', 'It had no effect, and its fleet took its turn back.');
  }
}

/** Tells a member's fleet what the member waits for. One that never waits sends nothing. */
export class FleetLink {
  private place?: MemberWait['place'];
  private mayGo?: boolean;
  private told = gistOf(undefined);
  private sending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: Context,
    private readonly index: number,
  ) {
    context.progress.onChange = () => this.place !== 'ready' && this.tell();
    setHandler(turnSignal, (mayGo) => void (this.mayGo = mayGo === true), {
      description: "Internal: its fleet's answer to a member that has waited",
    });
  }

  /** The member gives up its slot for `wait`, so it needs its fleet's word to go on. Throws `StoodBack` without it. */
  async inLine<T>(wait: () => Promise<T>): Promise<T> {
    if (this.context.evidence.effects.length > 0) {
      this.moveTo('underway');
      return wait().finally(() => this.moveTo(undefined));
    }
    this.mayGo = undefined;
    this.moveTo('waiting');
    const result = await until(() => condition(() => this.mayGo === false), wait);
    if (result === INTERRUPTED) throw new StoodBack();
    this.moveTo('ready');
    await condition(() => this.mayGo !== undefined, ANSWER_PATIENCE_MS, { summary: 'Ask the fleet for a slot' });
    if (!this.mayGo) throw new StoodBack();
    this.moveTo(undefined);
    return result;
  }

  private moveTo(place: MemberWait['place']): void {
    this.place = place;
    this.tell();
  }

  private get wait(): MemberWait | undefined {
    const { context, place } = this;
    const { phase, activity, errorMessage, nextRetryAt, blockedBy } = context.progress
      .status as typeof context.progress.status & Pick<MemberWait, 'blockedBy'>;
    if (phase === 'backing-off' && context.has('toldBackoffs')) return { phase, why: errorMessage, until: nextRetryAt };
    if (!place) return undefined;
    const cause = (phase as string) === 'frozen' ? 'frozen' : 'waiting-for-room';
    return { phase: cause, why: activity, blockedBy: blockedBy?.slice(0, MAX_BLOCKERS), place };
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
