import { formatDuration } from '../../contract/duration';
import { consentTo, mayBeRunning } from '../../model/effects';
import type { ServerPower } from '../../model/stored/goal';
import type { Observation } from '../../model/stored/observation';
import type { Context } from '../engine/context';
import { withoutLock } from '../engine/lock/with-lock';
import type { Turn } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { pause } from '../engine/scopes';
import { cleanUp } from '../engine/undo';

/** Stops a server that is to be deleted, and gives people time to miss it. Any ending short of the deletion starts it. */
export async function hold(
  context: Context,
  serverId: string,
  holdMs: number,
  { facts }: Observation,
  { plan, lock, deadline, member }: Turn,
): Promise<'spared' | 'due'> {
  const { gate, progress, report } = context;
  if (!lock) throw new Error('A hold needs the lock');
  const off: ServerPower = { kind: 'serverPower', serverId, power: 'off' };
  const owedStart = lock.serverDown;
  gate.consent = { ...gate.consent, effects: consentTo(plan.effects) };
  context.undo.push(async (failure) => {
    const deletion = report.stateOf('delete');
    if (
      !failure ||
      report.target?.facts?.exists === false ||
      (deletion && deletion !== 'failed') ||
      !(owedStart || report.stateOf('stop'))
    )
      return;
    await cleanUp(context, 'starting the server again', () =>
      reconcile(context, { ...off, power: 'on' }, { phase: 'cleaning-up' }),
    );
  });
  if (mayBeRunning(facts)) await reconcile(context, off, { phase: 'powering-off' });
  lock.decidePower();
  // From here on, a server that runs is somebody's wish to keep it.
  gate.consent = { ...gate.consent, effects: consentTo(plan.effects.filter(({ action }) => action !== 'stop')) };

  await deadline.excluding(() =>
    withoutLock(context, lock, async () => {
      const holdUntil = new Date(Date.now() + holdMs).toISOString();
      progress.set({
        phase: 'holding',
        activity: 'Holding the stopped server; cancelling, or starting it, spares it',
        holdUntil,
      });
      await member.tellHolding();
      const news = `it is stopped, and will be deleted at ${holdUntil} unless it is started or the workflow is cancelled`;
      await context.notifier.notify('holding', news);
      await pause(holdMs, progress.named(`Hold server ${serverId} for ${formatDuration(holdMs)}`));
    }),
  );
  progress.set({ phase: 'terminating', holdUntil: undefined });
  const { power } = (await context.observe(off, { exempt: true })).facts;
  return power === 'on' || power === 'changing' || lock.serverDown ? 'spared' : 'due';
}
