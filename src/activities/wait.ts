import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../contract/duration';
import type { WaitRequest, WaitResult } from '../model/stored/activities';
import { fingerprint, withPatienceSpent, withObservation } from '../model/stored/observation';
import type { Clouds } from '../providers/registry';
import { freezeOverBlocked } from './hold-back';
import { observe } from './observe';
import { toObservation } from './to-observation';
import { callsRecovered } from './call-reports';
import type { Heartbeat } from './heartbeat';

/** Quick work often ends within this time, so until then an intermediate state is not returned to the workflow. */
const LINGER_MS = 1.5 * SECOND;
/** In seconds. */
const GRIDS = [
  { until: 8, every: 0.5 },
  { until: 30, every: 1.5 },
  { until: 60, every: 3 },
];
/** Sets this worker's slow polls apart from other workers'. */
const GRID_OFFSET_MS = Math.random() * 6 * SECOND;

/** Polls until the reading tells the workflow something new. */
export async function waitForChange(clouds: Clouds, request: WaitRequest, heartbeat: Heartbeat): Promise<WaitResult> {
  const { cancellationSignal: signal, info } = heartbeat.context;
  const elapsed = (): number => heartbeat.elapsedMs;
  const { patienceMs = Infinity } = request;
  let { trail } = request;
  let changed = false;
  const wait = { isOver: false };
  if (info.attempt === 1) await sleep(pollGapMs(0), undefined, { signal });
  for (;;) {
    const isLastPoll = !changed && elapsed() >= patienceMs;
    if (isLastPoll) trail = withPatienceSpent(trail);
    const reading = toObservation(await observe(clouds, { ...request, trail }, { purpose: 'poll', signal, wait }));
    trail = withObservation(trail, reading);
    heartbeat.notes.providerState = reading.state;
    changed ||= fingerprint(reading) !== request.since;
    const passing = reading.next.kind === 'wait' && !reading.failure;
    const returnAt = changed ? (passing ? LINGER_MS : 0) : patienceMs;
    if (changed ? elapsed() >= returnAt : isLastPoll) {
      wait.isOver = !passing;
      return { reading, changed, ...(trail !== request.trail && { trail }) };
    }
    const heldBack = await freezeOverBlocked(clouds, request, reading);
    if (heldBack) return { reading, changed, trail, heldBack };
    await callsRecovered(heartbeat);
    if (!changed) heartbeat.endIfAged();
    const gap = (request.urgent ? urgentGapMs : pollGapMs)(elapsed());
    await sleep(Math.min(gap, Math.max(returnAt - elapsed(), 0) + 10), undefined, { signal });
  }
}

/**
 * Quick and jittered at first. Later polls fall on a grid, so that all long waits of one worker ask at the same
 * moment and can share one listing.
 */
function pollGapMs(elapsedMs: number): number {
  if (elapsedMs < SECOND) return (150 + elapsedMs / 3) * (0.8 + Math.random() * 0.4);
  const grid = (GRIDS.find(({ until }) => elapsedMs < until * SECOND)?.every ?? 6) * SECOND;
  const gap = grid - ((performance.now() + GRID_OFFSET_MS) % grid);
  return gap < 100 ? gap + grid : gap;
}

/** Off the grid at first, where evenly spaced polls see a change soonest. */
function urgentGapMs(elapsedMs: number): number {
  if (elapsedMs < 10 * SECOND) return SECOND / 4;
  return Math.min(pollGapMs(elapsedMs), elapsedMs < 120 * SECOND ? SECOND : Infinity);
}
