import { Context } from '@temporalio/activity';
import { scrub } from '../../config/redaction';
import { SECOND } from '../../contract/duration';
import { messageOf } from '../../contract/text';
import { hookDefinition } from '../../hooks';
import type { Read } from '../../hooks/definition';
import { observingOf } from '../../model/goals';
import { type LedgerHook, ledgerIdFor, type LedgerMachine, type LeftOut, type Outing } from '../../model/stored/ledger';
import { lockIdFor } from '../../model/stored/lock';
import type { Clouds } from '../../providers/registry';
import { observe } from '../observe';
import { describeRun } from '../runs';

const READ_LIMIT_MS = 10 * SECOND;

/**
 * Whether a person has removed the machine, or has put it back by hand. If it was left out under hooks of which none
 * has a mark, or by a command, no read can tell the latter.
 */
export function isMended(
  clouds: Clouds,
  { cloud, kind, id }: LedgerMachine,
  { hooks, tenancy, maintains }: LeftOut,
  signal: AbortSignal,
): Promise<boolean> {
  return falseInDoubt(clouds, signal, async (read) => {
    const { client, info } = Context.current();
    const { scope } = clouds.get(cloud);
    // This worker's settings may give the name to another endpoint, where the machine would seem deleted.
    if (ledgerIdFor(scope) !== info.workflowExecution?.workflowId) return false;
    const { exists, power, stage = 'provisioned' } = (await read(cloud, observingOf(kind, id))).facts;
    if (!exists) return true;
    // A reimage with no hooks does not enter the ledger, and frees the host for a moment.
    if (tenancy && stage === 'free')
      return (await describeRun(client, lockIdFor('lock', scope, id)))?.status.name !== 'RUNNING';
    if (power !== 'on' || stage === 'busy' || stage === 'failed') return false;
    return (hooks.length === 0 && !maintains) || (hooks.some(({ mark }) => mark) && areLifted(hooks, read));
  });
}

/** A mark that was never made, or was lifted by the run itself, must not pass for a person's mend of another hook. */
export async function isUnmarked(clouds: Clouds, { hooks }: Outing, signal?: AbortSignal): Promise<boolean> {
  return hooks.some(({ mark }) => !mark) && falseInDoubt(clouds, signal, (read) => areLifted(hooks, read));
}

async function areLifted(hooks: LedgerHook[], read: Read): Promise<boolean> {
  for (const { spec, mark } of hooks)
    if (mark && !(await hookDefinition(spec).isLifted?.(spec, mark, read))) return false;
  return true;
}

async function falseInDoubt(
  clouds: Clouds,
  cancelled: AbortSignal | undefined,
  ask: (read: Read) => Promise<boolean>,
): Promise<boolean> {
  const signal = AbortSignal.any([...(cancelled ? [cancelled] : []), AbortSignal.timeout(READ_LIMIT_MS)]);
  try {
    return await ask((cloud, goal) => observe(clouds, { cloud, goal, trail: [] }, { purpose: 'act', signal }));
  } catch (error) {
    Context.current().log.debug('A machine that is out could not be read', { error: scrub(messageOf(error)) });
    return false;
  }
}
