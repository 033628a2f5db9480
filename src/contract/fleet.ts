import { z } from 'zod';
import type { Effect } from './effects';
import type { Freeze } from './freeze';

/** Who pauses, resumes, cancels, releases or decides, and why, for the audit log. */
export interface Attribution {
  /** In the caller's words. */
  by?: string;
  comment?: string;
}

/** The argument of the signals `approve` and `reject`, which may also have none. */
export interface Decision extends Attribution {
  /** The plan that was read. An approval of another does not count. */
  planId?: string;
}

const count = z.int().min(0);
const planId = z.string().describe('A digest of the whole job: members, effects, inputs, hooks, pace and window');

const totals = z
  .object({ downtime: count, dataLoss: count, refused: count })
  .describe('Dry run: how many operations would cause downtime, would lose data, or were refused');

const approval = z
  .object({
    by: z.string().optional(),
    comment: z.string().optional(),
    at: z.string().describe('ISO 8601'),
    planId: planId.optional(),
  })
  .describe('Who approved or rejected which plan');

export const resultEntry = z.object({
  index: count.describe('The place in `operations`, or among the matches, from 0'),
  workflowId: z.string(),
  id: z.string().optional().describe('Of its server, host or volume'),
  name: z.string().optional(),
  outcome: z.string().optional().describe("The operation's own, or `protected`, `no-longer-matches` or `not-running`"),
  warning: z.string().optional().describe('Such as that it found nothing, or why it was skipped'),
  errorType: z.string().optional().describe('A failure type, or `Cancelled` or `Terminated`'),
  errorMessage: z.string().optional().describe('Only for the first failures'),
});

export const fleetResult = {
  outcome: z.enum(['completed', 'halted', 'rejected', 'planned']),
  succeeded: count,
  failed: count,
  skipped: count,
  results: z.array(resultEntry).describe('Operations that had their turn, failures first; cut at 1,000'),
  unfinished: z
    .array(z.tuple([count, count]))
    .describe('Every failed or skipped index, as `[first, last]` ranges; never cut'),
  unfinishedIds: z.array(z.string()).optional().describe('With `select`: the same as IDs, which `select.ids` takes'),
  haltedBecause: z.string().optional(),
  warning: z.string().optional().describe('Names the `select.ids` that matched nothing'),
  planId: planId.optional(),
  approval: approval.optional(),
  totals: totals.optional(),
  needsApproval: z.boolean().optional().describe('Dry run: some member is under `protectedUnlessApproved`'),
  filter: z.array(z.string()).optional().describe('Dry run: the filters of `select`'),
  options: z.array(z.string()).optional().describe("Dry run: what its members' inputs set, such as `force: true`"),
  hooks: z.array(z.string()).optional().describe('Dry run: the hooks of its members'),
  rollout: z.array(z.string()).optional().describe('Dry run: the limits, the order of the groups, and the window'),
};

export type Approval = z.output<typeof approval>;
export type FleetTotals = z.output<typeof totals>;

export interface FleetProgress {
  total: number;
  succeeded: number;
  failed: number;
  skipped: number;
  running: number;
}

/** What `status` adds for `runFleet`. */
export interface FleetStatus {
  /** While it plans, these count its dry runs. */
  fleet?: FleetProgress;
  /** The first 100 groups, in the order of their first members. Members without a group have the name `''`. */
  groups?: (FleetProgress & { name: string })[];
  /** The names or IDs of the ten members that have been running longest. */
  runningLongest?: string[];
  /** Set once the query `plan` answers. */
  planId?: string;
  /** The decision that counted. `approval` says whose it was. */
  decision?: 'approved' | 'rejected';
  approval?: Approval;
  /** Why the latest `approve` or `reject` did not count, while the fleet still waits for one that does. */
  notCounted?: string;
  /** When the maintenance window next opens, in ISO 8601, while it is closed. */
  nextWindowAt?: string;
}

export interface PlanPage {
  /** The first index. */
  from?: number;
  limit?: number;
}

export interface PlannedMember {
  index: number;
  workflow: string;
  cloud: string;
  /** Missing for a host that is yet to be chosen. */
  id?: string;
  name?: string;
  group?: string;
  /** As it was given, without the credentials of a URL. */
  input?: Record<string, unknown>;
  effects: Effect[];
  /** What it would do, in words. Only the gravest 1,000 members have them. */
  steps?: string[];
  /** The names of the policies that apply to it. */
  policies?: string[];
  /** The volumes that outlive its server. */
  keptVolumeIds?: string[];
  /** Such as that it finds nothing. */
  warning?: string;
  /** Why it would not run as things stand, such as `Protected: …`. */
  refusal?: string;
  /** It is not running, so the fleet skips it. */
  skipped?: boolean;
  /** The earlier member that it follows. Its effects are then all that its input could have. */
  after?: number;
  /** It is under `protectedUnlessApproved`. */
  needsApproval?: boolean;
}

/** The answer to the `plan` query, which fails while there is no plan. */
export interface FleetPlan {
  planId: string;
  /** When it was made, in ISO 8601. */
  plannedAt?: string;
  total: number;
  totals: FleetTotals;
  /** The filters of `select`, in words. */
  filter?: string[];
  /** Names the `select.ids` that matched nothing. */
  warning?: string;
  /** Those that bound its clouds when it was made. */
  freezes?: Freeze[];
  /** Only the approval of someone other than `requestedBy` counts. */
  needsApproval?: boolean;
  requestedBy?: string;
  reason?: string;
  /** One page, by index. */
  members: PlannedMember[];
  /** The hooks of its members, in words. */
  hooks: string[];
  /** How the members are paced, in sentences: limits, the order of the groups, and the window. */
  rollout: string[];
  nextWindowAt?: string;
}
