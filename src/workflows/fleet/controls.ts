import { setHandler } from '@temporalio/workflow';
import { approveSignal, pauseSignal, rejectSignal, resumeSignal } from '../../contract/messages';
import type { Stage, Steering } from './state';

/** Takes the operator's signals. It listens from the first moment, so that their order is kept. */
export class Controls {
  /** Absent while the input is being checked. */
  stage?: Stage;
  onSignal?: () => void;

  constructor(
    readonly steering: Steering = { paused: false },
    stage?: Stage,
  ) {
    this.stage = stage;
    const on = (signal: typeof approveSignal, description: string, act: () => unknown): void =>
      setHandler(signal, () => void (act(), this.onSignal?.()), { description });
    on(approveSignal, 'Run the plan that is shown', () => this.approve());
    on(rejectSignal, 'End without running the plan', () => (steering.decision ??= 'rejected'));
    on(pauseSignal, 'Start no more operations for now', () => (steering.paused = true));
    on(resumeSignal, 'Go on starting operations', () => (steering.paused = false));
  }

  /** Nobody can approve a plan that has not been shown. */
  private approve(): void {
    if (this.stage === 'awaiting-approval') this.steering.decision ??= 'approved';
    else this.steering.approvedEarly = true;
  }
}
