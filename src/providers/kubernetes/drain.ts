import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../contract/duration';
import { counted } from '../../contract/text';
import type { GoalOf } from '../../model/stored/goal';
import type { Call, LiveObservation, Read, Receipt, Write } from '../cloud';
import { unlessFailed } from '../errors';
import { noEffects, reached, refuse, step, waitFor } from '../next';
import type { KubernetesApi } from './api';
import { type Evictions, evictionsMemo, evictRound, nextRound, type Round } from './evictions';
import { type Listings, listingsFor, lossesOn } from './find';
import { readyResidents } from './health';
import { observed, sameNode, vanished } from './node';
import { nameOf, type Node, type Pod, readiness } from './objects';
import { describeBlock, fewOf, refusalOf } from './obstacles';
import { claimsOf, isCovered, lossesOf, mayComeBack, type SortedPods, sortPods } from './pods';

const EVICT = 'evict';
/** For pods that were on their way in when the Node was cordoned. */
const SPARE_EVICTIONS = 3;
/** One step goes on evicting while the budget allows it, and then the Node is observed again. */
const FOLLOW = { gapMs: 0.7 * SECOND, patienceMs: 5 * SECOND, limitMs: 30 * SECOND };

type Drained = GoalOf<'nodeDrained'>;
type DrainPlan = { pods: SortedPods; round: Round; refusal?: ReturnType<typeof refusalOf> };
type Progress = Pick<LiveObservation, 'next' | 'message'> & { state?: string };

export async function drained(api: KubernetesApi, goal: Drained, read: Read): Promise<LiveObservation> {
  const evictions = evictionsMemo.parse(read.sentSteps.find(({ name }) => name === EVICT)?.memo ?? {});
  const [node, listings] = await look(api, goal, read);
  if (!node) return vanished(goal.node);
  const { pods, round, refusal } = planDrain(goal, node, listings, evictions);
  const count = round.likely.length + round.unlikely.length;
  const summary = `Evict ${counted(count, 'pod')} from Node ${goal.node.name}`;
  const evict = step(EVICT, summary, noEffects, (write) => follow(api, goal, round, evictions, write));
  const progress: Progress =
    (refusal && { next: refusal }) ??
    (count > 0 ? { state: `${count} to evict`, next: { ...evict, repeats: true } } : heldBack(round, evictions)) ??
    (await departures(api, node, pods, read));
  const observation = observed(node, progress.next, { residents: readyResidents(listings.pods) });
  return { ...observation, stamp: `${observation.stamp} ${evictions.askedAt} ${evictions.accepted}`, ...progress };
}

function look(api: KubernetesApi, { node, rules }: Drained, call: Call): Promise<[Node | undefined, Listings]> {
  return Promise.all([sameNode(api, node, call), listingsFor(api, node.name, rules, call)]);
}

function planDrain(goal: Drained, node: Node, listings: Listings, evictions: Evictions): DrainPlan {
  const { rules, tolerantIds } = goal;
  const { name } = node.metadata;
  // Evicting it again would only bring the next one.
  const hasComeBack = (pod: Pod): boolean =>
    mayComeBack(pod) &&
    tolerantIds?.includes(pod.metadata.uid) === false &&
    !isCovered(pod, listings.budgets) &&
    lossesOf(pod, rules).length === 0;
  const pods = sortPods(listings.pods, rules, hasComeBack);
  const { toEvict } = pods;
  const due = toEvict.every(mayComeBack) ? toEvict : toEvict.filter((pod) => !mayComeBack(pod));
  const round = nextRound(due, listings.budgets, evictions, Date.now());
  const conflict = (why: string): DrainPlan => ({ pods, round, refusal: refuse('Conflict', why) });
  if (!node.spec.unschedulable) return conflict(`Somebody has uncordoned Node ${name} meanwhile.`);
  if (due[0] && evictions.accepted >= goal.pods + SPARE_EVICTIONS) {
    const why = mayComeBack(due[0])
      ? 'tolerates the cordon (leaveTolerantPods leaves it)'
      : 'came in spite of the cordon';
    return conflict(`Pods keep arriving on Node ${name}: ${nameOf(due[0])} ${why}.`);
  }
  return { pods, round, refusal: refusalOf(name, lossesOn(node, toEvict, listings, rules)) };
}

