import type { Phase, Status } from '../contract/messages';
import type { CommandCall, WorkPlan, WorkRequest } from '../model/stored/commands';
import type { Goal } from '../model/stored/goal';
import type { Next, Observation } from '../model/stored/observation';
import type { Change } from '../workflows/replay/changes';

export interface ReachOptions {
  cloud: string;
  /** Left out, the present one. */
  phase?: Phase;
  /** For one of many similar goals: only its own failures use up its attempts. */
  countsAlone?: boolean;
  judge?: (observation: Observation) => Next | undefined;
  beforeWrite?: (observation: Observation) => void;
}

/** All that a hook's plan can use. An operation answers it with activities, and a selection from a few listings. */
export interface HookReader {
  readonly workflowId: string;
  /** Temporal's. */
  readonly namespace: string;
  /** How many pods or guests the plan may name. */
  readonly maxNamed: number;
  observe(goal: Goal, cloud: string): Promise<Observation>;
  /** Whether the workflow that a cordon or a disabled service names is done with it, so that this run may take it over. */
  hasLetGo(workflowId: string): Promise<boolean>;
  /** Whether no worker polls the task queue. */
  isUnserved(taskQueue: string): Promise<boolean>;
  planWork(request: WorkRequest): Promise<WorkPlan>;
}

/** All that a hook's workflow code can use of the operation that it runs in. */
export interface HookRun extends HookReader {
  /** The same for all replays and retries of this hook in this operation, and for no other. */
  readonly id: string;
  readonly dryRun: boolean;
  isCancelled(): boolean;
  has(change: Change): boolean;
  /** Reconciles the goal, and returns its last observation. */
  reach(goal: Goal, options: ReachOptions): Promise<Observation>;
  /** Returns false if it was skipped. A cancellation waits for one that has begun. */
  runCommand(call: CommandCall): Promise<boolean>;
  show(status: Pick<Status, 'activity' | 'providerState' | 'providerMessage'>): void;
  /** What an operator would have to clean up if the run ended now, by topic. */
  readonly leftBehind: Pick<Map<string, string>, 'set' | 'delete'>;
}
