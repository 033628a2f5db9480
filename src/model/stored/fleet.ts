import type { Parsed } from '../../contract/inputs';

// Activity names, arguments and results are in histories: only add to them.

export interface FleetActivities {
  /** Local. Checks every operation, and calls no provider. */
  checkFleet(request: { args: unknown[] }): Promise<ValidFleet>;
  /** The UUID of each named host, or null where there is none to be found. */
  findHostIds(request: { hosts: { cloud: string; name: string }[] }): Promise<(string | null)[]>;
  /** Whether the child has taken its place in its server's queue. It gives up on one that is slow to. */
  awaitQueued(child: ChildRun): Promise<boolean>;
  /** For a child of an earlier run of the fleet, of which Temporal sends no news. */
  awaitEnding(child: ChildRun): Promise<Ending>;
}

export type FleetSettings = Omit<Parsed<'runFleet'>, 'operations'>;

/** Leaves out the operations themselves, which are in history already. */
export interface ValidFleet {
  settings: FleetSettings;
  /** The clouds that the operations name, for people. */
  clouds: string;
  /** For each operation, the index of the first operation on the same server. */
  servers: number[];
  /** Those of `servers` that are a host's name, where another operation may give the same host's UUID. */
  namedHosts: number[];
  searchAttributes: string[];
}

export interface ChildRun {
  workflowId: string;
  runId: string;
}

/** What a fleet needs to know of how a child ended. */
export interface Ending {
  outcome?: string;
  errorType?: string;
  errorMessage?: string;
  steps?: string[];
  downtime?: boolean;
  dataLoss?: boolean;
  tenancy?: string;
}

export function endingOfResult(result: unknown): Ending {
  const { outcome, warning, steps, downtime, dataLoss, tenancy } = result as Ending & { warning?: string };
  return { outcome, errorMessage: outcome === 'abandoned' ? warning : undefined, steps, downtime, dataLoss, tenancy };
}

const interruptions: Record<string, Ending> = {
  CancelledFailure: { errorType: 'Cancelled', errorMessage: 'Its workflow was cancelled.' },
  TerminatedFailure: { errorType: 'Terminated', errorMessage: 'Its workflow was terminated.' },
  TimeoutFailure: { errorType: 'Terminated', errorMessage: "Its workflow hit Temporal's own timeout." },
};

/** Takes the cause that Temporal gives for a child's failure. */
export function endingOfFailure(cause: unknown): Ending {
  const { name = '', type, message } = (cause ?? {}) as { name?: string; type?: string; message?: string };
  return interruptions[name] ?? { errorType: type ?? 'OperationFailed', errorMessage: message };
}

export function hasFailed({ outcome }: Ending): boolean {
  return outcome === undefined || outcome === 'abandoned';
}