async function follow(
  api: KubernetesApi,
  goal: Drained,
  first: Round,
  before: Evictions,
  write: Write,
): Promise<Receipt> {
  let memo = await evictRound(api, first, before, write);
  const endAt = Date.now() + FOLLOW.limitMs;
  const goesOn = ({ accepted, progressAt = 0, overBudget }: Evictions): boolean =>
    accepted > before.accepted && overBudget.length > 0 && Date.now() < Math.min(endAt, progressAt + FOLLOW.patienceMs);
  while (goesOn(memo) && !write.windDown?.aborted) {
    await sleep(FOLLOW.gapMs);
    const [node, listings] = (await unlessFailed(look(api, goal, { purpose: 'poll' }))) ?? [];
    const plan = node && listings && planDrain(goal, node, listings, memo);
    if (!plan || plan.refusal) break;
    memo = await evictRound(api, plan.round, memo, write);
  }
  return { memo };
}

/** A wait ends when the state changes, so each state names whatever `status` does. */
function heldBack({ blocked, declined }: Round, { why }: Evictions): Progress | undefined {
  const heldUp = (what: string): Progress['next'] => ({
    kind: 'wait',
    for: what,
    blocked: blocked.length + declined.length,
  });
  if (declined[0]) {
    const pod = nameOf(declined[0]);
    return { state: `${pod} declined`, message: why, next: heldUp(`the cluster to allow the eviction of pod ${pod}`) };
  }
  if (!blocked[0]) return undefined;
  const { pod, budgets } = blocked[0];
  const names = budgets.map(nameOf).join(' and ');
  return {
    state: `${nameOf(pod)} blocked by ${names}`,
    message: fewOf(blocked.map(describeBlock), '; '),
    next: heldUp(`disruption budget ${names} to allow the eviction of pod ${nameOf(pod)}`),
  };
}

async function departures(api: KubernetesApi, node: Node, pods: SortedPods, call: Call): Promise<Progress> {
  const { name } = node.metadata;
  // A kubelet that is out of reach confirms nothing, and a reboot is the usual cure.
  const isUnreachable = readiness(node) === 'Unknown';
  const isInGrace = ({ metadata }: Pod): boolean => Date.parse(metadata.deletionTimestamp ?? '') > Date.now();
  const awaited = isUnreachable ? pods.leaving.filter(isInGrace) : pods.leaving;
  if (awaited.length > 0) return toLeave('pod', awaited.map(nameOf), name);
  const volumes = isUnreachable ? [] : await volumesToLeave(api, name, pods.staying, call);
  return volumes.length > 0 ? toLeave('volume', volumes, name) : { state: 'drained', next: reached };
}

/** Only the last few are counted, so that history does not grow with their number. */
function toLeave(kind: string, names: string[], nodeName: string): Progress {
  return names.length > 3
    ? { state: `${kind}s leaving`, message: fewOf(names), next: waitFor(`several ${kind}s to leave Node ${nodeName}`) }
    : {
        state: `${counted(names.length, kind)} leaving`,
        next: waitFor(`${kind} ${fewOf(names)} to leave Node ${nodeName}`),
      };
}

/** Only the absence of its VolumeAttachment proves that a volume is detached. */
async function volumesToLeave(api: KubernetesApi, nodeName: string, staying: Pod[], call: Call): Promise<string[]> {
  const attachments = await api.attachmentsOn(nodeName, call);
  const volumes = attachments.flatMap(({ spec }) => spec.source.persistentVolumeName ?? []);
  if (volumes.length === 0) return [];
  const kept = await Promise.all(
    staying.flatMap((pod) => claimsOf(pod).map((claim) => api.volumeOfClaim(pod.metadata.namespace, claim, call))),
  );
  return volumes.filter((volume) => !kept.includes(volume));
}
