import type { Client, WorkflowHandle } from '@temporalio/client';
import { type Change, type Ending, followUntil } from './follow';
import { harmless } from './terminal';

/** Waits until a dry run ends, or until a fleet has planned, and then returns undefined. Only trouble is shown. */
export async function awaitPlan(
  client: Client,
  handle: WorkflowHandle,
  stop: AbortSignal,
): Promise<Ending | undefined> {
  const planned = new AbortController();
  let said: string | undefined;
  const onChange = (change: Change): void => {
    const trouble = change.event === 'notice' ? change.message : change.status.lastCallError;
    if (trouble && trouble !== said) console.error(`Still planning: ${harmless((said = trouble))}`);
    if (change.event === 'status' && (change.status.phase === 'awaiting-approval' || change.status.approval))
      planned.abort();
  };
  const ending = await followUntil(AbortSignal.any([planned.signal, stop]), client, handle, onChange);
  stop.throwIfAborted();
  return ending;
}
