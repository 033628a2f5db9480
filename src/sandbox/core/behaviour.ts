import type { Core } from './core';
import { Gate, type Hold } from './gate';
import type { Cancel } from './scheduler';

export interface BehaviourSpec<Operation extends string> {
  /** Milliseconds that an operation spends in its transitional state. */
  delay?: Partial<Record<Operation, number>>;
  /** How many of the next attempts fail; -1 for all. */
  fail?: Partial<Record<Operation, number>>;
}

/**
 * How long a resource's operations take and whether they work. Each simulator keeps one as its defaults, and gives
 * every resource its own with `defaults.forResource(id)`. A default `fail` count applies to each resource separately.
 */
export class Behaviour<Operation extends string> {
  private delays: Partial<Record<Operation, number>> = {};
  private failures: Partial<Record<Operation, number>> = {};
  private readonly gates: Partial<Record<Operation, Gate>> = {};
  private readonly started: Partial<Record<Operation, number>> = {};

  constructor(
    private readonly core: Core,
    spec: BehaviourSpec<Operation> = {},
    private readonly defaults?: Behaviour<Operation>,
    private readonly resource = '',
  ) {
    this.set(spec);
  }

  forResource(resource: string, spec?: BehaviourSpec<Operation>): Behaviour<Operation> {
    return new Behaviour(this.core, spec, this, resource);
  }

  set({ delay, fail }: BehaviourSpec<Operation>): this {
    this.delays = { ...this.delays, ...delay };
    this.failures = { ...this.failures, ...fail };
    return this;
  }

  delay(operation: Operation, ms: number): this {
    this.delays[operation] = ms;
    return this;
  }

  fail(operation: Operation, times = 1): this {
    this.failures[operation] = times;
    return this;
  }

  /** Keeps the operation in its transitional state until released. */
  hold(operation: Operation): Hold {
    const existing = this.gates[operation];
    return (this.gates[operation] = existing && !existing.isOpen ? existing : new Gate());
  }

  /** How often the operation has begun. */
  attempts(operation: Operation): number {
    return this.started[operation] ?? 0;
  }

  /** For simulators: lets the operation's hold and delay pass, then says whether it failed. Never calls back at once. */
  run(operation: Operation, finish: (failed: boolean) => void): Cancel {
    this.started[operation] = this.attempts(operation) + 1;
    let cancelled = false;
    const proceed = (): void => {
      this.core.scheduler.after(this.delayOf(operation), () => {
        if (!cancelled) finish(this.takeFailure(operation));
      });
    };
    const gate = this.closedGate(operation);
    if (gate) gate.pass(proceed);
    else proceed();
    return () => {
      cancelled = true;
    };
  }

  /** For simulators: uses up one failure, for an operation that takes no time. */
  takeFailure(operation: Operation): boolean {
    const left = this.failures[operation] ?? this.defaults?.failures[operation] ?? 0;
    if (left > 0) this.failures[operation] = left - 1;
    return left !== 0 || (this.core.failureHook?.(this.resource, operation) ?? false);
  }

  /** For simulators: whether nothing would make the operation wait. */
  isInstant(operation: Operation): boolean {
    return this.delayOf(operation) === 0 && !this.closedGate(operation);
  }

  private closedGate(operation: Operation): Gate | undefined {
    return [this.gates[operation], this.defaults?.gates[operation]].find((gate) => gate && !gate.isOpen);
  }

  private delayOf(operation: Operation): number {
    return this.delays[operation] ?? this.defaults?.delays[operation] ?? this.core.delayMs;
  }
}
