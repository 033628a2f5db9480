import type { z } from 'zod';
import type { Effect } from '../contract/effects';
import type { HookEvent } from '../contract/hooks';
import type { MachineRef } from '../model/stored/commands';
import type { Goal, PowerRequest } from '../model/stored/goal';
import type { ControlPlaneLimit } from '../model/stored/kubernetes';
import type { Observation } from '../model/stored/observation';
import type { Clouds } from '../providers/registry';
import type { Fields } from './fields';

/** The machine that an operation works on. A host that is yet to be allocated or registered has no `id`. */
export interface Machine {
  id?: string;
  name?: string;
  aliases?: string[];
  tenancy?: string;
  /** For commands, checks and silences. Missing where `id` is. */
  ref?: MachineRef;
  /** The worst that the plan does to it. A command counts as `stop`, and `destroy` is a deletion or a wipe. */
  planned: 'nothing' | 'stop' | 'destroy';
  /** A wipe is followed by a deployment. */
  isRedeployed?: boolean;
  /** It is off, or an earlier run left it out. So nothing that needs it to work may hold up the operation. */
  needsRepair?: boolean;
  isOff?: boolean;
  /** The operation runs no command on it, and so can mend it even if ssh does not reach it. */
  mayBeUnreachable?: boolean;
  /** What this hook's plan noted in the run that left it out. */
  memory?: unknown;
  /** It was left out, and this run's hooks cannot put it back. */
  staysOut?: boolean;
  /** The power that the caller asked for, if any. It is `on` for whatever only starts the machine or puts it back. */
  powerRequest?: PowerRequest;
  /** A command, stop, deletion or wipe has been sent, other than a stop that failed and left it running. */
  disrupted: boolean;
}

/**
 * What became of the machine. `restarted` was down or off, and has been started. `off` is down, or may be about to be
 * deleted. `destroyed` is deleted or wiped, and `reimaged` has been wiped and deployed again. `maintained` has had
 * commands or a stop that got no answer, so it must prove its health, but need show no new boot.
 */
export type MachineState = 'untouched' | 'maintained' | 'restarted' | 'reimaged' | 'off' | 'destroyed';

/** What a hook is told at each step. `event` is for passing on to the user's own systems. */
export interface HookCall {
  machine: Machine;
  event: HookEvent;
}

export interface AfterCall extends HookCall {
  state: MachineState;
  /** The operation, or the after half of a later hook, has failed or been cancelled. */
  failed: boolean;
  /** The machine may get work again, once this half has found nothing wrong either. */
  healthy: boolean;
}

export interface BeforeResult {
  /** What the half did lapses, so it runs again this often until the after half begins. Only for `onWorker`. */
  repeatAfterMs: number;
}

export interface AfterResult {
  /** The half has left something undone because the machine is not healthy, so the machine stays out. */
  keptOut: boolean;
}

/** What a hook wants a later run to know. */
export interface HookNote {
  /** The name of what keeps work off the machine: its cordoned Node, or its disabled compute service. */
  mark?: string;
  /** The hook's own. Only the hook reads it. */
  memory?: unknown;
}

/** Its note goes into the ledger. */
export interface HookPlan extends HookNote {
  /** Sentences for the plan. */
  before: string[];
  after: string[];
  /** Its commands. An approval covers them, but they do not disrupt the machine. */
  effects?: Effect[];
  /** What may keep the hook from working, but is no reason to refuse. */
  warning?: string;
  /** An earlier run left something of this hook's in place, which `setPower` on removes even if the power is on. */
  hasLeftovers?: boolean;
  /** A limit that covers the machine because of what the hook found it to be. */
  limit?: ControlPlaneLimit;
  /** What it takes the machine to be, such as "Node web-1". Two machines cannot both be that. */
  match?: { title: string; isByName: boolean };
}

/** `Extra` is what the steps are given besides the call. */
export interface HookSteps<Extra extends unknown[] = []> {
  /** Changes nothing, and throws any refusal that can be foreseen. It may be asked more than once. */
  plan(call: HookCall, ...extra: Extra): Promise<HookPlan> | HookPlan;
  before(call: HookCall, ...extra: Extra): Promise<BeforeResult | void>;
  /** Runs just before each write that has effects, and throws if what `before` achieved no longer holds. */
  confirm?(call: HookCall, ...extra: Extra): Promise<void>;
  /** Runs if `before` began, however far that got. */
  after(call: AfterCall, ...extra: Extra): Promise<AfterResult | void>;
}

