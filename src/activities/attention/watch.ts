import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { scrub } from '../../config/redaction';
import { SECOND } from '../../contract/duration';
import { messageOf } from '../../contract/text';
import { observingOf, SHUTDOWN_MS } from '../../model/goals';
import { describeLooseEnd, stateAfter, verdictOn } from '../../model/loose-ends';
import type { Goal } from '../../model/stored/goal';
import { ledgerIdFor } from '../../model/stored/ledger';
import { ORPHANED_WRITE_LIMIT_MS } from '../../model/stored/lock';
import type { LooseEnd, LooseEndActivities, LooseEnds } from '../../model/stored/loose-ends';
import type { Observation } from '../../model/stored/observation';
import type { Clouds } from '../../providers/registry';
import { observe } from '../observe';
import { readLedger } from '../ledger/read';
import { describeRun } from '../runs';
import { toObservation } from '../to-observation';
import { watching } from '../watching';
import { announce } from './announce';

/** For this long, a run's last request may still land and take effect. */
const EARLY_MS = ORPHANED_WRITE_LIMIT_MS + SHUTDOWN_MS;
const GAP_MS = { least: 2 * SECOND, most: 30 * SECOND };
const READ_LIMIT_MS = 30 * SECOND;

export function looseEndActivities(clouds: Clouds): LooseEndActivities {
  return {
    watchLooseEnds: (left) => watching((client, signal) => new Watch(client, clouds, left, signal).untilChange()),
  };
}

class Watch {
  constructor(
    private readonly client: Client,
    private readonly clouds: Clouds,
    private readonly left: LooseEnds,
    private readonly signal: AbortSignal,
  ) {}

  async untilChange(): Promise<LooseEnd[]> {
    const { left, signal } = this;
    await this.announceOpen();
    for (;;) {
      const ends = (await this.checkAll()).filter((end) => end !== undefined);
      if (ends.length < left.ends.length || ends.some(({ state }, at) => state !== left.ends[at]?.state)) return ends;
      await sleep(Math.min(Math.max(this.ageMs / 10, GAP_MS.least), GAP_MS.most), undefined, { signal });
    }
  }

  private get ageMs(): number {
    return Date.now() - this.left.closedAt;
  }

  private async checkAll(): Promise<(LooseEnd | undefined)[]> {
    const { by, ends } = this.left;
    // A reset, a retry or a lock's successor takes up the work, and a fleet that is run again replaces this one.
    const latest = await describeRun(this.client, by.workflowId);
    const successor = latest?.runId === by.runId ? undefined : latest;
    const check = async (end: LooseEnd): Promise<LooseEnd | undefined> => {
      if (!end.read) return successor ? undefined : { ...end, state: 'open' };
      if (successor?.status.name === 'RUNNING' && end.state !== 'open') return { ...end, state: 'quiet' };
      return this.check(end, end.read).catch((error: unknown) => {
        Context.current().log.debug('What a run has left could not be read', { error: scrub(messageOf(error)) });
        return end.state === 'quiet' && this.isEarly
          ? end
          : { ...end, state: end.state === 'open' ? 'open' : undefined };
      });
    };
    return Promise.all(ends.map(check));
  }

  private get isEarly(): boolean {
    return this.ageMs < EARLY_MS;
  }

  private async check(end: LooseEnd, { cloud, goal }: NonNullable<LooseEnd['read']>): Promise<LooseEnd | undefined> {
    const seen = await this.read(cloud, goal);
    const { id, name = end.target.name, exists } = seen.facts;
    if (goal.kind === 'hostAllocated' && exists && id) {
      const read = { cloud, goal: observingOf('host', id) };
      return this.check({ ...end, target: { kind: 'host', id }, read }, read);
    }
    const state = stateAfter(end, verdictOn(end, seen), this.isEarly);
    if (state === 'open' && end.kind !== 'migration') {
      const entry = (await readLedger(this.client, ledgerIdFor(this.clouds.get(cloud).scope))).find(end.target.id);
      // The ledger speaks for a machine that it has.
      if (entry) return entry.leftOut ? undefined : { ...end, state: end.state ?? 'quiet' };
    }
    return state && { ...end, target: { ...end.target, name }, state };
  }

  private async read(cloud: string, goal: Goal): Promise<Observation> {
    const signal = AbortSignal.any([this.signal, AbortSignal.timeout(READ_LIMIT_MS)]);
    return toObservation(await observe(this.clouds, { cloud, goal, trail: [] }, { purpose: 'act', signal }));
  }

  private async announceOpen(): Promise<void> {
    const { client, clouds, left } = this;
    const open = left.ends.filter(({ state }) => state === 'open');
    if (!open[0]) return;
    const { workflowId, workflow, firstRunId } = left.by;
    const leftBehind = open.map((end) => describeLooseEnd(left, end));
    const { target, read } = open[0];
    await announce(client, clouds, Context.current().info.taskQueue, {
      ...{ key: `${firstRunId}:left`, workflowId, workflow, text: leftBehind.join('. '), leftBehind },
      ...(read && { cloud: read.cloud, target }),
    });
  }
}
