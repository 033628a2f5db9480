import type { Observation } from '../../model/stored/observation';
import { throwIfRefused } from './failures';
import type { Context } from './context';

export interface PlannedStep {
  text: string;
  downtime?: boolean;
  dataLoss?: boolean;
}

export interface Plan {
  outcome: 'planned';
  steps: string[];
  downtime: boolean;
  dataLoss: boolean;
}

/** A dry run's result. It fails as the real run would if the provider refuses from the start. */
export function plan(
  context: Context,
  found: Observation,
  steps: (PlannedStep | false | undefined)[],
): Plan & Context['where'] {
  throwIfRefused(found);
  const own = steps.filter((step) => !!step);
  const waiting = found.next.kind === 'wait' ? [{ text: `Wait for ${found.next.for}` }] : [];
  const all: PlannedStep[] = own.length > 0 ? [...waiting, ...own] : [{ text: 'Nothing to do: it is already so' }];
  return {
    outcome: 'planned',
    ...context.where,
    steps: all.map(({ text, downtime, dataLoss }) => {
      const costs = [downtime && 'downtime', dataLoss && 'data loss'].filter(Boolean);
      return `${text}${costs.length > 0 ? ` (${costs.join(' and ')})` : ''}.`;
    }),
    downtime: all.some((step) => step.downtime === true),
    dataLoss: all.some((step) => step.dataLoss === true),
  };
}

export function isReached({ next }: Observation): boolean {
  return next.kind === 'reached';
}

/** Whether the provider has anything running here, as far as it can tell. */
export function mayBeRunning({ facts }: Observation): boolean {
  return facts.exists && facts.power !== 'off' && facts.power !== 'standby';
}
