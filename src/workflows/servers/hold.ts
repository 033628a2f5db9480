import { workflowInfo } from '@temporalio/workflow';
import { formatDuration } from '../../contract/duration';
import type { Effect } from '../../contract/effects';
import { Refusal } from '../../contract/failures';
import { consentTo, mayBeRunning } from '../../model/effects';
import type { Expectation } from '../../model/stored/activities';
import type { ServerPower } from '../../model/stored/goal';
import type { Clearance } from '../../model/stored/hold-back';
import type { Observation } from '../../model/stored/observation';
import { locally } from '../engine/activities';
import type { Context } from '../engine/context';
import { EXEMPT, type Gate, type WriteGate } from '../engine/gate';
import { HeldBack } from '../engine/held-back';
import { withoutLock } from '../engine/lock/with-lock';
import { startMarker } from '../engine/marker';
import type { Execution } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { INTERRUPTED, pause, until } from '../engine/scopes';
import { awaitThaw } from '../engine/thaw';
import { cleanUp } from '../engine/undo';
import { awaitStart, showsStart } from './watch-held';

export interface Hold {
  serverId: string;
  holdMs: number;
  markerId: string;
  /** What a fleet selected the server by. If it no longer matches, it is spared. */
  select?: Expectation['select'];
}

/** With two holds on one server, cancelling one would not spare it. Returns whether this run has marked it already. */
export async function refuseSecondHold(markerId: string): Promise<boolean> {
  const first = await locally('Check that nobody else holds the server', (activities) =>
    activities.findManager({ markerId }),
  );
  if (!first || first.firstRunId === workflowInfo().firstExecutionRunId) return !!first;
  throw new Refusal('Conflict', `workflow ${first.workflowId} already holds it; cancel that to spare the server`);
}

async function markAsHeld(markerId: string): Promise<void> {
  while (
    !(await startMarker('holdMarker', markerId, 'Marks the server as held')) &&
    !(await refuseSecondHold(markerId))
  ) {
    await pause(500, "Wait for the last hold's marker to end");
  }
}

/**
 * Stops a server that is to be deleted, and gives people time to miss it. A cancellation or a failure starts it again.
 * Returns why it is spared, if it is. Otherwise it has `remove` delete what `recheck` has found.
 */
export async function hold<Removed>(
  context: Context,
  { serverId, holdMs, markerId, select }: Hold,
  found: Observation,
  { gate: approved, plan, lock, deadline, member }: Execution,
  recheck: (gate: Gate) => Promise<Observation>,
  remove: (due: Observation, gate: WriteGate) => Promise<Removed>,
): Promise<{ spared: string } | Removed> {
  const { evidence, progress, report } = context;
  if (!lock) throw new Error('A hold needs the lock');
  const off: ServerPower = { kind: 'serverPower', serverId, power: 'off' };
  const owedStart = lock.serverDown;
  const stoppedIt = (): boolean => owedStart || evidence.stateOf('stop') !== undefined;
  if (context.has('markedHolds')) await markAsHeld(markerId);
  const allowing = (effects: Effect[]): WriteGate => ({
    ...approved,
    consent: { ...approved.consent, effects: consentTo(effects) },
  });
  let gate = allowing(plan.effects);
  report.held = true;
  const isWatched = context.has('watchedHolds');
  let wasStarted = false;
  /** Set for as long as a start would be somebody else's, and no read has judged the hold. */
  let held: ServerPower | undefined;
  context.undo.push(async (failure) => {
    const deletion = evidence.stateOf('delete');
    if (!failure || evidence.target?.facts?.exists === false || (deletion && deletion !== 'failed') || !stoppedIt())
      return;
    await cleanUp(context, 'starting the server again', async () => {
      if (held && isWatched) wasStarted ||= showsStart((await context.observe(held, EXEMPT)).facts);
      if (!wasStarted) await reconcile(context, { ...off, power: 'on' }, { gate, phase: 'cleaning-up' });
    });
  });
  const stopped = mayBeRunning(found.facts)
    ? (await reconcile(context, off, { gate, phase: 'powering-off' })).observation
    : found;
  lock.decidePower();
  const stillOff = (held = { ...off, offSince: stopped.stamp });
  // From here on, if someone restarts the server, do not stop it again.
  gate = allowing(plan.effects.filter(({ action }) => action !== 'stop'));

  /** Waits with no lock and no deadline, but no longer than until somebody starts the server. */
  const whileHeld = (wait: () => Promise<void>, announce?: () => Promise<void>): Promise<void> =>
    deadline.excluding(() =>
      withoutLock(context, lock, async () => {
        await context.room.giveBackForGood();
        held = stillOff;
        if (announce) await announce();
        if (!isWatched) return wait();
        wasStarted = (await until(wait, () => awaitStart(context, stillOff))) !== INTERRUPTED;
      }),
    );
  await whileHeld(
    () => pause(holdMs, progress.named(`Hold server ${serverId} for ${formatDuration(holdMs)}`)),
    () => announceHold(context, member, holdMs),
  );

  for (;;) {
    progress.set({ phase: 'terminating', holdUntil: undefined });
    const { facts, next } = await context.observe(stillOff, { ...EXEMPT, expectation: { select } });
    held = undefined;
    if (facts.power === 'on' || facts.power === 'changing' || lock.serverDown)
      return { spared: 'It was started during its hold.' };
    if (wasStarted || facts.sinceOff === 'started')
      return { spared: 'It was started during its hold, and stopped again.' };
    if (facts.deselected && next.kind === 'refuse') {
      if (stoppedIt()) await reconcile(context, { ...off, power: 'on' }, { gate, phase: 'cleaning-up' });
      return { spared: next.message };
    }
    const due = await recheck(gate);
    if (facts.sinceOff)
      return { spared: 'It changed during its hold, so it may have been started and stopped again. It is off.' };
    try {
      // The stop that began the hold does not carry the deletion through a freeze.
      const clearance = (): Clearance => ({ isUnderWay: (evidence.stateOf('delete') ?? 'failed') !== 'failed' });
      return await remove(due, { ...gate, clearance });
    } catch (error) {
      if (!(error instanceof HeldBack && error.by.cause === 'freeze')) throw error;
      const { freeze } = error.by;
      report.leftBehind.delete('volumes');
      await whileHeld(() => awaitThaw(context, freeze));
    }
  }
}

async function announceHold(context: Context, member: Execution['member'], holdMs: number): Promise<void> {
  const holdUntil = new Date(context.clock.estimate + holdMs).toISOString();
  context.progress.set({
    phase: 'holding',
    activity: 'Holding the stopped server; cancelling, or starting it, spares it',
    holdUntil,
  });
  await member.tellHolding();
  const news = `it is stopped, and will be deleted at ${holdUntil} unless it is started or the workflow is cancelled`;
  if (!context.notifier.isMember || context.has('markedHolds')) await context.notifier.notify('holding', news);
}
