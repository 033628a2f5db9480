import type { Effect, ResourceKind } from '../../contract/effects';
import type { FleetTotals, PlannedMember } from '../../contract/fleet';
import type { FleetSettings, Selection } from '../../contract/fleet-input';
import type { Freeze } from '../../contract/freeze';
import type { MaintenanceWindow } from '../../contract/maintenance-window';
import type { PlannedLimit, PlannedPolicy } from '../../contract/planned-limits';
import type { WindowState } from '../maintenance-window';
import type { Packed } from './packed';
import type { Reporting } from './reporting';
import type { RosterMember } from './room';

// Activity names, arguments and results are in histories: only add to them.

/** Local activities, which call no provider. */
export interface FleetChecks {
  checkFleet(request: { args: unknown[] }): Promise<ValidFleet>;
  checkWindow(request: { window: MaintenanceWindow; now: number }): Promise<WindowState>;
}

export interface FleetActivities {
  /** The UUID of each named host, or null where there is none to be found. */
  findHostIds(request: { hosts: { cloud: string; name: string }[] }): Promise<(string | null)[]>;
  /** Lists, matches and plans. */
  selectMembers(request: SelectRequest): Promise<Packed<{ members: FleetMember[]; plan: Plan }>>;
  /** What a listing says of each of these IDs or names. */
  locateTargets(request: {
    cloud: string;
    kind: ResourceKind;
    ids: string[];
    groupBy?: string;
  }): Promise<Packed<Whereabouts[]>>;
  /** What the policies allow each of these machines. */
  findQuotas(request: { machines: Packed<RosterMember[]> }): Promise<Packed<Quota[][]>>;
  /** Whether the child has taken its place in its server's queue. It gives up on one that is slow to. */
  awaitMemberQueued: (child: ChildRun) => Promise<boolean>;
  /** For a child of an earlier run of the fleet, of which Temporal sends no news, and for one that was cancelled. */
  awaitMemberEnding: (child: ChildRun) => Promise<MemberEnding>;
}

/** Leaves out the operations themselves, which are in history already. */
export interface ValidFleet extends Reporting {
  settings: FleetSettings;
  select?: Selection;
  /** From `jobDigest`. Older histories lack it. */
  job?: string;
  /** The clouds that the operations name, for people. */
  clouds: string;
  /** For each operation, the index of the first operation on the same server. */
  servers: number[];
  /** Those of `servers` that are a host's name, where another operation may give the same host's UUID. */
  namedHosts: number[];
  /** Those of its clouds on whose endpoint there is a policy. Absent if there are none. */
  policyClouds?: string[];
  /** Those that bind its clouds. */
  freezes?: Freeze[];
}

export interface SelectRequest {
  select: Selection;
  each: { workflow: string; input?: Partial<RawInput> | null };
  groupBy?: string;
  job?: string;
  /** By which the activity tells that Temporal has reset or retried the fleet. */
  run?: { originalRunId: string; attempt: number };
}

/** What one policy allows in the group that a machine is in. */
export interface Quota {
  policy: string;
  group: string;
  allowance: number;
  maxGroups?: number;
}

export interface Whereabouts {
  name?: string;
  /** It is stopped, or a host that has no tenant. */
  isOff?: boolean;
  group?: string;
  /** The servers that have this volume. */
  holders?: string[];
}

/** An input that has been validated, but is as the caller wrote it. Only its operation's definition reads the other fields. */
export interface RawInput {
  cloud: string;
  serverId?: string | null;
  volumeId?: string | null;
  hostId?: string | null;
  expect?: unknown;
  hooks?: Record<string, unknown>[] | null;
  dryRun?: boolean | null;
  reason?: string | null;
  requestedBy?: string | null;
}

/** One operation of a fleet. */
export interface FleetMember {
  index: number;
  /** Stands for `index` in its workflow ID, once the selection has been listed a second time. */
  key?: number | string;
  workflow: string;
  /** Without what all members of a selected fleet share. */
  input: RawInput;
  taskQueue?: string;
  /** A number for each of its servers or its host, and the ID of each volume. Members that share one run in order. */
  resources: (number | string)[];
  /** The volume that it attaches or detaches. */
  volume?: string;
  /** Its target. A plan puts a host's ID in place of its name. */
  id?: string;
  name?: string;
  group?: string;
  /** `operations` gave its group, so it stays in it. */
  hasOwnGroup?: boolean;
  /** Its machine was off or free when the fleet was planned. */
  wasOff?: boolean;
  /** As of the last lookup. */
  quotas?: Quota[];
  /** The earlier member whose work its plan builds on. */
  after?: number;
  /** It is a reboot that directly follows the same reboot. */
  repeats?: boolean;
  /** Kept for a member that follows another, until all dry runs have ended. */
  dryRun?: MemberEnding;
  /** Its host is yet to be registered, so `id` is a name. */
  unregistered?: boolean;
  /** What the plan showed of it. */
  planned?: Omit<PlanDetail, 'steps'>;
  /** From `consentTo`: the effects that it may have, unless they are those of `planned`. */
  consent?: string[];
  /** The only tenancy that it may tear down. */
  heldTo?: string;
  /** The failure type with which the plan showed it as refused, so that it is not run. */
  refusedAs?: string;
  /** The plan showed this reboot as skipped. */
  notRunning?: boolean;
  /** Its `onlyIf` said no in the plan. */
  unneeded?: boolean;
  /** It has been started before, and did nothing. */
  putBack?: boolean;
  /** How often it has stood back. */
  stoodBack?: number;
}

export interface Plan {
  /** Set once every member is planned. */
  id?: string;
  /** From `jobDigest`. An older fleet has none, and keeps its `id`, its rules of approval and canaries, and its members' IDs. */
  job?: string;
  /** When `id` was set, in ISO 8601. */
  at?: string;
  /** Names the `select.ids` that matched nothing. */
  warning?: string;
  totals: FleetTotals;
  /** Some member is under `protectedUnlessApproved`. */
  needsApproval?: boolean;
  /** Those that apply to some member. */
  policies?: PlannedPolicy[];
  /** As they stood when the first member under each was planned. */
  limits?: PlannedLimit[];
  /** The members' steps in words: the gravest first, so that cutting drops the harmless ones. */
  lines: PlanLine[];
}

export interface PlanLine {
  index: number;
  gravity: number;
  text: string;
  detail?: Partial<PlanDetail>;
}

type PlanDetail = Pick<
  PlannedMember,
  'effects' | 'steps' | 'refusal' | 'needsApproval' | 'keptVolumeIds' | 'warning' | 'policies'
>;

export interface ChildRun {
  workflowId: string;
  runId: string;
}

/** What a fleet needs to know of how a child ended. */
export interface MemberEnding {
  outcome?: string;
  errorType?: string;
  errorMessage?: string;
  warning?: string;
  name?: string;
  hostId?: string;
  fromServerId?: string;
  tenancy?: string;
  steps?: string[];
  effects?: Effect[];
  keptVolumeIds?: string[];
  policies?: PlannedPolicy[];
  limits?: PlannedLimit[];
  /** It has set some effect going. */
  disrupted?: boolean;
  downtime?: boolean;
  dataLoss?: boolean;
  needsApproval?: boolean;
  /** It left its machine down or a hook not undone, or may have. */
  outOfService?: boolean;
  /** Why its machine is unhealthy, if it is. */
  unhealthy?: string;
  /** It was cancelled after the provider had accepted its target's deletion. */
  deletionSent?: boolean;
}
