import type { HostReleased } from '../../model/stored/goal';
import type { Refuse, SentStep } from '../../model/stored/observation';
import type { LiveObservation, Read } from '../cloud';
import { gone, reached, refuse, noEffects, step, waitFor } from '../next';
import { Hidden, type MaasApi } from './api';
import { lifecycleErrorOf } from './errors';
import { hasTenant } from './machine';
import { lastSent, Sighting } from './sighting';
import { parseStamp } from './stamp';
import { isAmong, isBeingReleased, isChanging, type Status } from './status';
import { releaseStep } from './steps';
import { isDerived, keepsAgentName, tenancyOf } from './tenancy';

const OCCUPIED: Status[] = ['Reserved', 'Allocated', 'Deploying', 'Deployed', 'Failed deployment'];
const RELEASE_FAILED: Status[] = ['Releasing failed', 'Failed disk erasing'];
const RELEASABLE: Status[] = [...OCCUPIED, ...RELEASE_FAILED, 'Broken'];

export async function hostReleased(api: MaasApi, goal: HostReleased, read: Read): Promise<LiveObservation> {
  const release = lastSent(read.sentSteps, 'release');
  const machine = await api.machineIfVisible(goal.hostId, read);
  // A VM that was composed for its tenant is deleted on release.
  if (!machine) return gone(reached);
  if (machine instanceof Hidden) {
    if (!release) throw machine.error;
    return { state: 'held by another user', stamp: '', facts: { exists: true, id: goal.hostId }, next: reached };
  }

  const seen = new Sighting(api, machine, read);
  if (!hasTenant(machine)) return seen.report(await whileEmpty(seen, goal));
  const tenancy = await tenancyDuring(seen, goal, release);
  const facts = { tenancy };
  if (tenancy !== goal.tenancy) return seen.brief(reached, { facts });
  if (release && (await hasChangedHands(seen, tenancy, release)))
    return seen.brief(reached, { facts: { tenancy: undefined } });

  if (machine.locked) return seen.brief(seen.refuseLocked(), { facts });
  if (isChanging(machine.status) && machine.status !== 'Deploying') return seen.brief(seen.waitToSettle(), { facts });
  const next = (await refusalOf(seen, goal)) ?? releaseStep(seen, { does: ['stop', 'wipe'], erase: goal.erase });
  const failed = RELEASE_FAILED.includes(machine.status) || (machine.status === 'Broken' && release);
  return seen.report(next, { facts, failure: failed ? await seen.failureOf(release, machine.state) : undefined });
}

async function whileEmpty(seen: Sighting, goal: HostReleased): Promise<LiveObservation['next']> {
  const { api, machine, label, read } = seen;
  if (isBeingReleased(machine.status)) return waitFor(`machine ${label} to be released`);
  if (machine.status === 'unknown') return seen.waitToSettle();
  const release = lastSent(read.sentSteps, 'release');
  // Unless MAAS confirmed this attempt's release, somebody else's may be the one that took effect.
  const isOurRelease = release !== undefined && !release.unconfirmed && !release.failed;
  if (goal.erase === true && !isOurRelease && !(await seen.log()).showsErasure) {
    return refuse(
      'Unsupported',
      `erase: true cannot be enforced for machine ${label}: MAAS erases only on release, and this one is released with no erasure in its log.`,
    );
  }
  // Any commissioning after our release is somebody else's.
  if (release || !goal.removing || !isAmong(machine.status, 'Commissioning', 'Testing')) return reached;
  return step('abort', `Abort the commissioning of machine ${label}`, noEffects, (call) =>
    api.operate(machine.id, 'abort', {}, call, lifecycleErrorOf),
  );
}

async function tenancyDuring(
  seen: Sighting,
  goal: HostReleased,
  release: SentStep | undefined,
): Promise<string | undefined> {
  if (goal.tenancy === null) return tenancyOf(seen);
  // Waiting harms nobody, so the polls of a release that we sent do not ask whose it is.
  if (release && isBeingReleased(seen.machine.status)) return goal.tenancy;
  const tenancy = await tenancyOf(seen, goal.tenancy);
  if (tenancy === undefined || !isDerived(tenancy) || keepsAgentName(seen.machine)) return tenancy;
  // MAAS has dropped the marker and no copy of it can be read: it is ours if we released it and nobody has had it since.
  const stillOurs = release && !isDerived(goal.tenancy) && !(await hasNewHandover(seen, release));
  return stillOurs ? goal.tenancy : tenancy;
}

async function hasNewHandover(seen: Sighting, release: SentStep): Promise<boolean> {
  return (await seen.log()).occupationId > parseStamp(release.stamp).handover;
}

/**
 * Release has no precondition, so a repeat would hit the next tenant, whose tenancy can look like the last one's:
 * the same marker again, or the same owner in a sparse log.
 */
async function hasChangedHands(seen: Sighting, tenancy: string, release: SentStep): Promise<boolean> {
  if (!OCCUPIED.includes(seen.machine.status)) return false;
  if (await hasNewHandover(seen, release)) return true;
  // A marker that still matches, or a log that would have shown a handover, says that the release did not take.
  if (!isDerived(tenancy) || (await seen.log()).occupationId > 0) return false;
  const [before, now] = [parseStamp(release.stamp), await seen.stamp()];
  return now.handover !== before.handover || now.workload !== before.workload;
}

async function refusalOf({ api, machine, label, read }: Sighting, goal: HostReleased): Promise<Refuse | undefined> {
  if (!RELEASABLE.includes(machine.status)) {
    return refuse('Conflict', `MAAS cannot release machine ${label} while it is "${machine.state}".`);
  }
  if (goal.erase !== false) return undefined;
  const alwaysErases = await api.alwaysErases(read);
  if (alwaysErases === false) return undefined;
  const why = alwaysErases
    ? 'this MAAS erases disks on every release'
    : 'MAAS does not say whether it erases disks on every release';
  return refuse('Unsupported', `erase: false cannot be enforced for machine ${label}: ${why}.`);
}
