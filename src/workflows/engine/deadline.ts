import { condition } from '@temporalio/workflow';
import { formatDuration } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import type { Status } from '../../contract/messages';
import { withoutFullStop } from '../../model/ui-text';
import type { Progress } from './progress';
import { INTERRUPTED, pause, until } from './scopes';

/** A limit on working time. The clock can be stopped, as it is for hooks and for a hold. */
export class Deadline {
  private stopped = false;

  constructor(
    private readonly progress: Progress,
    private readonly timeout: number,
    private endsAt = Date.now() + timeout,
  ) {}

  /** Throws `TimedOut`, saying what was going on when the time ran out, once `work` has wound up. */
  async limit<T>(work: () => Promise<T>): Promise<T> {
    let { status } = this.progress;
    const runOut = async (): Promise<void> => {
      const summary = `Deadline: give up after ${formatDuration(this.timeout)}`;
      const tick = (): Promise<void> => pause(Math.max(this.endsAt - Date.now(), 1), summary);
      while ((await until(() => condition(() => this.stopped), tick)) === INTERRUPTED) {
        await condition(() => !this.stopped);
      }
      ({ status } = this.progress);
    };
    const result = this.endsAt > Date.now() ? await until(runOut, work) : INTERRUPTED;
    if (result === INTERRUPTED) throw timedOut(status, this.timeout);
    return result;
  }

  async excluding<T>(work: () => Promise<T>): Promise<T> {
    const began = Date.now();
    this.stopped = true;
    try {
      return await work();
    } finally {
      this.endsAt += Date.now() - began;
      this.stopped = false;
    }
  }
}

function timedOut(status: Status, timeout: number): Refusal {
  const { activity, waitingFor, providerState, providerMessage, errorMessage, lastCallError } = status;
  const doing = activity ? activity.charAt(0).toLowerCase() + activity.slice(1) : 'waiting for a worker';
  const clauses = [
    `timed out after ${formatDuration(timeout)} while ${doing}${waitingFor ? ` behind ${waitingFor}` : ''}`,
    providerState && `last seen: ${providerState}${providerMessage ? ` (${withoutFullStop(providerMessage)})` : ''}`,
    errorMessage && errorMessage !== providerMessage && `last failure: ${withoutFullStop(errorMessage)}`,
    lastCallError && `last call error: ${lastCallError}`,
  ];
  return new Refusal('TimedOut', clauses.filter(Boolean).join('; '));
}
