import { firstOf } from '../../contract/text';
import type { Refuse } from '../../model/stored/observation';
import { refuse } from '../next';
import { nameOf, type Volume } from './objects';
import type { Blocked } from './pods';

const MAX_NAMED = 3;

export function refusalOf(nodeName: string, obstacles: string[]): Refuse | undefined {
  if (obstacles.length === 0) return undefined;
  return refuse('Conflict', `Node ${nodeName} cannot be drained: ${fewOf(obstacles, '; ')}.`);
}

export function describeOverlap({ pod, budgets }: Blocked): string {
  const names = budgets.map(nameOf).join(', ');
  return `pod ${nameOf(pod)} is under more than one disruption budget (${names}), so Kubernetes cannot evict it`;
}

export function describeBlock(blocked: Blocked): string {
  const [budget, another] = blocked.budgets;
  if (!budget || another) return describeOverlap(blocked);
  const { currentHealthy, desiredHealthy } = budget.status;
  const health = `${currentHealthy} healthy, ${desiredHealthy} needed`;
  return `disruption budget ${nameOf(budget)} (${health}) has no room for pod ${nameOf(blocked.pod)}`;
}

export function describeLocalData({ metadata, spec: { claimRef } }: Volume): string {
  const claim = `${claimRef?.namespace}/${claimRef?.name}`;
  return `claim ${claim} would lose its data in the local volume ${metadata.name} (deleteLocalData allows that)`;
}

export function fewOf(items: string[], separator = ', '): string {
  return firstOf(items, MAX_NAMED).join(separator);
}
