import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../contract/duration';
import type { Call } from '../cloud';
import { CallFailure, Refusal } from '../errors';
import type { Machine } from './machine';
import { type Standing, standingOf } from './records';
import { type Ssh, Unreachable } from './ssh';

const PATIENCE_MS = 2 * SECOND;
const GAP_MS = SECOND / 2;

/** Logs in. One lost connection does not make a machine unreachable, and what only a person can mend is refused. */
export async function reach(ssh: Ssh, machine: Machine, call: Call): Promise<Standing | Unreachable> {
  let failedAt: number | undefined;
  for (;;) {
    try {
      return await standingOf(ssh, machine, call);
    } catch (error) {
      if (!(error instanceof Unreachable) || error.options.lasting) refuseLasting(error);
      if (performance.now() - (failedAt ??= performance.now()) >= PATIENCE_MS) return error;
    }
    await sleep(GAP_MS, undefined, { signal: call.signal });
  }
}

/** For a `catch` where nothing has begun, so that an unknown host key is told at once. */
export function refuseLasting(error: unknown): never {
  throw error instanceof CallFailure && error.options.lasting ? new Refusal('InvalidInput', error.message) : error;
}

/** For a `catch` around a login that only adds to what is known. */
export function unlessReached(error: unknown): undefined {
  if (error instanceof CallFailure || error instanceof Refusal) return undefined;
  throw error;
}
