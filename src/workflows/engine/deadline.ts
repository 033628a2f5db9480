import { condition } from '@temporalio/workflow';
import { formatDuration } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import type { Status } from '../../contract/messages';
import { withoutFullStop } from '../../model/ui-text';
import type { Context } from './context';
import { INTERRUPTED, pause, until } from './scopes';

/** A limit on working time. The clock can be stopped, as it is for hooks and for a hold. */
export class Deadline {
  private stopped = false;

  constructor(
    private readonly context: Context,
    private readonly timeout: number,
    private endsAt = context.clock.time + timeout,
  ) {}

  /** Throws `TimedOut`, saying what was going on when the time ran out, once `work` has wound up. */
  async limit<T>(work: () => Promise<T>): Promise<T> {
    const { clock, progress } = this.context;
    let { status } = progress;
    const runOut = async (): Promise<void> => {
      const summary = `Deadline: give up after ${formatDuration(this.timeout)}`;
      const tick = (): Promise<void> => pause(Math.max(this.endsAt - clock.time, 1), summary);
      while ((await until(() => condition(() => this.stopped), tick)) === INTERRUPTED) {
        await condition(() => !this.stopped);
      }
      ({ status } = progress);
    };
    const result = this.endsAt > clock.time ? await until(runOut, work) : INTERRUPTED;
    if (result === INTERRUPTED) throw timedOut(status, this.timeout);
    return result;
  }

  async excluding<T>(work: () => Promise<T>): Promise<T> {
    const { clock } = this.context;
    this.stopped = true;
    if (clock.isRecorded) await clock.read();
    const began = clock.time;
    try {
      return await work();
    } finally {
      if (clock.isRecorded) await clock.read();
      this.endsAt += clock.time - began;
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
