import { ApplicationFailure, isCancellation } from '@temporalio/workflow';
import type { Effect } from '../../contract/effects';
import type { FailureDetails } from '../../contract/failures';
import { oneLine } from '../../contract/text';
import { describeResource, isErasure } from '../../model/effects';
import { withoutFullStop } from '../../model/ui-text';
import type { Evidence } from './evidence';
import { refusalFrom } from './failures';
import type { Progress } from './progress';
import { type RequestState, stateWords } from './requests';

export type Subject = Pick<FailureDetails, 'serverId' | 'fromServerId' | 'volumeId' | 'hostId' | 'reservationId'>;

const IDLE = {
  activity: undefined,
  nextRetryAt: undefined,
  attemptsLeft: undefined,
  waitingFor: undefined,
  lockHolder: undefined,
  holdUntil: undefined,
};

/** Puts a run's ending into words for people. Nothing is decided from it. */
export class Report {
  subject: Subject = {};
  requestId?: string;
  /** The target's stop is part of a reboot. */
  rebooting = false;
  /** The target's hold has begun. */
  held = false;
  /** What an operator would have to clean up if the run ended now, by topic. */
  readonly leftBehind = new Map<string, string>();

  constructor(
    private readonly progress: Progress,
    private readonly evidence: Evidence,
  ) {}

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
    const outOfService = this.evidence.outOfService || undefined;
    const { unhealthy, isHalfDone } = this.evidence;
    const left = { leftBehind, outOfService, unhealthy, halfDone: isHalfDone || undefined };
    if (isCancellation(error) && cancelled) {
      const summary = (
        this.spared ? [this.spared, ...this.erasures(), ...leftBehind] : ['Cancelled', ...aftermath]
      ).join('; ');
      const deletionSent = ['sent', 'done'].includes(this.evidence.stateOf('delete') ?? '') || undefined;
      progress.end('cancelled', { ...IDLE, phase: 'cancelled', summary, ...left, deletionSent });
      return error;
    }

    const { type, message: cause, requestId = this.requestId } = refusalFrom(error);
    const said = [withoutFullStop(oneLine(cause, 1500)), ...aftermath].join('; ');
    const message = progress.title ? `Could not ${progress.title}: ${said}.` : `${said}.`;
    const { providerState, providerMessage, errorCount, lastCallError, effects } = progress.status;
    const details: FailureDetails = {
      cloud: progress.caller?.cloud || undefined,
      ...this.subject,
      name: this.evidence.target?.name,
      providerState,
      providerMessage,
      requestId,
      errorCount,
      lastCallError,
      effects,
      ...left,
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

  /** What a cancellation has made of a held server, if that is certain. */
  private get spared(): string | undefined {
    const { exists, power } = this.evidence.target?.facts ?? {};
    const stop = this.evidence.stateOf('stop');
    if (!this.held || !exists || this.evidence.stateOf('delete')) return undefined;
    if (this.evidence.isUp && (stop === 'done' || this.evidence.requests.start === 'done'))
      return 'Spared, and running again';
    return power === 'off' && (stop === undefined || stop === 'done') ? 'Spared, and still off' : undefined;
  }

  private downtime(): string | undefined {
    if (!this.evidence.powerWindow || this.evidence.stateOf('delete')) return undefined;
    const { sharedWith = [], providerState } = this.progress.status;
    const shared = sharedWith.length > 0 ? `, in one power cycle with ${sharedWith.join(', ')}` : '';
    const restarted =
      (this.evidence.afterRestart ?? this.evidence.target?.facts)?.power === 'on' ? ' and has been started again' : '';
    const state = this.evidence.afterRestart?.state ?? providerState;
    return `the server was stopped for this${restarted}${shared}${state ? ` (last read: ${state})` : ''}`;
  }

  private power(): string | undefined {
    const { exists, power } = this.evidence.target?.facts ?? {};
    const wasChanged = this.evidence.stateOf('stop') ?? this.evidence.requests.start;
    const isTold =
      this.evidence.powerWindow || this.evidence.leftOff || (this.evidence.stateOf('delete') ?? 'failed') !== 'failed';
    return exists && power && wasChanged && !isTold ? `its power was last read as ${power}` : undefined;
  }

  /** Sparing a server does not bring these back. */
  private erasures(): string[] {
    const erased = [...this.evidence.sent.values()].filter(({ effect }) => isErasure(effect));
    return erased.map(({ effect, state }) => tell(effect, state, false));
  }

  private aftermath(cancelled: boolean): string[] {
    const all = [...this.evidence.sent.values()];
    // Whatever else happens to a machine says more than its stop.
    const isImplied = ({ action, id }: Effect): boolean =>
      action === 'stop' &&
      (this.evidence.powerWindow ||
        all.some(({ effect }) => effect.id === id && !['stop', 'run'].includes(effect.action)));
    const lines = all
      .filter(({ effect }) => !isImplied(effect))
      .map(({ effect, state }) => tell(effect, state, this.rebooting));
    const inMaintenance = this.evidence.target?.facts?.inMaintenance && all.length > 0 && 'it is in maintenance';
    const shown = lines.length > 6 ? [...lines.slice(0, 5), `see effects for ${lines.length - 5} more`] : lines;
    // A move that has put its volume back says so itself.
    const requests = this.leftBehind.has('volume') ? [] : this.evidence.requests.tell(cancelled);
    return [this.downtime(), ...shown, ...requests, inMaintenance, this.power()].filter(
      (line) => typeof line === 'string',
    );
  }
}

const actionNouns = { stop: 'stop', delete: 'deletion', wipe: 'teardown', detach: 'detach' };
const runWords = { sent: 'is still running', unanswered: 'may have run', failed: 'has failed', done: 'has succeeded' };

function tell(effect: Effect, state: RequestState, rebooting: boolean): string {
  const resource = describeResource(effect);
  if (effect.action === 'run') return `command "${effect.command}" ${runWords[state]}`;
  if (isErasure(effect)) return `the erasure of ${resource} ${stateWords[state]}`;
  if (effect.action === 'wipe' && state === 'failed') return `the disks of ${resource} are not wiped`;
  const noun = effect.action === 'stop' && rebooting ? 'reboot' : actionNouns[effect.action];
  return `the ${noun} of ${resource} ${stateWords[state]}`;
}
