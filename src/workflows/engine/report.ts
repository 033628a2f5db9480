import { ApplicationFailure, isCancellation, workflowInfo } from '@temporalio/workflow';
import type { Effect, ResourceKind } from '../../contract/effects';
import type { FailureDetails } from '../../contract/failures';
import type { Location } from '../../contract/results';
import { oneLine } from '../../contract/text';
import { describeResource, isErasure, keyOf } from '../../model/effects';
import type { PowerCycle } from '../../model/stored/lock';
import type { Facts } from '../../model/stored/observation';
import { withoutFullStop } from '../../model/ui-text';
import { refusalFrom } from './failures';
import type { Progress } from './progress';
import { Requests, type RequestState, stateWords } from './requests';

export type Subject = Pick<FailureDetails, 'serverId' | 'fromServerId' | 'volumeId' | 'hostId' | 'reservationId'>;

const IDLE = {
  activity: undefined,
  nextRetryAt: undefined,
  attemptsLeft: undefined,
  waitingFor: undefined,
  lockHolder: undefined,
  holdUntil: undefined,
};

/** What a run has set going and left behind. Success, failure, timeout and cancellation are all told from this. */
export class Report {
  subject: Subject = {};
  location: Location = {};
  requestId?: string;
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
  /** The target's stop is part of a reboot. */
  rebooting = false;
  /** The target's hold has begun. */
  held = false;
  readonly requests = new Requests();
  /** What an operator would have to clean up if the run ended now, by topic. */
  readonly leftBehind = new Map<string, string>();
  private readonly sent = new Map<string, { effect: Effect; state: RequestState }>();

  constructor(private readonly progress: Progress) {}

  get effects(): Effect[] {
    return [...this.sent.values()].map(({ effect }) => effect);
  }

