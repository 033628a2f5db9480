import type { Client } from '@temporalio/client';
import { MINUTE } from '../contract/duration';
import { isUnserved, noWorkerOn } from '../runtime/pollers';

/** Warns of a queue that nobody serves. That is no error, since a workflow may be started before its worker. */
export class WorkerCheck {
  private readonly checkedAt = new Map<string, number>();

  constructor(private readonly client: Client) {}

  async warnIfUnserved(taskQueue: string): Promise<void> {
    if (performance.now() - (this.checkedAt.get(taskQueue) ?? -Infinity) < MINUTE) return;
    this.checkedAt.set(taskQueue, performance.now());
    if (!(await isUnserved(this.client, taskQueue))) return;
    const message = `${noWorkerOn(this.client, taskQueue)}, so workflows wait there until "rackhand worker" runs.`;
    process.emitWarning(message, { type: 'RackhandWarning', code: 'RACKHAND_NO_WORKER' });
  }
}
