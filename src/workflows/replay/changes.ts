import { patched } from '@temporalio/workflow';
import type { LockState } from '../../model/stored/lock';

const releases = ['0.1.0', '0.2.0', '0.3.0'] as const;

export type Release = (typeof releases)[number];

/** Each change to the commands that workflows issue, and the release that brought it. */
const changes = {
  /** Activities have the names of today, and not those of `model/stored/former-names.ts`. */
  renamedActivities: '0.2.0',
  /** A read or a watch hands over to one with rare heartbeats, and a cancellation does not wait for it. */
  backgroundReads: '0.2.0',
  /** A run that is no dry run plans before it acts. */
  planFirst: '0.2.0',
  /** Notifications, and the search attributes for names, outcomes, attention and refused input. */
  reporting: '0.2.0',
  /** A run that Temporal retries or resets recalls what its earlier runs did. */
  earlierRuns: '0.2.0',
  /** An interrupted run waits for a write whose worker has died, but not for a restart that is stuck. */
  carefulInterrupts: '0.2.0',
  /** After a power window or an interruption, the target is read once more. */
  lastRead: '0.2.0',
  /** A goal that is never reached fails before the history is full. */
  historyCap: '0.2.0',
  /** A grant for a ticket that the run has yet to issue is not given back. */
  earlyGrants: '0.2.0',
  /** A termination that finds no server leaves the lock's start owed. */
  keptStart: '0.2.0',
  /** A fleet has a `planId`, reads a decision's argument, passes a membership, and asks what a cancelled member left. */
  boundMembers: '0.2.0',
  /** A fleet orders its members by volume too, and hands a host's new tenancy to those that follow. */
  followers: '0.2.0',
  /** A member's workflow ID stays within 255 bytes. */
  shortMemberIds: '0.2.0',
  /** A fleet on a cron schedule is small, and never continues as new. */
  cronFleets: '0.2.0',
  /** A member that refuses its membership has failed, and is not started again. */
  finalRefusals: '0.3.0',
  /** A hold marks its server against a second one, and is announced also in a fleet. */
  markedHolds: '0.3.0',
  /** A hold watches its server, and leaves the power to whoever starts it. */
  watchedHolds: '0.3.0',
  /** A move's detach is an effect. */
  detachEffect: '0.3.0',
  /** An interrupted reboot waits for a host's power to settle, and then restores it. */
  settledPower: '0.3.0',
  /** An interrupted run reads what came of an attach, a detach or a start. */
  lastReadOfRequests: '0.3.0',
  /** A `workflow` hook asks whether its task queue has a worker. */
  unservedHooks: '0.3.0',
  /** Each step of a `webhook` hook, its plan too, is the activity `runHook`. */
  hookActivity: '0.3.0',
  /** A fleet reads the time of its decision in an activity. */
  recordedDecision: '0.3.0',
  /** Operations tell the ledger of machines that are out, and hooks give no work to one that is unhealthy. */
  ledger: '0.3.0',
  /** An operation that may be under a limit plans before the lock, and asks for room. An older one asks once it is held back. */
  room: '0.3.0',
  /** A member tells its fleet of each backoff. */
  toldBackoffs: '0.3.0',
} as const satisfies Record<string, Release>;

/** Fixes that reach running workflows too. A run from `since` on takes one by a marker; the newest need none. */
const fixes = {
  /** An activity that cannot be retried within the run's timeout waits for that timeout. */
  awaitedRunTimeout: { marker: 'await-run-timeout', since: '0.1.0', builtInto: '0.3.0' },
  /** An interrupted write is given time to show in reads. */
  replicaLag: { marker: 'outwait-replica-lag', since: '0.2.0', builtInto: '0.3.0' },
  /** A cancellation that comes after a pool's host is deployed leaves the host deployed. */
  lateCancellation: { marker: 'too-late-to-cancel', since: '0.2.0', builtInto: '0.3.0' },
  /** A manager's reimage is dropped if the desired image has changed since it was checked. */
  recheckedReimage: { marker: 'recheck-reimage', since: '0.1.0', builtInto: '0.3.0' },
  /** A manager that waits for its marker continues as new. */
  boundedMarkerWait: { marker: 'bounded-marker-wait', since: '0.1.0', builtInto: '0.3.0' },
  /** A timer ends a manager's backoff, and not the workflow's clock. */
  timerEndsBackoff: { marker: 'timer-ends-backoff', since: '0.2.0', builtInto: '0.3.0' },
  /** A fleet reads the time in an activity. */
  recordedTime: { marker: 'recorded-time', since: '0.1.0', builtInto: '0.3.0' },
  /** A frozen run begins no hook, and supersedes nobody. */
  earlyFreeze: { marker: 'early-freeze', since: '0.2.0', builtInto: '0.3.0' },
  /** A run sends no write if its hooks had no reason to run, and stops no machine that hooks or policies missed. */
  noWriteWithoutHooks: { marker: 'no-write-without-hooks', since: '0.2.0', builtInto: '0.3.0' },
  /** An order from a pool takes over no other tenant's host, and wipes none that its plan did not. */
  recheckedPoolHost: { marker: 'recheck-pool-host', since: '0.1.0', builtInto: '0.3.0' },
  /** A lock takes over a start that an earlier run owed, and lets a teardown break off a stuck stop or start. */
  lockRecovery: { marker: '0.2.0', since: '0.1.0', builtInto: '0.3.0' },
} as const satisfies Record<string, { marker: string; since: Release; builtInto: Release }>;

type Fix = keyof typeof fixes;

export type Change = keyof typeof changes | Fix;

/** The release that began this run. One marker stands for all its changes. Ask once, in the run's first task. */
export function releaseOfRun(): Release {
  return releases.slice(1).findLast((release) => patched(release)) ?? releases[0];
}

/** A lock's argument tells, which costs no history event. The locks of 0.2.0 issued the commands of 0.1.0. */
export function releaseOfLock({ version }: LockState): Release {
  return version ? '0.3.0' : '0.1.0';
}

/** Asking for a fix may record its marker, so ask only where the fix makes a difference. */
export function includes(release: Release, change: Change): boolean {
  const isFrom = (first: Release): boolean => releases.indexOf(release) >= releases.indexOf(first);
  if (!isFix(change)) return isFrom(changes[change]);
  return isFrom(fixes[change].builtInto) || (isFrom(fixes[change].since) && takesFix(change));
}

/** For code that has no `Context`. */
export function takesFix(fix: Fix): boolean {
  return patched(fixes[fix].marker);
}

function isFix(change: Change): change is Fix {
  return change in fixes;
}

/** Part of the state that a fleet carries from run to run. */
export interface FleetOrigin {
  /** Release 0.1.0 began the fleet. */
  legacy?: boolean;
}

type FleetChange =
  | 'renamedActivities'
  | 'backgroundReads'
  | 'reporting'
  | 'boundMembers'
  | 'followers'
  | 'shortMemberIds'
  | 'cronFleets';

/** A fleet keeps the rules of the release that began it, also once it has continued as new. */
export function fleetHas({ legacy }: FleetOrigin, change: FleetChange): boolean {
  return includes(legacy ? '0.1.0' : '0.2.0', change);
}
