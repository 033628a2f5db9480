import { setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import type { Decision } from '../../contract/fleet';
import { approveSignal, pauseSignal, rejectSignal, resumeSignal } from '../../contract/messages';
import { oneLine } from '../../contract/text';
import { actorOf } from '../../model/audit';
import { isWaitNews, MEMBER_HOLDING_SIGNAL, MEMBER_WAITING_SIGNAL, type WaitNews } from '../../model/stored/membership';
import { audit } from '../engine/audit';
import { roughTime } from '../engine/clock';
import { fleetHas } from '../replay/changes';
import type { FleetState, Steering } from './state';

const DECISION_LENGTHS: Record<string, number> = { by: 255, comment: 4096, planId: 255 };

/** Takes the operator's signals, in the order in which they were sent, and those of the members. */
export class Controls {
  readonly steering: Steering;
  onSignal?: () => void;

  /** `state` is absent while the members are being worked out. */
  constructor(
    private readonly readsDecisions: boolean,
    public state?: FleetState,
  ) {
    this.steering = state?.steering ?? { paused: false };
    const controls = [
      {
        signal: approveSignal,
        description: 'Run the plan that is shown. Takes {by, comment, planId}',
        act: (given: unknown, sender?: string) => this.decide('approved', given, sender),
      },
      {
        signal: rejectSignal,
        description: 'End without running the plan. Takes {by, comment}',
        act: (given: unknown, sender?: string) => this.decide('rejected', given, sender),
      },
      {
        signal: pauseSignal,
        description: 'Start no more operations for now. Takes {by, comment}',
        act: (given: unknown, sender?: string) => this.setPaused(true, given, sender),
      },
      {
        signal: resumeSignal,
        description: 'Go on starting operations. Takes {by, comment}',
        act: (given: unknown, sender?: string) => this.setPaused(false, given, sender),
      },
    ];
    // `engine/senders.ts` adds the sender.
    const take = (name: string, given?: unknown, sender?: unknown): void => {
      if (name === MEMBER_HOLDING_SIGNAL) this.noteHolding(given);
      if (name === MEMBER_WAITING_SIGNAL && isWaitNews(given)) this.noteWait(given);
      controls.find(({ signal }) => signal.name === name)?.act(given, sender as string | undefined);
      this.onSignal?.();
    };
    // Signals from before this run's first task would reach the named handlers one name after the other.
    setDefaultSignalHandler(take);
    for (const { signal, description } of controls) {
      setHandler(signal, (...args: unknown[]) => take(signal.name, ...args), { description });
    }
  }

  private setPaused(paused: boolean, given: unknown, sender?: string): void {
    this.steering.paused = paused;
    audit(paused ? 'Fleet paused' : 'Fleet resumed', paused ? 'pause' : 'resume', actorOf(given, sender));
  }

  private decide(verdict: NonNullable<Steering['decision']>, given: unknown, sender?: string): void {
    const { steering, state } = this;
    if (steering.decision) return;
    const decision = (state ? fleetHas(state, 'boundMembers') : this.readsDecisions) ? decisionIn(given) : {};
    const planId = state?.plan.id;
    if (!decision) {
      steering.ignored = 'a signal whose argument was not {by, comment, planId} did not count';
    } else if (verdict === 'approved' && state?.stage !== 'awaiting-approval') {
      steering.ignored = 'an approval that came before the plan did not count';
    } else if (verdict === 'approved' && (decision.planId ?? planId) !== planId) {
      steering.ignored = `an approval of plan "${oneLine(decision.planId ?? '', 40)}" did not count, as this is plan ${planId}`;
    } else if (verdict === 'approved' && state?.plan.job && (given as { planId?: null } | undefined)?.planId === null) {
      steering.ignored = 'an approval whose planId was null did not count';
    } else if (verdict === 'approved' && state && lacksSecondPerson(state, decision)) {
      steering.ignored = state.settings.requestedBy?.trim()
        ? 'an approval did not count, as protectedUnlessApproved needs it to name someone other than the requester'
        : 'an approval did not count, as protectedUnlessApproved needs a fleet that gives requestedBy';
    } else {
      steering.decision = verdict;
      steering.decider = sender;
      steering.approval = {
        by: decision.by,
        comment: decision.comment,
        at: new Date(roughTime()).toISOString(),
        planId,
      };
    }
  }

  noteWait(news: WaitNews): void {
    const others = this.steering.waits?.filter(({ runId }) => runId !== news.runId) ?? [];
    this.steering.waits = news.wait ? [...others, news] : others;
  }

  private noteHolding(index: unknown): void {
    const { steering } = this;
    if (typeof index === 'number' && !steering.holding?.includes(index))
      steering.holding = [...(steering.holding ?? []), index];
  }
}

function lacksSecondPerson({ plan, settings }: FleetState, { by }: Decision): boolean {
  return !!plan.job && !!plan.needsApproval && !areTwoPeople(settings.requestedBy, by);
}

/** A signal cannot be refused, and workflows load no schemas. A mistyped `planId` key must not approve any plan. */
function decisionIn(given: unknown): Decision | undefined {
  if (typeof (given ?? {}) !== 'object' || Array.isArray(given)) return undefined;
  const decision: Record<string, string> = {};
  for (const [key, value] of Object.entries(given ?? {}) as [string, unknown][]) {
    if (value === null) continue;
    if (typeof value !== 'string' || !(value.length <= Number(DECISION_LENGTHS[key]))) return undefined;
    if (value.trim() || key === 'planId') decision[key] = value.trim();
  }
  return decision;
}

export function auditDecision({ settings: { requestedBy, reason }, clouds, steering }: FleetState): void {
  const { decision, approval, decider: identity } = steering;
  const approvedBy = decision === 'approved' ? approval?.by : undefined;
  const action = decision === 'approved' ? 'approve' : 'reject';
  audit('Fleet decision', action, { requestedBy, reason, cloud: clouds, decision, ...approval, approvedBy, identity });
}

/** Whether two people are named, letter case and spaces aside. */
export function areTwoPeople(...names: [string | undefined, string | undefined]): boolean {
  const [first, second] = names.map((name) =>
    name
      ?.normalize('NFKC')
      .toLowerCase()
      .replace(/[\s\p{C}]/gu, ''),
  );
  return !!first && !!second && first !== second;
}
