import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { SECOND } from '../../contract/duration';
import type { Freeze } from '../../contract/freeze';
import { messageOf } from '../../contract/text';
import type { FreezeWatch } from '../../model/stored/freeze';
import { CallFailure } from '../../providers/errors';
import type { Clouds } from '../../providers/registry';
import { scopesOver } from '../../providers/scope';
import { ageing } from '../ageing';
import { callsRecovered } from '../call-reports';
import { callingProvider } from '../failed-calls';
import { uninterrupted } from '../uninterrupted';
import { freezeOn } from './read';

const POLL_MS = SECOND;
/** A read that hung would keep the run's cordon with no sign of trouble. */
const READ_LIMIT_MS = 20 * SECOND;

/** A freeze that cannot be read is a failed call, so nothing is sent until it can be. */
export async function findFreeze(clouds: Clouds, cloud: string): Promise<Freeze | undefined> {
  try {
    const scopes = await scopesOver(clouds.get(cloud), clouds.all());
    return await uninterrupted((client) =>
      client.withDeadline(Date.now() + READ_LIMIT_MS, () => freezeOn(client, scopes)),
    );
  } catch (error) {
    throw new CallFailure(`Could not read whether there is a freeze: ${messageOf(error)}`, { harmless: true });
  }
}

/** For a plan, which is made whether or not they can be read. */
export async function freezesOn(clouds: Clouds, names: string[]): Promise<Freeze[] | undefined> {
  const found = await Promise.all(names.map((cloud) => findFreeze(clouds, cloud).catch(() => undefined)));
  const distinct = new Map(found.flatMap((freeze) => (freeze ? [[freeze.cloud, freeze] as const] : [])));
  return distinct.size > 0 ? [...distinct.values()] : undefined;
}

const recent = new LRUCache<string, Promise<Freeze | undefined>>({ max: 1000, ttl: POLL_MS });

/** One read a second serves all who wait on a worker. */
export function recentFreeze(clouds: Clouds, cloud: string): Promise<Freeze | undefined> {
  const { namespace, taskQueue } = Context.current().info;
  const key = JSON.stringify([namespace, taskQueue, cloud]);
  const read = recent.get(key) ?? findFreeze(clouds, cloud);
  if (!recent.has(key)) recent.set(key, read);
  return read;
}

export function freezeWatch(clouds: Clouds): FreezeWatch {
  return {
    findFreeze: async ({ cloud }) => (await findFreeze(clouds, cloud)) ?? null,

    watchFreeze: ageing(({ cloud, known }) =>
      callingProvider(cloud, async (heartbeat) => {
        for (;;) {
          // First, so that no read from before the freeze is taken for its thaw.
          await sleep(POLL_MS, undefined, { signal: heartbeat.context.cancellationSignal });
          const freeze = await recentFreeze(clouds, cloud);
          if (!isDeepStrictEqual(freeze, known)) return freeze ?? null;
          await callsRecovered(heartbeat);
          heartbeat.endIfAged();
        }
      }),
    ),
  };
}
