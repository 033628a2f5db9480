import type { DrainRules } from '../../model/stored/kubernetes';
import { type Budget, nameOf, type Pod, readiness, type Requirement } from './objects';

const MIRROR = 'kubernetes.io/config.mirror';
const CORDON_TAINT = 'node.kubernetes.io/unschedulable';

export interface SortedPods {
  /** They belong to the Node, and go down with it. */
  staying: Pod[];
  /** Evicted or deleted, and not yet gone. */
  leaving: Pod[];
  /** Running ones first, by age. Those that tolerate a cordon are last, as their successors may come back. */
  toEvict: Pod[];
}

export function sortPods(pods: Pod[], rules: DrainRules, alsoStays?: (pod: Pod) => boolean): SortedPods {
  const stays = (pod: Pod): boolean =>
    belongsToNode(pod) || (rules.leaveTolerantPods === true && mayComeBack(pod)) || alsoStays?.(pod) === true;
  const moving = pods.filter((pod) => !stays(pod));
  const age = ({ metadata }: Pod): number => Date.parse(metadata.creationTimestamp);
  return {
    staying: pods.filter(stays),
    leaving: moving.filter(({ metadata }) => metadata.deletionTimestamp),
    toEvict: moving
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .sort(
        (a, b) =>
          Number(mayComeBack(a)) - Number(mayComeBack(b)) ||
          Number(hasFinished(a)) - Number(hasFinished(b)) ||
          age(a) - age(b),
      ),
  };
}

export function belongsToNode(pod: Pod): boolean {
  return MIRROR in pod.metadata.annotations || daemonSetOf(pod) !== undefined;
}

export function daemonSetOf(pod: Pod): string | undefined {
  const controller = controllerOf(pod);
  return controller?.kind === 'DaemonSet' && controller.apiVersion === 'apps/v1' ? controller.name : undefined;
}

/** Its successor may be put on the Node in spite of the cordon. */
export function mayComeBack(pod: Pod): boolean {
  const tolerates = pod.spec.tolerations.some(
    ({ key, operator, effect }) =>
      (key ? key === CORDON_TAINT : operator === 'Exists') && (!effect || effect === 'NoSchedule'),
  );
  return tolerates && controllerOf(pod) !== undefined && !hasFinished(pod);
}

/** What evicting it would lose without the caller's permission. */
export function lossesOf(pod: Pod, rules: DrainRules): string[] {
  if (hasFinished(pod)) return [];
  const isUnmanaged = !rules.evictUnmanagedPods && !controllerOf(pod);
  const hasData = !rules.deleteEmptyDirData && pod.spec.volumes.some(({ emptyDir }) => emptyDir);
  return [
    ...(isUnmanaged ? [`pod ${nameOf(pod)} has no controller to replace it (evictUnmanagedPods allows that)`] : []),
    ...(hasData ? [`pod ${nameOf(pod)} would lose its emptyDir data (deleteEmptyDirData allows that)`] : []),
  ];
}

export function claimsOf({ metadata, spec }: Pod): string[] {
  return spec.volumes.flatMap(({ name, ephemeral, persistentVolumeClaim }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
}

export interface Blocked {
  pod: Pod;
  /** More than one is an error, whatever room they have. */
  budgets: Budget[];
}

/**
 * Which pods the API server would let go now, one after another. It still has the last word: foreseeing its answer
 * only tells when to ask again, and lets a plan name the budget.
 */
export function underBudgets(pods: Pod[], all: Budget[]): { free: Pod[]; blocked: Blocked[] } {
  const spent = new Map<Budget, number>();
  const spend = (budget: Budget): boolean => {
    const count = (spent.get(budget) ?? 0) + 1;
    spent.set(budget, count);
    return budget.status.observedGeneration >= budget.metadata.generation && count <= budget.status.disruptionsAllowed;
  };
  const free: Pod[] = [];
  const blocked: Blocked[] = [];
  for (const pod of pods) {
    const isExempt = hasFinished(pod) || pod.status.phase === 'Pending';
    const budgets = isExempt ? [] : all.filter((budget) => covers(budget, pod));
    const [budget, another] = budgets;
    if (!budget || (!another && (isUnhealthyAndFree(pod, budget) || spend(budget)))) free.push(pod);
    else blocked.push({ pod, budgets });
  }
  return { free, blocked };
}

function isUnhealthyAndFree(pod: Pod, { spec, status }: Budget): boolean {
  const isMet = status.desiredHealthy > 0 && status.currentHealthy >= status.desiredHealthy;
  return readiness(pod) !== 'True' && (isMet || spec.unhealthyPodEvictionPolicy === 'AlwaysAllow');
}

function covers({ metadata, spec: { selector } }: Budget, pod: Pod): boolean {
  if (!selector || metadata.namespace !== pod.metadata.namespace) return false;
  const { labels } = pod.metadata;
  return (
    Object.entries(selector.matchLabels).every(([key, value]) => labels[key] === value) &&
    selector.matchExpressions.every((requirement) => meets(labels, requirement))
  );
}

export function isCovered(pod: Pod, budgets: Budget[]): boolean {
  return budgets.some((budget) => covers(budget, pod));
}

export function meets(labels: Record<string, string>, { key, operator, values }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const isListed = values.some((each) => each === value);
  return {
    In: isListed,
    NotIn: !isListed,
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  }[operator];
}

function controllerOf({ metadata }: Pod): Pod['metadata']['ownerReferences'][number] | undefined {
  return metadata.ownerReferences.find(({ controller }) => controller);
}

function hasFinished({ status }: Pod): boolean {
  return status.phase === 'Succeeded' || status.phase === 'Failed';
}
