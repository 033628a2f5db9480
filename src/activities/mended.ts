import { Context } from '@temporalio/activity';
import { scrub } from '../config/redaction';
import { SECOND } from '../contract/duration';
import { messageOf } from '../contract/text';
import { hookDefinition } from '../hooks';
import type { Read } from '../hooks/definition';
import { observingOf } from '../model/goals';
import type { LedgerHook, LedgerMachine, LeftOut } from '../model/stored/ledger';
import type { Clouds } from '../providers/registry';
import { observe } from './observe';

const READ_LIMIT_MS = 10 * SECOND;

/**
 * Whether a person has removed the machine, or has put it back by hand. If it was left out under hooks of which none
 * has a mark, no read can tell the latter.
 */
export function isMended(
  clouds: Clouds,
  { cloud, kind, id }: LedgerMachine,
  { hooks, tenancy }: LeftOut,
  signal: AbortSignal,
): Promise<boolean> {
  return falseInDoubt(clouds, signal, async (read) => {
    const { exists, power, stage = 'provisioned' } = (await read(cloud, observingOf(kind, id))).facts;
    if (!exists || (tenancy && stage === 'free')) return true;
    if (power !== 'on' || stage === 'busy' || stage === 'failed') return false;
    return hooks.length === 0 || (hooks.some(({ mark }) => mark) && areLifted(hooks, read));
  });
}

export function hasNoMarkInPlace(clouds: Clouds, hooks: LedgerHook[], signal: AbortSignal): Promise<boolean> {
  return falseInDoubt(clouds, signal, (read) => areLifted(hooks, read));
}

async function areLifted(hooks: LedgerHook[], read: Read): Promise<boolean> {
  for (const { spec, mark } of hooks)
    if (mark && !(await hookDefinition(spec).isLifted?.(spec, mark, read))) return false;
  return true;
}

async function falseInDoubt(
  clouds: Clouds,
  cancelled: AbortSignal,
  ask: (read: Read) => Promise<boolean>,
): Promise<boolean> {
  const signal = AbortSignal.any([cancelled, AbortSignal.timeout(READ_LIMIT_MS)]);
  try {
    return await ask((cloud, goal) => observe(clouds, { cloud, goal, trail: [] }, { purpose: 'act', signal }));
  } catch (error) {
    Context.current().log.debug('A machine that is out could not be read', { error: scrub(messageOf(error)) });
    return false;
  }
}
