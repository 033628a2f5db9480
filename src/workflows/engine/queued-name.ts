import { condition } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import { observingOf } from '../../model/goals';
import { provider } from './activities';
import type { Context } from './context';
import { EXEMPT } from './gate';
import { inBackground, pause } from './scopes';

/** Most waits for a lock are over sooner, and cost no read. */
const PATIENCE_MS = 2 * SECOND;

/** A run that waits for its turn has read nothing, yet a search by name must find it. Returns the way to stop. */
export function nameWhileQueued(context: Context, address: string | undefined): () => void {
  const { progress, evidence } = context;
  const isWanted =
    context.has('reporting') && !progress.status.name && progress.index.registered.includes('RackhandResource');
  if (!isWanted || !evidence.target || !address) return () => undefined;
  const { kind } = evidence.target;
  return inBackground(async () => {
    await condition(() => progress.status.phase === 'queued');
    await pause(PATIENCE_MS, 'Read the name, if the wait goes on');
    if (progress.status.name) return;
    const request = {
      cloud: context.caller.cloud,
      goal: observingOf(kind, address),
      trail: [],
      consent: EXEMPT.consent,
    };
    const { facts } = await provider(context, `Read the name of ${kind} ${address}`).observe(request);
    progress.met(address, facts);
    progress.knownAs(facts);
    progress.set({ phase: progress.status.phase, lastCallError: undefined });
  });
}
