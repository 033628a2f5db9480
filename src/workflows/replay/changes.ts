import { patched } from '@temporalio/workflow';

const releases = ['0.1.0', '0.2.0', '0.3.0'] as const;

export type Release = (typeof releases)[number];

/** Each change to the commands that workflows issue, and the release that brought it. */
const changes = {
  /** Writes pass the gate, and runs plan before they act. */
  gate: '0.2.0',
  /** A hold marks its server against a second one, and is announced also in a fleet. */
  markedHolds: '0.3.0',
  /** A move's detach is an effect. */
  detachEffect: '0.3.0',
  /** An interrupted reboot waits for a host's power to settle, and then restores it. */
  settledPower: '0.3.0',
  /** An interrupted run reads what came of an attach, a detach or a start. */
  lastReadOfRequests: '0.3.0',
  /** A `workflow` hook asks whether its task queue has a worker. */
  unservedHooks: '0.3.0',
} as const satisfies Record<string, Release>;

export type Change = keyof typeof changes;

/** The release that began this run. One marker stands for all its changes. Ask once, in the run's first task. */
export function releaseOfRun(): Release {
  return releases.slice(1).findLast((release) => patched(release)) ?? releases[0];
}

export function includes(release: Release, change: Change): boolean {
  return releases.indexOf(release) >= releases.indexOf(changes[change]);
}