  note(effects: Effect[], state: RequestState): void {
    for (const effect of effects) this.sent.set(keyOf(effect), { effect, state });
    if (effects.length > 0) this.progress.set({ effects: this.effects });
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

  succeed(result: { outcome: string; warning?: string; steps?: string[] }): void {
    const { outcome, warning, steps } = result;
    const summary = [outcome, warning, steps?.join(' '), this.downtime()].filter(Boolean).join(': ');
    const forgiven = outcome === 'abandoned' ? {} : { errorCount: 0, errorType: undefined, errorMessage: undefined };
    this.progress.end(outcome, { ...IDLE, phase: 'done', summary, lastCallError: undefined, ...forgiven });
  }

  /** Returns the error for the workflow to throw. */
  fail(error: unknown, cancelled: boolean): unknown {
    const { progress } = this;
    const leftBehind = [...this.leftBehind.values()];
    const aftermath = [...this.aftermath(cancelled), ...leftBehind];
    const outOfService = this.hookNotUndone || this.leftDown || undefined;
    if (isCancellation(error) && cancelled) {
      const summary = (this.spared ? [this.spared, ...leftBehind] : ['Cancelled', ...aftermath]).join('; ');
      const deletionSent = ['sent', 'done'].includes(this.stateOf('delete') ?? '') || undefined;
      progress.end('cancelled', { ...IDLE, phase: 'cancelled', summary, leftBehind, outOfService, deletionSent });
      return error;
    }

    const { type, message: cause, requestId = this.requestId } = refusalFrom(error);
    const said = [withoutFullStop(oneLine(cause, 1500)), ...aftermath].join('; ');
    const message = progress.title ? `Could not ${progress.title}: ${said}.` : `${said}.`;
    const { providerState, providerMessage, errorCount, lastCallError, effects } = progress.status;
    const details: FailureDetails = {
      cloud: progress.caller?.cloud || undefined,
      ...this.subject,
      name: this.target?.name,
      providerState,
      providerMessage,
      requestId,
      errorCount,
      lastCallError,
      effects,
      leftBehind,
      outOfService,
    };
    progress.end('failed', {
      ...IDLE,
      phase: 'failed',
      errorType: type,
      errorMessage: message,
      leftBehind,
      outOfService,
    });
    return ApplicationFailure.nonRetryable(message, type, details);
  }

  /** It runs, and no stop of this run's is on its way. */
  private get isUp(): boolean {
    return this.target?.facts?.power === 'on' && (this.stateOf('stop') !== 'sent' || this.requests.start === 'done');
  }

  /** What a cancellation has made of a held server, if that is certain. */
  private get spared(): string | undefined {
    const { exists, power } = this.target?.facts ?? {};
    const stop = this.stateOf('stop');
    if (!this.held || !exists || this.stateOf('delete')) return undefined;
    if (this.isUp && (stop === 'done' || this.requests.start === 'done')) return 'Spared, and running again';
    return power === 'off' && (stop === undefined || stop === 'done') ? 'Spared, and still off' : undefined;
  }

  /** The run took its target down, and it is neither running nor gone. */
  private get leftDown(): boolean {
    const wentDown = this.stateOf('stop') !== undefined && !this.isUp && this.stateOf('delete', 'wipe') !== 'done';
    const isUnbuilt = workflowInfo().workflowType === 'provisionHost' && this.stateOf('wipe') !== undefined;
    return wentDown || isUnbuilt || this.leftBehind.has('power');
  }

  private downtime(): string | undefined {
    if (!this.powerWindow || this.stateOf('delete')) return undefined;
    const { sharedWith = [], providerState } = this.progress.status;
    const shared = sharedWith.length > 0 ? `, in one power cycle with ${sharedWith.join(', ')}` : '';
    const restarted = (this.afterRestart ?? this.target?.facts)?.power === 'on' ? ' and has been started again' : '';
    const state = this.afterRestart?.state ?? providerState;
    return `the server was stopped for this${restarted}${shared}${state ? ` (last read: ${state})` : ''}`;
  }

  private power(): string | undefined {
    const { exists, power } = this.target?.facts ?? {};
    const wasChanged = this.stateOf('stop') ?? this.requests.start;
    const isTold =
      this.powerWindow || this.leftBehind.has('power') || (this.stateOf('delete') ?? 'failed') !== 'failed';
    return exists && power && wasChanged && !isTold ? `its power was last read as ${power}` : undefined;
  }

  private aftermath(cancelled: boolean): string[] {
    const all = [...this.sent.values()];
    // Whatever else happens to a machine says more than its stop.
    const isImplied = ({ action, id }: Effect): boolean =>
      action === 'stop' && (this.powerWindow || all.some(({ effect }) => effect.id === id && effect.action !== 'stop'));
    const lines = all
      .filter(({ effect }) => !isImplied(effect))
      .map(({ effect, state }) => tell(effect, state, this.rebooting));
    const inMaintenance = this.target?.facts?.inMaintenance && all.length > 0 && 'it is in maintenance';
    const shown = lines.length > 6 ? [...lines.slice(0, 5), `see effects for ${lines.length - 5} more`] : lines;
    // A move that has put its volume back says so itself.
    const requests = this.leftBehind.has('volume') ? [] : this.requests.tell(cancelled);
    return [this.downtime(), ...shown, ...requests, inMaintenance, this.power()].filter(
      (line) => typeof line === 'string',
    );
  }
}

const actionNouns = { stop: 'stop', delete: 'deletion', wipe: 'teardown', detach: 'detach' };

function tell(effect: Effect, state: RequestState, rebooting: boolean): string {
  const resource = describeResource(effect);
  if (isErasure(effect)) return `the erasure of ${resource} ${stateWords[state]}`;
  if (effect.action === 'wipe' && state === 'failed') return `the disks of ${resource} are not wiped`;
  const noun = effect.action === 'stop' && rebooting ? 'reboot' : actionNouns[effect.action];
  return `the ${noun} of ${resource} ${stateWords[state]}`;
}
