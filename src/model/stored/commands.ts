import type { Clearance, HoldBack } from './hold-back';
import type { Caller } from './lock';
import type { Facts } from './observation';

// Everything here is in histories: only add to it.

/** Sent by an activity to its own workflow: new words for `status.activity`. */
export const ACTIVITY_SIGNAL = 'activityLine';

/** All that a worker needs to reach a machine, as it was last observed or listed. */
export interface MachineRef extends Pick<Facts, 'name' | 'tenancy' | 'addresses'> {
  cloud: string;
  kind: 'server' | 'host';
  id: string;
}

/** The entries of rackhand.yaml that an operation or a hook uses on a machine. */
export interface WorkNames {
  commands?: string[];
  checks?: string[];
  /** A check that the plan asks. */
  onlyIf?: string;
  /** One of `checks`. If it is a query, the plan sees that it has a sample. */
  rebootIf?: string;
  reboots?: boolean;
}

export interface WorkRequest extends WorkNames {
  /** Missing for a host that is yet to be chosen. */
  machine?: MachineRef;
  /** If the work needs ssh, the plan logs in. A `tried` login may find the machine unreachable. */
  login?: 'required' | 'tried';
}

export interface PlannedCommand {
  name: string;
  digest: string;
  isOverSsh: boolean;
  /** A playbook does too, though it runs on the worker. */
  logsIn?: boolean;
}

export interface WorkPlan {
  commands: PlannedCommand[];
  /** Some command or check logs in to the machine. */
  logsIn?: boolean;
  /** Why there is nothing to do. */
  unneeded?: string;
}

export interface CommandRequest extends Caller, Clearance {
  machine: MachineRef;
  command: PlannedCommand;
  /** The same for all tries of one run, and for no other run. */
  key: string;
  /** It does not wait for other commands on the machine. */
  isUndo?: boolean;
  /** As for a `WriteRequest`. */
  notAfter?: number;
  lockId?: string;
  ticket?: string;
}

/** What a story or a hook says of it. */
export type CommandCall = Pick<CommandRequest, 'machine' | 'command' | 'key' | 'isUndo' | 'notAfter' | 'isUnderWay'> & {
  skipsUnreachable?: boolean;
};

export type CommandResult =
  | { state: 'succeeded' }
  /** It failed, passed its timeout, or has an unknown outcome. */
  | { state: 'failed' | 'overdue' | 'unknown'; message: string }
  | { state: 'held-back'; by: HoldBack }
  /** `why` completes "Waiting for …". */
  | { state: 'not-begun'; why: string; unreachable?: boolean };

export interface CommandActivities {
  /** Changes nothing, and refuses all that can be foreseen. */
  planWork(request: WorkRequest): Promise<WorkPlan>;
  /** Begins the command if it can at once, and follows it to its end. If it throws, the command has not begun. */
  runCommand(request: CommandRequest): Promise<CommandResult>;
  /** Asks the check, if any. `bootId` is given where ssh must prove the reboot. */
  prepareReboot(request: {
    machine: MachineRef;
    check?: string;
    logsIn?: boolean;
  }): Promise<{ isNeeded: boolean; bootId?: string }>;
  /** Returns once ssh logs in, no command runs there, and the boot ID is not the old one. */
  awaitLogin(request: { machine: MachineRef; oldBootId?: string }): Promise<void>;
}
