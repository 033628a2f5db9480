import type { Result } from '../../contract/results';
import type { HostReleased } from '../../model/goal';
import { hasOtherTenant, type Reading } from '../../model/reading';
import { converge } from '../steps/converge';
import { type AttemptsUsedUp, refusalOrRethrow } from '../steps/failures';
import { isReached } from '../steps/plan';
import type { Run } from '../steps/run';
import { tearDown } from '../steps/tenancy';
import { withoutFullStop } from '../steps/ui-text';

export type Ending = Pick<Result<'deprovisionHost'>, 'outcome' | 'removed' | 'warning'>;

const RECORD_STAYS = { removed: false, warning: 'Someone else has taken the host, so its record stays.' };

/** Ends the occupation, and then deletes the record if the goal says so. The caller holds the host's lock. */
export async function release(run: Run, goal: HostReleased, found: Reading): Promise<Ending> {
  const { hostId, location } = goal;
  const teardown = await tearDown(converge, run, goal, { phase: 'deprovisioning', from: found });
  const { facts } = teardown.reading;
  if (!teardown.wrote && hasOtherTenant(facts, goal.tenancy)) return { outcome: 'reassigned' };
  const outcome = isReached(found) ? 'already-deprovisioned' : 'deprovisioned';
  if (!goal.removing) return { outcome };

  // The host is empty by now, so any tenancy that shows is the next one, even if it is spelt like the last.
  const removal = { kind: 'hostRemoved', hostId, location, tenancy: null, abandon: false } as const;
  const { reading, wrote } = await tearDown(converge, run, removal, { phase: 'removing' });
  if (reading.facts.exists) return { outcome, ...RECORD_STAYS };
  return { outcome: wrote ? 'deprovisioned' : outcome, removed: true };
}

/** Deletes the record of a host that would not be torn down. */
export async function abandon(run: Run, goal: HostReleased, cause: AttemptsUsedUp): Promise<Ending> {
  const { hostId, tenancy, location } = goal;
  run.policy = { ...run.policy, maximumAttempts: run.progress.status.errorCount + run.policy.maximumAttempts };
  const removal = { kind: 'hostRemoved', hostId, location, tenancy, abandon: true } as const;
  const { reading } = await tearDown(converge, run, removal, { phase: 'removing' }).catch((error: unknown) => {
    const reason = withoutFullStop(refusalOrRethrow(error).message);
    run.leftBehind.set('record', `its record could not be removed either: ${reason}`);
    throw cause;
  });
  if (reading.facts.exists) return { outcome: 'deprovisioned', ...RECORD_STAYS };
  const warning = `The record was removed although the teardown failed: the disks may be unwiped and the power on. Cause: ${cause.message}.`;
  return { outcome: 'abandoned', removed: true, warning };
}
