import type { Effect } from './effects';
import type { FleetPlan } from './fleet';

/** Something that a person, or their program, did to a workflow. */
export interface Action {
  action: 'start' | 'approve' | 'reject' | 'pause' | 'resume' | 'cancel' | 'terminate';
  /** ISO 8601. */
  at?: string;
  /** Who, in their own words. */
  by?: string;
  /** The client, as Temporal noted it: the user of its CLI or UI, or a program's process and host. */
  identity?: string;
  comment?: string;
  /** The plan that was approved or rejected. */
  planId?: string;
}

/** How an operation or a fleet ended. */
export interface RecordedEnding {
  /** Its own outcome, or `failed`, `cancelled`, `terminated`, `running`, `waiting`, `skipped` or `unknown`. */
  outcome: string;
  errorType?: string;
  /** Its failure, warning or summary. */
  message?: string;
  /** Why its machine is unhealthy, if it is. */
  unhealthy?: string;
  /** What it set going; in a dry run, what it would. */
  effects?: Effect[];
  /** ISO 8601. */
  endedAt?: string;
}

/** The work on one server, host or volume. */
export interface RecordedOperation extends RecordedEnding {
  index: number;
  workflow: string;
  /** Missing if it was never started, as is `startedAt`. */
  workflowId?: string;
  cloud?: string;
  id?: string;
  name?: string;
  group?: string;
  startedAt?: string;
  /** Who cancelled or terminated this member. */
  actions?: Action[];
}

/** The record of a fleet or of one operation. */
export interface Report extends RecordedEnding {
  workflowId: string;
  workflow: string;
  namespace: string;
  /** When the report was made, in ISO 8601. */
  madeAt: string;
  /** What could not be read. The record is whole only if this is empty. */
  gaps: string[];
  /** As it was given, without the credentials of a URL. */
  input?: Record<string, unknown>;
  /** The fleet or other workflow that started it. */
  parent?: string;
  /** In order. Of approvals and rejections, only the one that counted. */
  actions: Action[];
  /** A fleet has one with `select`, `dryRun` or `requireApproval`. */
  plan?: FleetPlan;
  /** A fleet's members, or the one operation. */
  operations: RecordedOperation[];
}
