import type { MachineState } from '../../hooks/definition';
import type { PowerRequest } from '../../model/stored/goal';
import type { Context } from './context';

interface Work {
  power?: PowerRequest;
  /** The machine ran before the hooks did. */
  wasOn: boolean;
  hasSucceeded: boolean;
}

/** What the operation's own work has made of the machine. */
export function machineStateAfter(context: Context, { power: asked, wasOn, hasSucceeded }: Work): MachineState {
  const { evidence } = context;
  const destruction = evidence.stateOf('delete', 'wipe');
  const { exists, power } = evidence.target?.facts ?? {};
  const hasLanded = evidence.stateOf('stop') === 'unanswered' && power === 'changing';
  const stop = hasLanded ? 'sent' : evidence.stateOf('stop');
  if (evidence.rebuilds && destruction && hasSucceeded && context.has('ledger')) return 'reimaged';
  if (destruction === 'done' || (destruction && exists === false)) return 'destroyed';
  const isGoing = (destruction !== undefined && destruction !== 'failed') || (stop === 'sent' && asked === 'off');
  if (isGoing || (power !== 'on' && power !== 'changing')) return 'off';
  if (stop === 'done' || stop === 'sent' || (!wasOn && !evidence.stateOf('run'))) return 'restarted';
  const mayHaveRebooted = stop === 'unanswered' && context.has('ledger');
  return evidence.maintenance || mayHaveRebooted ? 'maintained' : 'untouched';
}