export type HookStep = keyof HookSteps;

/** One hook's steps in one run. */
export interface RunningHook extends HookSteps {
  /** What bore its mark is gone. So if the machine takes work again, that is no person's doing, and no mend. */
  readonly hasLostMark?: boolean;
  /** Its before half has nothing to do, and is not run. */
  readonly isOnlyAfter?: boolean;
}

export type Read = (cloud: string, goal: Goal) => Promise<Observation>;

/** What a step gets on the worker. */
export interface Worker<Spec> {
  spec: Spec;
  /** The same for all retries of this hook in this operation, and for no other. */
  id: string;
  clouds: Clouds;
  signal: AbortSignal;
}

export interface HalfWorker<Spec> extends Worker<Spec> {
  /** Kept when a long step is handed on to another activity, which begins it again. */
  notes: Record<string, unknown>;
  /** Waits between two polls, and shows why. A hook that stays blocked needs a person. */
  pause(ms: number, activity: string, isBlocked?: boolean): Promise<void>;
}

/**
 * One type of hook. Workflows and the SDK load definitions too, so a definition is handed zod and the clouds, and
 * imports only their types.
 */
export interface HookDefinition<Spec> {
  schema(fields: Fields): z.ZodObject;
  /** Completes "the hook … failed". */
  title(spec: Spec): string;
  /** Throws if this worker's settings cannot serve the hook. Makes no call. */
  validate?(spec: Spec, clouds: Clouds): unknown;
  /** Whether an operation on a volume can have it. */
  suitsVolumes: boolean;
  /** Its plan may have a `limit`. */
  hasLimit?: boolean;
  /** Its after half never lets work onto the machine. */
  givesNoWork?: boolean;
  /** Its after half says nothing of the machine's health. */
  provesNothing?: boolean;
  /** The fields that name one machine, and so cannot be given for a whole selection. */
  machineFields?: string[];
  /** The optional fields for which a null is refused, because leaving them out skips work. */
  neverNull?: string[];
  /** For a type whose plan has a `mark`: whether the machine takes work again, as after a mend by hand. */
  isLifted?(spec: Spec, mark: string, read: Read): Promise<boolean>;
  /**
   * For a type that can see whether a machine takes work: why it does not, apart from a mark of the `asker`'s. `read`
   * answers from shared listings.
   */
  whyUnavailable?(
    spec: Spec,
    machine: Pick<Machine, 'name' | 'aliases' | 'tenancy'> & { id: string },
    read: Read,
    asker?: MarkOwner,
  ): Promise<string | undefined>;
  /** Left out by a type that has workflow code of its own. */
  onWorker?: WorkerSteps<Spec>;
}

/** Each step is one activity. A `Refusal` ends it; after any other error it is retried until the hook's timeout. */
export interface WorkerSteps<Spec> extends HookSteps<[HalfWorker<Spec>]> {
  plan(call: HookCall, worker: Worker<Spec>): Promise<HookPlan> | HookPlan;
  isOnlyAfter?(spec: Spec): boolean;
  /** Words for the UI and the status while a half runs. */
  describe(spec: Spec, half: HookEvent['event']): { summary: string; activity: string };
}

type Definition<Schema extends z.ZodObject> = Omit<HookDefinition<z.output<Schema>>, 'schema'> & {
  schema(fields: Fields): Schema;
};
type OnWorker<Schema extends z.ZodObject> = Definition<Schema> & { onWorker: WorkerSteps<z.output<Schema>> };

/** Infers the type of `spec` from the schema. */
export function defineHook<Schema extends z.ZodObject>(definition: OnWorker<Schema>): OnWorker<Schema>;
export function defineHook<Schema extends z.ZodObject>(definition: Definition<Schema>): Definition<Schema>;
export function defineHook(definition: unknown): unknown {
  return definition;
}

/** The workflow that a cordon or a disabled service names, and its Temporal namespace. */
export interface MarkOwner {
  workflowId: string;
  namespace: string;
}
