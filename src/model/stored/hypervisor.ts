/** The goals of the `hypervisor` hook. `computeHost` is always the compute service's own spelling. */
export type HypervisorGoal =
  /** Exactly one compute service has one of these names or, unless `exact`, its short or full form. */
  | {
      kind: 'computeServiceFound';
      names: string[];
      exact: boolean;
    }
  /** The service is disabled. A reason that it already has is kept, unless it is the one in `replacing`. */
  | {
      kind: 'computeServiceDisabled';
      computeHost: string;
      reason: string;
      replacing?: string;
    }
  /** The service is up, and its `updatedAt` is later than `since`. */
  | {
      kind: 'computeServiceReported';
      computeHost: string;
      since?: string;
    }
  /** The service is not disabled for this reason. */
  | {
      kind: 'computeServiceEnabled';
      computeHost: string;
      reason: string;
    }
  /**
   * `facts.guests` are the servers on the host, and if there is none, nothing is on its way in or out either. It is
   * refused if a guest cannot move.
   */
  | {
      kind: 'computeHostSettled';
      computeHost: string;
      /** On Nova's clock. A server that was created by then may have been scheduled here. */
      disabledAt?: string;
    }
  /** The server has left the host. The steps are named `migrate-live` and `migrate-cold`. */
  | {
      kind: 'serverMoved';
      serverId: string;
      from: string;
    }
  /** No cold migration of the server from this host is under way or waits to be confirmed. */
  | {
      kind: 'migrationConfirmed';
      serverId: string;
      from: string;
    };

export interface HypervisorFacts {
  computeService?: ComputeService;
  /** Those to move next. Some may have to wait for others, and history keeps 256, so `guestCount` may be larger. */
  guests?: Guest[];
  guestCount?: number;
}

export interface ComputeService {
  host: string;
  disabled: boolean;
  disabledReason?: string;
  forcedDown: boolean;
  /** On Nova's clock. It moves with each report, and with each change to the service. */
  updatedAt?: string;
}

export interface Guest {
  id: string;
  name?: string;
  stopped: boolean;
}
