import { definitionOf } from '../../model/goals';
import type { Goal } from '../../model/stored/goal';

/** `unanswered` may or may not have reached the provider. `failed` did, and the provider gave up on it. */
export type RequestState = 'unanswered' | 'sent' | 'failed' | 'done';

export const stateWords: Record<RequestState, string> = {
  unanswered: 'got no answer, and may have reached the provider',
  sent: 'was sent and cannot be recalled',
  failed: 'was sent and failed',
  done: 'is done',
};

interface Request {
  goal: Goal;
  /** The step's own words, such as "Start server 1234". */
  summary: string;
  state: RequestState;
}

/** The writes that are no effect, such as an attach or a start. Only the latest for each resource says where it stands. */
export class Requests {
  private readonly latest = new Map<string, Request>();

  /** The goals whose result one more read could tell. */
  get open(): Goal[] {
    const isOpen = ({ goal, state }: Request): boolean =>
      (state === 'sent' || state === 'unanswered') && !!resultOf(goal);
    return [...this.latest.values()].filter(isOpen).map(({ goal }) => goal);
  }

  get start(): RequestState | undefined {
    return [...this.latest.values()].find(({ goal }) => isStart(goal))?.state;
  }

  get hasDetached(): boolean {
    return [...this.latest.values()].some(({ goal, state }) => goal.kind === 'volumeDetached' && state !== 'failed');
  }

  /** A hook tells of its own work. */
  note(goal: Goal, summary: string, state: RequestState): void {
    if (definitionOf(goal).target.kind !== 'other') this.latest.set(keyOf(goal), { goal, summary, state });
  }

  settle(goal: Goal, state: 'failed' | 'done'): void {
    const request = this.latest.get(keyOf(goal));
    if (request?.goal === goal) request.state = state;
  }

  forget(goal: Goal): void {
    this.latest.delete(keyOf(goal));
  }

  /** A failure names the request that failed by itself, and a cancellation does not. */
  tell(cancelled: boolean): string[] {
    return [...this.latest.values()].flatMap(({ goal, summary, state }) => {
      if (state === 'done') return resultOf(goal) ?? [];
      return state === 'failed' && !cancelled ? [] : `the request "${summary}" ${stateWords[state]}`;
    });
  }
}

function keyOf(goal: Goal): string {
  return `${definitionOf(goal).target.id} ${'volumeId' in goal ? goal.volumeId : ''}`;
}

function isStart(goal: Goal): boolean {
  return (goal.kind === 'serverPower' || goal.kind === 'hostPower') && goal.power === 'on';
}

function resultOf(goal: Goal): string | undefined {
  if (goal.kind === 'volumeAttached') return `volume ${goal.volumeId} is attached to server ${goal.serverId}`;
  if (goal.kind === 'volumeDetached') return `volume ${goal.volumeId} is detached from server ${goal.serverId}`;
  return isStart(goal) ? `${definitionOf(goal).noun} has been started` : undefined;
}
