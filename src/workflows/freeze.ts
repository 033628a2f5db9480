import { ApplicationFailure, condition, setCurrentDetails } from '@temporalio/workflow';
import type { Freeze, FreezeResult, ThawResult } from '../contract/freeze';
import { describeFreeze, endOf } from '../model/freeze';
import type { FreezeEnding, PlacedFreeze } from '../model/stored/freeze';
import { capitalised, inert } from '../model/ui-text';
import { locally, watchToTheEnd } from './engine/activities';
import { audit } from './engine/audit';
import { timerMsUntil } from './engine/clock';
import { refusalFrom } from './engine/failures';
import { pause } from './engine/scopes';

/** Completes once the freeze holds. Only a worker knows which endpoint a cloud's name stands for. */
export function freeze(...args: unknown[]): Promise<FreezeResult> {
  return locally('Freeze', (activities) => activities.placeFreeze({ args })).catch(fail);
}

export function thaw(...args: unknown[]): Promise<ThawResult> {
  return locally('Thaw', (activities) => activities.liftFreeze({ args })).catch(fail);
}

function fail(error: unknown): never {
  const { message, type } = refusalFrom(error);
  throw ApplicationFailure.nonRetryable(message, type, {});
}

/** The freeze itself: it holds for as long as this runs. */
export async function freezeMarker(held: Freeze): Promise<void> {
  setCurrentDetails(`${inert(capitalised(describeFreeze(held)), 1500)}. To end it, run \`rackhand thaw\`.`);
  await (held.until ? pause(timerMsUntil(endOf(held)), 'The freeze lapses') : condition(() => false));
}

/** Apart from the marker, which a thaw terminates, and which may never meet a worker. */
export async function freezeAudit(placed: PlacedFreeze): Promise<void> {
  const { workflowId: freezeId, freeze: held } = placed;
  audit('Freeze', 'freeze', { freezeId, ...held });
  const ending = await watchToTheEnd<FreezeEnding>('awaitFreezeEnding', 'Wait for the thaw', placed, true);
  // The longer freeze that has replaced it has lines of its own.
  if (ending.how === 'replaced') return;
  const { how: result, by: requestedBy, reason, at } = ending;
  audit('Thaw', 'thaw', { freezeId, cloud: held.cloud, since: held.since, result, requestedBy, reason, at });
}
