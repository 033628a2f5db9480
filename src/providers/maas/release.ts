import type { HostReleased } from '../../model/stored/goal';
import type { ProviderFailure, Refuse, SentStep } from '../../model/stored/observation';
import { withoutFullStop } from '../../model/ui-text';
import type { LiveNext, LiveObservation, Read } from '../cloud';
import { gone, noEffects, reached, refuse, step, waitFor } from '../next';
import { unlessTenancyIsFree } from './allocate';
import { Hidden, type MaasApi } from './api';
import { lifecycleErrorOf, STILL_HELD } from './errors';
import { hasTenant } from './machine';
import { lastSent, ObservedMachine } from './observed';
import { unlessAdmin, unlessRedeployable } from './preconditions';
import { parseRevision } from './revision';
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

  const observed = new ObservedMachine(api, machine, read);
  if (!hasTenant(machine))
    return observed.observationWithLog((await refusalOfSequel(observed, goal)) ?? (await whileEmpty(observed, goal)));
  const tenancy = await tenancyDuring(observed, goal, release);
  const facts = { tenancy };
  if (tenancy !== goal.tenancy) return observed.observation(reached, { facts });
  if (release && (await hasChangedHands(observed, tenancy, release)))
    return observed.observation(reached, { facts: { tenancy: undefined } });

  if (machine.locked) return observed.observation(observed.refuseLocked(), { facts });
  const refusal = await refusalOfSequel(observed, goal);
  if (refusal) return observed.observation(refusal, { facts });
  if (isChanging(machine.status) && machine.status !== 'Deploying')
    return observed.observation(observed.waitToSettle(), { facts });
  const next =
    (await refusalOf(observed, goal)) ?? (await releaseStep(observed, { does: ['stop', 'wipe'], erase: goal.erase }));
  return observed.observationWithLog(next, { facts, failure: await failureOf(observed, release) });
}

/** What follows the release must not be refused when the tenant is already gone. */
async function refusalOfSequel(observed: ObservedMachine, goal: HostReleased): Promise<Refuse | undefined> {
  const { api, machine, read } = observed;
  if (read.sentSteps.length > 0 || (read.purpose === 'poll' && isChanging(machine.status))) return undefined;
  if (goal.removing) return unlessAdmin(api, 'delete a machine', read);
  if (!goal.redeploying) return undefined;
  const { tenancy } = goal.redeploying;
  const taken = tenancy === undefined ? undefined : await unlessTenancyIsFree(observed, tenancy);
  return taken ?? unlessRedeployable(observed, goal.redeploying);
}

async function failureOf(
  observed: ObservedMachine,
  release: SentStep | undefined,
): Promise<ProviderFailure | undefined> {
  const { status, state } = observed.machine;
  if (RELEASE_FAILED.includes(status) || (status === 'Broken' && release)) return observed.failureOf(release, state);
  if (!release || (await observed.log()).undoneReleaseId <= parseRevision(release.stamp).latestEvent) return undefined;
  const { id, reason } = await observed.failureOf(release, `MAAS could not power it off, and put it back to ${state}`);
  return { id, reason: `${withoutFullStop(reason)}; ${STILL_HELD}` };
}

async function whileEmpty(observed: ObservedMachine, goal: HostReleased): Promise<LiveNext> {
  const { api, machine, label, read } = observed;
  if (isBeingReleased(machine.status)) return waitFor(`machine ${label} to be released`);
  if (machine.status === 'unknown') return observed.waitToSettle();
  const release = lastSent(read.sentSteps, 'release');
  // Unless MAAS confirmed this attempt's release, somebody else's may be the one that took effect.
  const isOurRelease = release !== undefined && !release.unconfirmed && !release.failed;
  if (goal.erase === true && !isOurRelease && !(await observed.log()).showsErasure) {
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
  observed: ObservedMachine,
  goal: HostReleased,
  release: SentStep | undefined,
): Promise<string | undefined> {
  if (goal.tenancy === null) return tenancyOf(observed);
  // Waiting harms nobody, so the polls of a release that we sent do not ask whose it is.
  if (release && isBeingReleased(observed.machine.status)) return goal.tenancy;
  const tenancy = await tenancyOf(observed, goal.tenancy);
  if (tenancy === undefined || !isDerived(tenancy) || keepsAgentName(observed.machine)) return tenancy;
  // MAAS has dropped the marker and no copy of it can be read: it is ours if we released it and nobody has had it since.
  const stillOurs = release && !isDerived(goal.tenancy) && !(await hasNewHandover(observed, release));
  return stillOurs ? goal.tenancy : tenancy;
}

async function hasNewHandover(observed: ObservedMachine, release: SentStep): Promise<boolean> {
  return (await observed.log()).occupationId > parseRevision(release.stamp).handover;
}

/**
 * Release has no precondition, so a repeat would hit the next tenant, whose tenancy can look like the last one's:
 * the same marker again, or the same owner in a sparse log.
 */
async function hasChangedHands(observed: ObservedMachine, tenancy: string, release: SentStep): Promise<boolean> {
  const { status, distro_series: series } = observed.machine;
  // An undone release leaves the machine Deployed with no series, which a new deployment would have.
  if (!OCCUPIED.includes(status) || (status === 'Deployed' && !series)) return false;
  if (await hasNewHandover(observed, release)) return true;
  // A marker that still matches, or a log that would have shown a handover, says that the release did not take.
  if (!isDerived(tenancy) || (await observed.log()).occupationId > 0) return false;
  const [before, now] = [parseRevision(release.stamp), await observed.revision()];
  return now.handover !== before.handover || now.workload !== before.workload;
}

async function refusalOf(
  { api, machine, label, read }: ObservedMachine,
  goal: HostReleased,
): Promise<Refuse | undefined> {
  if (!RELEASABLE.includes(machine.status)) {
    return refuse('Conflict', `MAAS cannot release machine ${label} while it is "${machine.state}".`);
  }
  if (goal.erase !== false) return undefined;
  const alwaysErases = await api.setting('enable_disk_erasing_on_release', read);
  if (alwaysErases === false) return undefined;
  const why = alwaysErases
    ? 'this MAAS erases disks on every release'
    : 'MAAS does not say whether it erases disks on every release';
  return refuse('Unsupported', `erase: false cannot be enforced for machine ${label}: ${why}.`);
}
