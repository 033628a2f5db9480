import {
  CancellationScope,
  getExternalWorkflowHandle,
  metricMeter,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import type { Claim, LooseEnd, Notice } from '../../model/lock';
import { fingerprint } from '../../model/reading';
import { provider } from '../steps/activities';
import { refusalOrRethrow } from '../steps/failures';
import { nounFor } from '../steps/goal-words';
import type { Run } from '../steps/run';
import { stopIfCancelled, within } from '../steps/scopes';
import { Lease, type LockOptions } from './lease';
import { claimSignal, noticeSignal } from './signals';

/** Something that is stuck for good, such as a volume that never detaches, must not block the server for good. */
const SETTLE_LIMIT_MS = 30 * SECOND;

/** Runs `work` as the only writer, and lets go however it ends. */
export async function withLock<T>(run: Run, options: LockOptions, work: (lease: Lease) => Promise<T>): Promise<T> {
  await stopIfCancelled();
  const { leases } = run;
  if (run.ticketsIssued === 0) {
    setHandler(noticeSignal, (notice) => receive(run, notice), { description: 'Internal: news from a lock' });
  }
  const ticket = `${workflowInfo().runId}/${++run.ticketsIssued}`;
  const lease = new Lease(run, ticket, options);
  const outer = run.lease;
  leases.set(ticket, lease);

  let result: T;
  let stage: Parameters<Lease['release']>[0] = 'not-begun';
  let waitedForRestart: boolean;
  try {
    const askedAt = Date.now();
    const looseEnds = await lease.acquire();
    metricMeter
      .createHistogram('rackhand_lock_wait_ms', 'int', 'ms', 'Time spent in the queue for a lock')
      .record(Date.now() - askedAt, { cloud: run.caller.cloud });
    run.lease = lease;
    if (looseEnds.length > 0) await letSettle(run, looseEnds);
    stage = 'unfinished';
    result = await work(lease);
    stage = 'finished';
  } finally {
    run.lease = outer;
    waitedForRestart = await CancellationScope.nonCancellable(() => lease.release(stage)).finally(() =>
      leases.delete(ticket),
    );
  }
  // The restart is clean-up, so a deadline that passed meanwhile does not undo the success.
  if (waitedForRestart && run.cancelled) await stopIfCancelled();
  return result;
}

function receive({ leases }: Run, notice: Notice): void {
  const lease = leases.get(notice.ticket);
  // A workflow task that was lost after its claim went out can leave the same ticket at another lock.
  if (lease?.lockId === notice.lockId) return lease.receive(notice);
  if (!notice.holding) return;
  // A claim that was delivered twice has won this run a turn that it no longer wants.
  const { workflowId, runId, workflowType: operation } = workflowInfo();
  const claim: Claim = {
    ticket: notice.ticket,
    sequence: Number.MAX_SAFE_INTEGER,
    wants: 'release',
    workflowId,
    runId,
    operation,
    intent: 'work',
    since: 0,
  };
  const release = (): Promise<void> => getExternalWorkflowHandle(notice.lockId).signal(claimSignal, claim);
  CancellationScope.nonCancellable(release).catch(() => undefined);
}

async function letSettle(run: Run, looseEnds: LooseEnd[]): Promise<void> {
  await within(SETTLE_LIMIT_MS, "Limit for earlier holders' work to settle", async () => {
    // Those were other runs' goals, and a refusal of one says nothing about ours.
    for (const looseEnd of looseEnds) await untilAtRest(run, looseEnd).catch(refusalOrRethrow);
  });
}

async function untilAtRest(run: Run, { cloud, goal }: LooseEnd): Promise<void> {
  const work = `the last holder's work on ${nounFor(goal)}`;
  run.progress.set({ phase: 'settling', activity: `Waiting for ${work} to settle` });
  const activities = provider(`Let ${work} settle`);
  const request = { cloud, goal, trail: [] };
  let reading = await activities.look(request);
  while (reading.next.kind === 'wait') {
    ({ reading } = await activities.waitForChange({ ...request, since: fingerprint(reading) }));
  }
}
