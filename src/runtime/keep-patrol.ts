import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { Logger } from '@temporalio/common';
import { Patrol } from '../activities/attention/patrol';
import { MINUTE, SECOND } from '../contract/duration';
import { messageOf } from '../contract/text';
import type { Clouds } from '../providers/registry';

const LOOSE_ENDS_GAP_MS = 5 * SECOND;
const COMPLAINT_GAP_MS = 10 * MINUTE;

/** Makes the patrol's rounds in the background, until the worker stops. */
export function keepPatrol(client: Client, clouds: Clouds, taskQueue: string, logger: Logger, stop: AbortSignal): void {
  let complainedAt = -Infinity;
  const complain = (error: unknown): void => {
    if (stop.aborted || performance.now() - complainedAt < COMPLAINT_GAP_MS) return;
    complainedAt = performance.now();
    logger.warn('Could not look for work that needs a person; trying again', { error: messageOf(error) });
  };
  const patrol = new Patrol(client, clouds, taskQueue, complain);
  const every = async (gapMs: number, round: (now: number) => Promise<void>): Promise<void> => {
    for (await sleep(gapMs, undefined, { ref: false }); !stop.aborted; await sleep(gapMs, undefined, { ref: false })) {
      await round(Date.now()).catch(complain);
    }
  };
  void every(LOOSE_ENDS_GAP_MS, (now) => patrol.findLooseEnds(now));
  void every(MINUTE, (now) => patrol.findTrouble(now));
}
