import { log, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import type { Decision } from '../../contract/fleet';
import { approveSignal, pauseSignal, rejectSignal, resumeSignal } from '../../contract/messages';
import { oneLine } from '../../contract/text';
import { isWaitNews, MEMBER_HOLDING_SIGNAL, MEMBER_WAITING_SIGNAL, type WaitNews } from '../../model/stored/membership';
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
    const steering = (this.steering = state?.steering ?? { paused: false });
    const controls = [
      {
        signal: approveSignal,
        description: 'Run the plan that is shown. Takes {by, comment, planId}',
        act: (given: unknown) => this.decide('approved', given),
      },
      {
        signal: rejectSignal,
        description: 'End without running the plan. Takes {by, comment}',
        act: (given: unknown) => this.decide('rejected', given),
      },
      { signal: pauseSignal, description: 'Start no more operations for now', act: () => (steering.paused = true) },
      { signal: resumeSignal, description: 'Go on starting operations', act: () => (steering.paused = false) },
    ];
    const take = (name: string, given?: unknown): void => {
      if (name === MEMBER_HOLDING_SIGNAL) this.noteHolding(given);
      if (name === MEMBER_WAITING_SIGNAL && isWaitNews(given)) this.noteWait(given);
      controls.find(({ signal }) => signal.name === name)?.act(given);
      this.onSignal?.();
    };
    // Signals from before this run's first task would reach the named handlers one name after the other.
    setDefaultSignalHandler(take);
    for (const { signal, description } of controls) {
      setHandler(signal, (given?: unknown) => take(signal.name, given), { description });
    }
  }

  private decide(verdict: NonNullable<Steering['decision']>, given: unknown): void {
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
  const { decision, approval } = steering;
  const approvedBy = decision === 'approved' ? approval?.by : undefined;
  const action = decision === 'approved' ? 'approve' : 'reject';
  log.info('Fleet decision', {
    audit: true,
    requestedBy,
    reason,
    cloud: clouds,
    action,
    decision,
    ...approval,
    approvedBy,
  });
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
