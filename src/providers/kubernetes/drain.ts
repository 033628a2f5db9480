import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { GoalOf } from '../../model/stored/goal';
import type { Call, LiveObservation, Read } from '../cloud';
import { noEffects, reached, refuse, step, waitFor } from '../next';
import type { KubernetesApi } from './api';
import { observed, sameNode, vanished } from './node';
import { nameOf, type Node, type Pod, readiness } from './objects';
import { describeBlock, fewOf, refusalOf } from './obstacles';
import { claimsOf, lossesOf, mayComeBack, sortPods, underBudgets } from './pods';

/** An eviction that had to wait costs a poll and a read of its own, so this keeps to two observations a second. */
const POLL_GAP_MS = 1000;
/** For pods that were on their way in when the Node was cordoned. */
const SPARE_EVICTIONS = 3;

type Progress = Pick<LiveObservation, 'next' | 'message'> & { state?: string };

/** Evicts one pod at a time, each from a fresh listing, without waiting for it to go. */
export class Drain {
  /** The Nodes that were just read, and have no further pod that could be evicted at once. */
  private readonly resting = new LRUCache<string, true>({ max: 1000, ttl: POLL_GAP_MS });

  constructor(private readonly api: KubernetesApi) {}

  async observe(goal: GoalOf<'nodeDrained'>, read: Read): Promise<LiveObservation> {
    const restMs = this.resting.getRemainingTTL(goal.node.id);
    if (read.purpose === 'poll' && restMs > 0) await sleep(restMs, undefined, { signal: read.signal });
    const [node, pods] = await Promise.all([
      sameNode(this.api, goal.node, read),
      this.api.podsOn(goal.node.name, read),
    ]);
    if (!node) return vanished(goal.node);
    const progress = node.spec.unschedulable
      ? await this.progress(goal, node, pods, read)
      : { next: refuse('Conflict', `Somebody has uncordoned Node ${goal.node.name} meanwhile.`) };
    return { ...observed(node, progress.next), ...progress };
  }

  private async progress(goal: GoalOf<'nodeDrained'>, node: Node, pods: Pod[], read: Read): Promise<Progress> {
    const { name, uid } = node.metadata;
    const { staying, leaving, toEvict } = sortPods(pods, goal.rules);
    const refusal = refusalOf(
      name,
      toEvict.flatMap((pod) => lossesOf(pod, goal.rules)),
    );
    if (refusal) return { next: refusal };

    const due = toEvict.every(mayComeBack) ? toEvict : toEvict.filter((pod) => !mayComeBack(pod));
    const { free, blocked } = underBudgets(due, due.length > 0 ? await this.api.budgets(read) : []);
    if (free.length > 1) this.resting.delete(uid);
    else this.resting.set(uid, true);
    // A wait ends when the state changes, so this names whatever `status` does.
    const state = `${toEvict.length} to evict, ${leaving.length} leaving`;
    if (free[0]) return { state, next: this.eviction(goal, free[0], read) };
    if (blocked[0]) {
      const { pod, budgets } = blocked[0];
      const names = budgets.map(nameOf).join(' and ');
      const next = waitFor(`disruption budget ${names} to allow the eviction of pod ${nameOf(pod)}`);
      return { state: `${state}, blocked by ${names}`, message: fewOf(blocked.map(describeBlock), '; '), next };
    }

    // A kubelet that is out of reach confirms nothing, and a reboot is the usual cure.
    const isUnreachable = readiness(node) === 'Unknown';
    const isInGrace = ({ metadata }: Pod): boolean => Date.parse(metadata.deletionTimestamp ?? '') > Date.now();
    const awaited = isUnreachable ? leaving.filter(isInGrace) : leaving;
    if (awaited.length > 0) return { state, next: waitFor(`pod ${fewOf(awaited.map(nameOf))} to leave Node ${name}`) };
    const volumes = isUnreachable ? [] : await this.volumesToLeave(name, staying, read);
    if (volumes.length === 0) return { state: 'drained', next: reached };
    return { state: `${volumes.length} to detach`, next: waitFor(`volume ${fewOf(volumes)} to leave Node ${name}`) };
  }

  private eviction({ node, pods }: GoalOf<'nodeDrained'>, pod: Pod, { sentSteps }: Read): Progress['next'] {
    if (sentSteps.length >= pods + SPARE_EVICTIONS) {
      const why = mayComeBack(pod)
        ? 'tolerates the cordon (leaveTolerantPods leaves it)'
        : 'came in spite of the cordon';
      return refuse('Conflict', `Pods keep arriving on Node ${node.name}: ${nameOf(pod)} ${why}.`);
    }
    const summary = `Evict pod ${nameOf(pod)} from Node ${node.name}`;
    return step(`evict:${pod.metadata.uid}`, summary, noEffects, (write) => this.api.evict(pod, write));
  }

  /** Only the absence of its VolumeAttachment proves that a volume is detached. */
  private async volumesToLeave(nodeName: string, staying: Pod[], call: Call): Promise<string[]> {
    const attachments = await this.api.attachmentsOn(nodeName, call);
    const volumes = attachments.flatMap(({ spec }) => spec.source.persistentVolumeName ?? []);
    if (volumes.length === 0) return [];
    const kept = await Promise.all(
      staying.flatMap((pod) =>
        claimsOf(pod).map((claim) => this.api.volumeOfClaim(pod.metadata.namespace, claim, call)),
      ),
    );
    return volumes.filter((volume) => !kept.includes(volume));
  }
}
