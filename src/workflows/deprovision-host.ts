import { Refusal } from '../contract/failures';
import type { Parsed } from '../contract/inputs';
import type { Result } from '../contract/results';
import type { Goal, HostReleased } from '../model/goal';
import { lockIdFor } from '../model/lock';
import { hasOtherTenant, type Reading } from '../model/reading';
import { withLock } from './lock/with-lock';
import { locally } from './steps/activities';
import { converge } from './steps/converge';
import { AttemptsUsedUp, refusalOrRethrow, throwIfRefused } from './steps/failures';
import { hostIdFrom } from './steps/find-host';
import { operation } from './steps/operation';
import { isReached, mayBeRunning, plan } from './steps/plan';
import { watchReservation } from './steps/reservation';
import type { Run } from './steps/run';
import { tearDown } from './steps/tenancy';
import { withoutFullStop } from './steps/ui-text';

type Request = Parsed<'deprovisionHost'>;
type Ending = Pick<Result<'deprovisionHost'>, 'outcome' | 'removed' | 'warning'>;

export const deprovisionHost = operation('deprovisionHost', async (run, input) => {
  const { erase, remove } = input;
  run.about(`deprovision host ${input.hostId}`, { hostId: input.hostId, reservationId: input.reservationId });
  const asked: HostReleased = { kind: 'hostReleased', hostId: input.hostId, tenancy: null, erase, removing: remove };
  const watch: Goal[] = input.reservationId
    ? [{ kind: 'reservationObserved', reservationId: input.reservationId }]
    : [];
  const { scope, canonicalId = input.hostId } = await run.vet({ goals: [asked, ...watch], id: input.hostId });

  // The tenancy is noted before queueing: whoever gets the host meanwhile is not ours to touch.
  run.progress.set({ phase: input.dryRun ? 'planning' : 'deprovisioning' });
  const seen = await run.look({ kind: 'hostObserved', hostId: canonicalId });
  const { exists, location } = seen.facts;
  if (!exists && input.mustExist) throw new Refusal('NotFound', 'it does not exist, or belongs to another project');
  const hostId = exists ? hostIdFrom(run, seen) : canonicalId;
  const goal = { ...asked, hostId, location, tenancy: input.expectedTenancy ?? seen.facts.tenancy ?? null };
  const found = exists ? await run.look(goal) : seen;
  const reservationId = reservationOf(input, found);
  const common = { ...run.where, hostId, tenancy: found.facts.tenancy };

  if (input.dryRun) return { ...common, ...planTeardown(run, input, goal, found, reservationId) };
  if (hasOtherTenant(found.facts, goal.tenancy)) return { outcome: 'reassigned', ...common };
  // A teardown that is bound to be refused must not supersede the work ahead of it.
  if (found.next.kind === 'refuse' && found.next.type !== 'Conflict') throwIfRefused(found);

  const ending: Ending = exists
    ? await withLock(run, { lockId: lockIdFor('lock', scope, hostId), intent: 'teardown' }, () =>
        release(run, input, goal, scope),
      )
    : { outcome: 'already-deprovisioned', removed: remove || undefined };
  if (!reservationId || ending.outcome === 'reassigned') return { ...ending, ...common };
  run.leftBehind.set('host', 'the host itself is deprovisioned');
  return { ...ending, ...common, reservation: await watchReservation(run, reservationId, hostId) };
});

async function release(run: Run, input: Request, goal: HostReleased, scope: string): Promise<Ending> {
  const { hostId, location } = goal;
  const found = await run.look(goal);
  if (hasOtherTenant(found.facts, goal.tenancy)) return { outcome: 'reassigned' };
  throwIfRefused(found);
  const markerId = lockIdFor('manager', scope, hostId);
  await locally("End the host's management, if any", (activities) => activities.releaseManager({ markerId }));

  try {
    const teardown = await tearDown(converge, run, goal, { phase: 'deprovisioning', from: found });
    const { facts } = teardown.reading;
    const taken =
      hasOtherTenant(facts, goal.tenancy) || (facts.tenancy !== undefined && facts.stage !== 'free' && teardown.wrote);
    if (taken && !teardown.wrote) return { outcome: 'reassigned' };
    const outcome = isReached(found) ? 'already-deprovisioned' : 'deprovisioned';
    if (!input.remove) return { outcome };
    if (taken) return { outcome, removed: false, warning: 'Someone else has taken the host, so its record stays.' };

    const removal = { kind: 'hostRemoved', hostId, location, tenancy: facts.tenancy ?? null, abandon: false } as const;
    const { reading, wrote } = await tearDown(converge, run, removal, { phase: 'removing' });
    return { outcome: wrote ? 'deprovisioned' : outcome, removed: !reading.facts.exists };
  } catch (error) {
    if (error instanceof AttemptsUsedUp && (input.abandonOnFailure ?? input.remove)) return abandon(run, goal, error);
    throw error;
  }
}

/** Deletes the record of a host that would not be torn down. */
async function abandon(run: Run, { hostId, tenancy, location }: HostReleased, cause: AttemptsUsedUp): Promise<Ending> {
  const { maximumAttempts } = run.policy;
  run.policy = { ...run.policy, maximumAttempts: run.progress.status.errorCount + maximumAttempts };
  const removal = { kind: 'hostRemoved', hostId, location, tenancy, abandon: true } as const;
  const { reading } = await tearDown(converge, run, removal, { phase: 'removing' }).catch((error: unknown) => {
    run.leftBehind.set(
      'record',
      `its record could not be removed either: ${withoutFullStop(refusalOrRethrow(error).message)}`,
    );
    throw cause;
  });
  if (reading.facts.exists) return { outcome: 'deprovisioned', removed: false };
  const warning = `The record was removed although the teardown failed: the disks may be unwiped and the power on. Cause: ${cause.message}.`;
  return { outcome: 'abandoned', removed: true, warning };
}

/** Read before the host is deleted, since afterwards nothing links the two. */
function reservationOf({ reservationId, waitForReservation }: Request, { facts }: Reading): string | undefined {
  if (reservationId && facts.reservationId && reservationId !== facts.reservationId.toLowerCase()) {
    throw new Refusal('Conflict', `it stands on reservation ${facts.reservationId}, not ${reservationId}`);
  }
  return waitForReservation ? (reservationId ?? facts.reservationId) : undefined;
}

function planTeardown(
  run: Run,
  input: Request,
  goal: HostReleased,
  found: Reading,
  reservationId?: string,
): ReturnType<typeof plan> {
  const { hostId } = goal;
  if (hasOtherTenant(found.facts, goal.tenancy)) {
    const untouched = { text: `Leave host ${hostId} alone: it has another tenancy by now` };
    return plan(run, { ...found, next: { kind: 'reached' } }, [untouched]);
  }
  const erasing =
    input.erase === undefined ? "as the site's policy says" : input.erase ? 'erasing its disks' : 'without erasing';
  const downtime = found.facts.tenancy !== undefined && mayBeRunning(found);
  return plan(run, found, [
    !isReached(found) && { text: `Tear down host ${hostId} and clean it, ${erasing}`, downtime, dataLoss: true },
    input.remove && found.facts.exists && { text: `Power off host ${hostId} and delete its record` },
    reservationId !== undefined && { text: `Wait until reservation ${reservationId} is free or reclaimed` },
  ]);
}
