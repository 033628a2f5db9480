import { setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { approveSignal, pauseSignal, rejectSignal, resumeSignal } from '../../contract/messages';
import type { Stage, Steering } from './state';

/** Takes the operator's signals, in the order in which they were sent. */
export class Controls {
  /** Absent while the input is being checked. */
  stage?: Stage;
  onSignal?: () => void;

  constructor(
    readonly steering: Steering = { paused: false },
    stage?: Stage,
  ) {
    this.stage = stage;
    const controls = [
      { signal: approveSignal, description: 'Run the plan that is shown', act: () => this.approve() },
      {
        signal: rejectSignal,
        description: 'End without running the plan',
        act: () => (steering.decision ??= 'rejected'),
      },
      { signal: pauseSignal, description: 'Start no more operations for now', act: () => (steering.paused = true) },
      { signal: resumeSignal, description: 'Go on starting operations', act: () => (steering.paused = false) },
    ];
    const take = (name: string): void => {
      controls.find(({ signal }) => signal.name === name)?.act();
      this.onSignal?.();
    };
    // Signals from before this run's first task would reach the named handlers one name after the other.
    setDefaultSignalHandler(take);
    for (const { signal, description } of controls)
      setHandler(signal as typeof pauseSignal, () => take(signal.name), { description });
  }

  /** Nobody can approve a plan that has not been shown. */
  private approve(): void {
    if (this.stage === 'awaiting-approval') this.steering.decision ??= 'approved';
    else this.steering.approvedEarly = true;
  }
}
