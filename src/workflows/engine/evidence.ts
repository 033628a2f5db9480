import { isCancellation } from '@temporalio/workflow';
import type { Effect, ResourceKind } from '../../contract/effects';
import { bareId } from '../../contract/ids';
import type { Location } from '../../contract/results';
import { keyOf } from '../../model/effects';
import type { PowerCycle } from '../../model/stored/lock';
import type { Facts } from '../../model/stored/observation';
import type { Failure } from './failures';
import type { Progress } from './progress';
import { Requests, type RequestState } from './requests';

/** What a run has sent and seen. Decisions read this, and the `Report` puts it into words. */
export class Evidence {
  location: Location = {};
  /** The operation's target. `facts` are the latest, and the ID and name outlast its deletion. */
  target?: { kind: ResourceKind; id?: string; name?: string; facts?: Facts };
  /** The server was down in a power window while this run had its turn. */
  powerWindow = false;
  /** The server as its lock read it when the power window closed. */
  afterRestart?: PowerCycle['after'];
  /** The run has stopped waiting for a restart that is stuck. */
  restartIsStuck = false;
  /** A hook's after half did not pass. */
  hookNotUndone = false;
  /** Why the machine is unhealthy, if the run has left it so. */
  unhealthy?: string;
  /** The run owed its target a start, which did not happen. */
  leftOff = false;
  /** A wipe is only the first half of the run's work. */
  rebuilds = false;
  /** The run's work is commands, and perhaps a reboot. */
  maintains = false;
  /** How far that has got. It is `in-doubt` unless each command has succeeded, and until a reboot is proved. */
  maintenance?: 'under-way' | 'in-doubt' | 'done';
  /** A command or the reboot was begun, and the work did not get to its end. */
  isHalfDone = false;
  readonly requests = new Requests();
  readonly sent = new Map<string, { effect: Effect; state: RequestState }>();

  constructor(private readonly progress: Progress) {}

  get effects(): Effect[] {
    return [...this.sent.values()].map(({ effect }) => effect);
  }

  note(effects: Effect[], state: RequestState): void {
    for (const effect of effects) this.sent.set(keyOf(effect), { effect, state });
    if (effects.length > 0) this.progress.set({ effects: this.effects });
  }

  /** Notes an effect as sent, and returns the function that takes this back. */
  expect(effect: Effect): () => void {
    const isNew = !this.sent.has(keyOf(effect));
    this.note([effect], 'sent');
    return () => {
      if (!isNew) return this.note([effect], 'done');
      this.sent.delete(keyOf(effect));
      this.progress.set({ effects: this.effects });
    };
  }

  /** Only the lock knows what came of a stop that the run did not wait for, and of the restart. */
  sawWindowClose({ stopped, after, sharedWith = [] }: PowerCycle): void {
    const { target, progress } = this;
    this.powerWindow ||= stopped;
    this.afterRestart = after;
    for (const [key, { effect, state }] of this.sent) {
      if (effect.action !== 'stop' || state !== 'unanswered') continue;
      if (stopped) this.sent.set(key, { effect, state: 'done' });
      else if (after) this.sent.delete(key);
    }
    if (stopped && sharedWith.length > 0) progress.set({ sharedWith });
    if (!after) return;
    if (target?.kind === 'server' && target.facts) target.facts = { ...target.facts, power: after.power };
    const effects = this.effects;
    progress.set({ effects, providerState: after.state, providerMessage: undefined, lastCallError: undefined });
  }

  /** How far an action on the target itself has got. */
  stateOf(...actions: Effect['action'][]): RequestState | undefined {
    const isOnTarget = ({ kind, action }: Effect): boolean => kind === this.target?.kind && actions.includes(action);
    return [...this.sent.values()].find(({ effect }) => isOnTarget(effect))?.state;
  }

  /** An effect has been set going, so the work is finished whatever holds other runs back. One that left no trace does not count. */
  get isUnderWay(): boolean {
    const isUnharmed = this.target?.facts?.power === 'on';
    const hasCounted = [...this.sent.values()].some(
      ({ effect, state }) => state !== 'failed' || effect.action === 'wipe' || !isUnharmed,
    );
    return hasCounted || this.requests.hasDetached;
  }

  /** The bare IDs of the machines that it has disrupted. A failed stop may have harmed the target, so that counts. */
  get machinesOut(): string[] {
    const ids = [...this.sent.values()].flatMap(({ effect: { kind, id }, state }) =>
      kind !== 'volume' && (state !== 'failed' || bareId(id) === bareId(this.target?.id ?? '')) ? bareId(id) : [],
    );
    return [...new Set(ids)];
  }

  /** The target runs, and no stop of this run's is on its way. */
  get isUp(): boolean {
    return this.target?.facts?.power === 'on' && (this.stateOf('stop') !== 'sent' || this.requests.start === 'done');
  }

  /** The work has given up, unable to tell whether its stop happened. */
  mayBeBooting(failure: Failure): boolean {
    return !!failure && !isCancellation(failure.error) && this.stateOf('stop') === 'unanswered';
  }

  /** The run took its target down and it is neither running nor gone, or a hook was not undone. */
  get outOfService(): boolean {
    const wentDown = this.stateOf('stop') !== undefined && !this.isUp && this.stateOf('delete', 'wipe') !== 'done';
    const isUnbuilt = this.rebuilds && this.stateOf('wipe') !== undefined;
    return wentDown || isUnbuilt || this.leftOff || this.hookNotUndone || this.unhealthy !== undefined;
  }
}
