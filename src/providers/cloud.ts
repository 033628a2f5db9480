import type { Action, ResourceKind } from '../contract/effects';
import type { Goal, GoalKind, GoalOf } from '../model/stored/goal';
import type { Facts, Next, Observation, Step, SentSteps } from '../model/stored/observation';
import type { Machine } from './commands/machine';

/** One configured cloud. Adding a provider means implementing this. */
export interface Cloud {
  /** For messages and metrics only: nothing may branch on it. */
  readonly provider: string;
  /** Equal for two names of one endpoint, and safe to show. Tells apart IDs that are not UUIDs. */
  readonly scope: string;
  /** All of its endpoint's. Logs in the first time. */
  regions?(): Promise<string[]>;
  /** Its settings give an API a region of its own, which that API keeps under every NAME/REGION. */
  readonly pinsRegion?: boolean;
  /** Set if its settings offer several regions, and nobody chose the one in `scope`. */
  readonly regionRefusal?: Error;
  /** Whatever else in its settings decides which resources it finds, such as a project or a default zone. */
  readonly partition?: string;
  /** A goal that is missing here is `Unsupported`. */
  readonly goals: Planners;
  /**
   * Planners for what hooks ask in their plans, which answer for any number of machines from one listing of each
   * kind. Their answers grow old, so they serve one plan, and no write.
   */
  snapshot?(): Planners;
  /** A kind that is missing here cannot be selected. */
  readonly listings?: Partial<Record<ResourceKind, Listing>>;
  /** The kinds whose listings obey `allProjects`. */
  readonly listsAllProjects?: ResourceKind[];
  /**
   * The one spelling that all spellings of an ID share, for its lock. Makes no call, and throws an `InvalidInput`
   * refusal for an ID that cannot be one. Leave it out if IDs are used as they are.
   */
  canonicalId?(id: string): string;
  /** Throws a refusal for a goal that can never work here, such as an image without its checksum. Makes no call. */
  validate?(goal: Goal): void;
  /** Where `validate` refuses a name in place of an ID: throws the refusal that gives the ID. Calls only for a name. */
  refuseNames?(goal: Goal, call: Call): Promise<void>;
  /** Whether `manageHost` works here: a lost record can be re-created under its old ID. */
  readonly managesHosts?: boolean;
  /** For a cloud whose settings say how ssh reaches each host, and which so needs no `sshHost`. */
  machine?(id: string): Promise<Machine>;
  /** A cheap read that proves the credentials. Returns a line about what was reached. */
  check(call: Call): Promise<string>;
}

export type Planners = { [Kind in GoalKind]?: Planner<GoalOf<Kind>> };

/** Reads the resource afresh, changes nothing, and says what is next on the way to the goal. */
export type Planner<G extends Goal> = (goal: G, read: Read) => Promise<LiveObservation>;

/**
 * Every resource of one kind in the cloud's project, from every page. It throws rather than return a list that is
 * known to be incomplete. `zone` is a hint for a provider whose listings go by zone: all matching is the caller's.
 */
export type Listing = (
  call: Call,
  hints: { zone?: string; allProjects?: boolean; withoutVolumes?: boolean },
) => Promise<Listed[]>;

/** The same facts as an observation gives, a server's `volumes` included. */
export interface Listed extends Facts {
  id: string;
  /** How an operation's input names it, if not by `id` alone. */
  address?: string;
  /** The provider's word for a state in which it cannot serve, whatever its power. */
  fault?: string;
}

/** What every request to a provider carries. */
export interface Call {
  /**
   * `poll` may share a listing with other waits, and yields to the rest. `act` is a read that a decision depends on.
   * `write` is a write, or a login that one may need: it is sent within seconds or not at all.
   */
  readonly purpose: 'poll' | 'act' | 'write';
  /** Aborts reads. A write that has been sent is never aborted by it. */
  readonly signal?: AbortSignal;
  /** The wait that a `poll` belongs to. */
  readonly wait?: { readonly isOver: boolean };
  /** Overrides each request's own limit. The wait for the rate limiter does not count. */
  readonly timeoutMs?: number;
  /** Awaited after the rate limiter, right before each request but a GET leaves. If it throws, that one is not sent. */
  readonly beforeSend?: () => Promise<void>;
}

export interface Read extends Call {
  readonly sentSteps: SentSteps;
}

export type LiveNext = Exclude<Next, Step> | PerformableStep;
export type LiveObservation = Omit<Observation, 'next'> & { next: LiveNext };

/** The only way to a write is through the observation that proposed it. */
export interface PerformableStep extends Step {
  does: readonly Action[];
  /**
   * Sends the write, once. Throws `CallFailure` (retried after another observation, uncounted), `AttemptFailure`
   * (counted, with backoff) or `Refusal` (final, unless another observation shows that the resource has moved on).
   */
  perform(call: Write): Promise<Receipt>;
}

/** What a step of many like requests needs beyond a `Call`. */
export interface Write extends Call {
  /** The work was cancelled, or the worker is stopping: begin no further request. */
  readonly windDown?: AbortSignal;
  /** Gives one accepted request an audit line of its own. */
  readonly audit?: (summary: string, requestId?: string) => void;
}

export interface Receipt {
  requestId?: string;
  /** Comes back to the planner as the sent step's `memo`. */
  memo?: unknown;
}
