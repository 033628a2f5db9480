import type { Logger } from '@temporalio/common';
import { Runtime } from '@temporalio/worker';
import { SECOND } from '../contract/duration';
import type { Clouds } from '../providers/registry';

const CHECK_GAP_MS = 5 * SECOND;
const CHECKS_PER_REMINDER = 12;

/** An idle worker, too, says that an edit is not in force, and goes on saying so until it is fixed. */
export function watchSettings(clouds: Clouds, logger: Logger): void {
  const gauge = Runtime.instance().metricMeter.createGauge(
    'rackhand_settings_unapplied',
    'int',
    undefined,
    'Changes to rackhand.yaml or to credentials that are not in force',
  );
  let checksWithProblems = 0;
  setInterval(() => {
    const problems = clouds.unappliedChanges();
    gauge.set(problems.length);
    checksWithProblems = problems.length > 0 ? checksWithProblems + 1 : 0;
    if (checksWithProblems % CHECKS_PER_REMINDER === 0) for (const problem of problems) logger.error(problem);
  }, CHECK_GAP_MS).unref();
}
