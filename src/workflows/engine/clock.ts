// The only module that reads the workflow's own clock. When a query meets a run that is not cached, SDK 1.28 handles
// the next event with the time of the task before, while a replay sees the true time. A branch on it would stall the run.
import { workflowInfo } from '@temporalio/workflow';
import { locally } from './activities';

/** The time as a run's history knows it, in epoch milliseconds. */
export class Clock {
  private recorded?: number;
  private reached = 0;

  /** False in older runs, whose histories have no `read` and went by the workflow's clock. */
  get isRecorded(): boolean {
    return this.recorded !== undefined;
  }

  /** Safe to branch on. It stands still until an activity, a signal or a timer moves it. */
  get time(): number {
    return Math.max(this.recorded ?? Date.now(), this.reached);
  }

  /** Closer to the present than `time`, but a replay may see another value. Never branch on it. */
  get estimate(): number {
    return Math.max(roughTime(), this.time);
  }

  /** Takes the time from an activity's result or a signal. */
  record(time: number | undefined): void {
    this.recorded = time ?? this.recorded;
  }

  /** A timer for this time has fired. */
  reach(time: number): void {
    this.reached = Math.max(this.reached, time);
  }

  async read(): Promise<void> {
    this.record(await locally('Read the time', (activities) => activities.readClock()));
  }
}

/** For display and metrics. It can be as old as the task before. Never branch on it. */
export function roughTime(): number {
  return Date.now();
}

/** Only for the length of a timer, which no replay compares. So it can go by the worker's clock, and never oversleeps. */
export function timerMsUntil(time: number): number {
  return Math.max(time - Math.max(Date.now(), workflowInfo().unsafe.now()), 1);
}
