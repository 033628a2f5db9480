import { oneLine } from '../../../contract/text';
import { type Facts, type ProviderFailure, sentStep, type Wait } from '../../../model/stored/observation';
import { withoutCredentials } from '../../../model/url-credentials';
import type { LiveNext, LiveObservation, Read } from '../../cloud';
import { gone, refuse, waitFor } from '../../next';
import type { IronicApi } from './api';
import { factsOf, poweredBy } from './facts';
import { maintenanceOf } from './maintenance';
import { isLeased, nameOf, type Node } from './node';
import { isInterruptible, isSettled } from './states';
import { Steps, type Transition } from './steps';

/** The step that leads on from each provision state. */
export type Route = Partial<Record<string, Transition>>;

/** What a goal makes of a node. */
export interface Decision {
  next: LiveNext;
  failure?: ProviderFailure;
  /** For goals whose writes do not move the provision state. */
  revision?: string;
  facts?: Partial<Facts>;
}

/** A node as it was just read, with the questions that every goal asks of it. */
export class Host {
  readonly state: string;
  readonly name: string;
  readonly revision: string;
  readonly facts: Facts;
  readonly steps: Steps;
  private family?: Promise<Node[]>;

  constructor(
    readonly api: IronicApi,
    readonly node: Node,
    readonly read: Read,
  ) {
    this.state = node.provision_state;
    this.name = nameOf(node);
    this.revision = node.provision_updated_at ?? '';
    this.facts = factsOf(node);
    this.steps = new Steps(api, node);
  }

  get message(): string | undefined {
    const message = this.node.last_error ?? this.node.maintenance_reason;
    return message && oneLine(withoutCredentials(message));
  }

  /** The running nodes that draw their power from it. A poll that can only go on waiting does not ask. */
  async children(): Promise<Node[]> {
    const { api, node, read } = this;
    if (read.purpose === 'poll' && (node.target_power_state || !isSettled(this.state))) return [];
    return (this.family ??= poweredBy(node, (parent) => api.childrenOf(parent, read)));
  }

  /** Whether the step was sent in this attempt, and the node has changed state since. */
  hasMovedSince(name: Transition): boolean {
    const sent = sentStep(this.read.sentSteps, name);
    return sent !== undefined && sent.stamp !== this.revision;
  }

  /** The node's failure, if it is in one of these states. A failed verification is back in `enroll`. */
  failureIn(states: string[]): ProviderFailure | undefined {
    if (!states.includes(this.state)) return undefined;
    const verificationFailed = (!!this.revision && !!this.node.last_error) || this.hasMovedSince('verify');
    if (this.state === 'enroll' && !verificationFailed) return undefined;
    const silence = this.node.redacted.includes('last_error') ? 'does not show this account' : 'no longer shows';
    const reason = this.message ?? `Ironic left the node in "${this.state}" and ${silence} why`;
    return { id: `${this.state}@${this.revision}`, reason };
  }

  /** The route's step for this state, or else a wait. */
  follow(route: Route, options: { abortable: boolean }): LiveNext {
    const name = Object.hasOwn(route, this.state) ? route[this.state] : undefined;
    return name ? this.steps.transition(name) : this.waitOut(options);
  }

  waitOut({ abortable }: { abortable: boolean }): Wait {
    const how = this.state.endsWith(' hold') ? ', which lasts until someone sends "unhold"' : '';
    const what = `host ${this.name} to leave the state "${oneLine(this.state, 60)}"${how}`;
    return waitFor(what, abortable && isInterruptible(this.state) ? { abortable } : {});
  }

  /**
   * Puts first whatever maintenance calls for. In maintenance Ironic refuses to deploy and ignores the ramdisk, so
   * cleaning would stall; and the maintenance of a failed clean outlasts a later success.
   */
  outOfMaintenance(next: LiveNext): LiveNext {
    if (next.kind === 'reached' || next.kind === 'refuse') return next;
    switch (maintenanceOf(this.node)) {
      case 'clean failure':
      case 'removal':
        return this.steps.clearMaintenance();
      case 'power failure':
        // Ironic lifts this one itself. The probe makes a dead BMC a failed attempt instead of an endless wait.
        // A lessee may not probe.
        if (!isLeased(this.node) && !sentStep(this.read.sentSteps, 'probe-bmc')) return this.steps.probeBmc();
        return waitFor(`Ironic to notice that the BMC of host ${this.name} answers again`, { abortable: true });
      case 'other fault':
        return refuse(
          'Protected',
          `Host ${this.name} is in maintenance after a ${this.node.fault}, which an operator must end.`,
        );
      default:
        return next;
    }
  }

  async observation({ next, failure, revision = this.revision, facts }: Decision): Promise<LiveObservation> {
    const location = await this.api.service.location();
    return {
      state: this.state,
      message: this.message,
      stamp: revision,
      failure: next.kind === 'reached' ? undefined : failure,
      facts: { ...this.facts, ...facts, location },
      next: next.kind === 'step' ? (this.lockWait() ?? next) : next,
    };
  }

  /**
   * Ironic refuses every write while a conductor holds the node, also just after a final state appears. Where the
   * reservation is redacted, that refusal is the only sign, and is retried as a busy call.
   */
  private lockWait(): Wait | undefined {
    if (this.node.target_power_state) return waitFor(`the power change of host ${this.name} to end`);
    return this.node.reservation ? waitFor(`Ironic to unlock host ${this.name}`) : undefined;
  }
}

export async function missing(api: IronicApi, read: Read, next: LiveNext): Promise<LiveObservation> {
  const location = await api.service.location();
  const mayBeHidden = (await api.service.account()).projectId !== undefined && !sentStep(read.sentSteps, 'delete');
  if (!mayBeHidden) return gone(next, { location });
  const warning = `The token is scoped to project ${location.project}, from which Ironic may hide a node that it neither owns nor leases.`;
  if (next.kind === 'refuse') return gone({ ...next, message: `${next.message} ${warning}` }, { location });
  return gone(next, { location, warning });
}
