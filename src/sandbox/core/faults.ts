import { Gate, type Hold } from './gate';
import { matches, type RequestFilter, type RequestRecord } from './journal';

/** Whether a fault strikes before the simulator sees the request (the default), or after it has acted on it. */
export type Moment = 'before' | 'after';

export type Fault =
  | { kind: 'status'; status: number; headers?: Record<string, string>; body?: unknown; when?: Moment }
  /** A proxy's own page; 502 by default. */
  | { kind: 'html'; status?: number; when?: Moment }
  /** Cuts the connection. With `after`, the write has landed and its reply is lost. */
  | { kind: 'drop'; when?: Moment }
  | { kind: 'delay'; ms: number; when?: Moment }
  | { kind: 'hold'; gate: Gate; when?: Moment }
  | { kind: 'truncate' }
  | { kind: 'malformed' }
  /** Replays the last real answer to a GET of this URL. Without one, the request goes through. */
  | { kind: 'stale' }
  | { kind: 'oversized'; bytes?: number }
  | { kind: 'redirect'; location: string; status?: number }
  /** An error that quotes the request's headers and body; 500 by default. */
  | { kind: 'echo-credentials'; status?: number };

export interface FaultMatch extends RequestFilter {
  /** How many requests to strike: 1 by default, -1 for all. */
  times?: number;
  /** How many matching requests to let through first. */
  skip?: number;
}

export interface FaultRule {
  readonly hits: number;
  remove(): void;
}

export type FaultHook = (request: RequestRecord) => Fault | undefined;

interface ActiveRule extends FaultRule {
  hits: number;
  seen: number;
  match: FaultMatch;
  fault: Fault;
}

/** Decides which requests go wrong on the wire. The oldest matching rule wins, then the hook. */
export class Faults {
  private readonly rules = new Set<ActiveRule>();
  private readonly gates = new Set<Gate>();
  private hook: FaultHook | undefined;

  inject(match: FaultMatch, fault: Fault): FaultRule {
    const rule: ActiveRule = { match, fault, hits: 0, seen: 0, remove: () => this.rules.delete(rule) };
    if (match.times !== 0) this.rules.add(rule);
    return rule;
  }

  /** Keeps matching requests open until released. A request held `before` lands even if its caller has died. */
  hold(match: FaultMatch, when: Moment = 'before'): Hold {
    const gate = new Gate();
    this.gates.add(gate);
    this.inject(match, { kind: 'hold', gate, when });
    return gate;
  }

  setHook(hook: FaultHook | undefined): void {
    this.hook = hook;
  }

  /** Ends all faults, and lets held requests go on. */
  clear(): void {
    this.rules.clear();
    this.hook = undefined;
    for (const gate of this.gates) gate.release();
    this.gates.clear();
  }

  choose(request: RequestRecord): Fault | undefined {
    for (const rule of this.rules) {
      if (!matches(rule.match, request) || ++rule.seen <= (rule.match.skip ?? 0)) continue;
      if (++rule.hits === (rule.match.times ?? 1)) rule.remove();
      return rule.fault;
    }
    return this.hook?.(request);
  }
}
