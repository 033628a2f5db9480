import { condition, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import type { ServerPower } from '../../model/stored/goal';
import { type Facts, fingerprint } from '../../model/stored/observation';
import { idleWatch } from '../engine/activities';
import type { Context } from '../engine/context';
import { refusalOrRethrow } from '../engine/failures';
import { EXEMPT } from '../engine/gate';
import { pause, until } from '../engine/scopes';

/** Until then, a replica that has not seen the stop could pass for a start. */
const WATCH_AFTER_MS = 10 * SECOND;
/** Calls that keep failing and recovering add to the history, and a hold cannot continue as new. */
const MAX_HISTORY_LENGTH = 5000;

export function showsStart({ power, sinceOff }: Facts): boolean {
  return power === 'on' || sinceOff === 'started';
}

/** Returns once somebody has started the server. If it cannot be watched, the read that ends the hold must tell. */
export async function awaitStart(context: Context, off: ServerPower): Promise<void> {
  await pause(WATCH_AFTER_MS, 'Let the stop show in every read');
  const historyIsLong = (): Promise<void> => condition(() => workflowInfo().historyLength > MAX_HISTORY_LENGTH);
  const ending = await until(historyIsLong, () => watch(context, off)).catch(refusalOrRethrow);
  if (ending !== 'started') await condition(() => false);
}

/** Adds no history until the server changes. */
async function watch(context: Context, off: ServerPower): Promise<'started'> {
  const { caller, progress } = context;
  const { activity } = progress.status;
  const summary = progress.named(`Watch server ${off.serverId} for a start`);
  // Asking for the starts on record costs a call, so the polls do not.
  const goal = { ...off, offSince: undefined };
  for (let since: string | undefined; ;) {
    const seen = await context.observe(off, EXEMPT);
    if (showsStart(seen.facts)) return 'started';
    progress.set({ activity });
    const request = { cloud: caller.cloud, goal, trail: [], since: since ?? fingerprint(seen) };
    const { reading } = await idleWatch(context, summary, request);
    if (showsStart(context.saw(reading, goal).facts)) return 'started';
    since = fingerprint(reading);
  }
}
