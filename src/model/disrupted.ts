import type { Effect } from '../contract/effects';
import { bareId } from '../contract/ids';
import type { LedgerMachine } from './stored/ledger';

/** The machines that these effects stop, delete, wipe or run a command on. `target` comes first, in its own spelling. */
export function disruptedBy(effects: Effect[], cloud: string, target?: LedgerMachine): LedgerMachine[] {
  const byId = new Map<string, LedgerMachine>();
  for (const { action, kind, id, name } of effects)
    if (action !== 'detach' && kind !== 'volume') byId.set(bareId(id), { cloud, kind, id, name });
  const isDisrupted = target && byId.delete(bareId(target.id));
  return [...(isDisrupted ? [target] : []), ...byId.values()];
}
