import type { HookEvent } from '../../../contract/hooks';
import type { Context } from '../context';

/** The one interface of all hooks. An instance serves one run, so it can remember what it did. */
export interface Hook {
  /** For messages: "The hook … failed". */
  readonly title: string;
  /** Changes nothing, and throws any refusal that can be foreseen. It may be asked more than once. */
  plan(event: HookEvent): Promise<HookPlan> | HookPlan;
  before(event: HookEvent): Promise<void>;
  /** Runs just before each write that has effects, and throws if what `before` achieved no longer holds. */
  confirm?(): Promise<void>;
  /** Runs if `before` began, however far that got. It notes in `leftBehind` what it leaves in place or fails to undo. */
  after(event: HookEvent, machine: MachineState): Promise<void>;
}

export interface HookPlan {
  /** Sentences for the plan. */
  before: string[];
  after: string[];
  /** What may keep it from working, and is no reason to refuse. */
  warning?: string;
  /** An earlier run left something of this hook's in place, which `setPower` on lifts even if the power is on. */
  hasLeftovers?: boolean;
}

/**
 * What has become of the machine. `restarted` was down or off, and has been started. `off` stays down, or may be on
 * its way out. `destroyed` is deleted or wiped.
 */
export type MachineState = 'untouched' | 'restarted' | 'off' | 'destroyed';

/** `id` is the same for all replays and repeats of this hook, and for no other. */
export type HookType<Spec> = (context: Context, spec: Spec, run: { id: string; powersOn: boolean }) => Hook;
