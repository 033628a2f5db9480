import { SECOND } from '../contract/duration';
import { ACTIVITY_SIGNAL } from '../model/stored/commands';
import type { Heartbeat } from './heartbeat';
import { signalIfRunning } from './runs';

/** With the heartbeats of a command and of its ledger, this costs less than another wait's one heartbeat a minute. */
const MAX_GAP_MS = 300 * SECOND;

/** Lets `work` set its workflow's `status.activity`. Each line is a signal, so the gap between them doubles. */
export async function showingActivity<T>(
  heartbeat: Heartbeat,
  work: (show: (text: string, isBlocked?: boolean) => void) => Promise<T>,
): Promise<T> {
  const { client, info } = heartbeat.context;
  let latest: [text: string, isBlocked?: boolean] | undefined;
  let sending: Promise<unknown> | undefined;
  const timer = setInterval(() => {
    const { text, at = 0, gapMs = SECOND / 2 } = heartbeat.notes.shown ?? {};
    if (latest === undefined || latest[0] === text || Date.now() < at + gapMs || !info.workflowExecution) return;
    heartbeat.notes.shown = { text: latest[0], at: Date.now(), gapMs: Math.min(2 * gapMs, MAX_GAP_MS) };
    // A lost line only leaves the status out of date.
    sending = signalIfRunning(client, info.workflowExecution, ACTIVITY_SIGNAL, ...latest).catch(() => undefined);
  }, SECOND / 2);
  try {
    return await work((...line) => (latest = line));
  } finally {
    clearInterval(timer);
    await sending;
  }
}
