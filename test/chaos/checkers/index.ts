import type { Evidence } from '../evidence';
import { Sites } from '../sites';
import { commandsRunOnce, silencesEnd } from './commands';
import type { Finding } from './finding';
import { fleetsKeepPace } from './fleets';
import { drainedFirst, nothingUnseen, outUntilHealthy } from './health';
import { hooksArePaired } from './hooks';
import { onlyThePlan, refusesFirst, wholeJob } from './plans';
import { powerAsFound } from './power';
import { dataIsKept, endingsAreTrue, failuresAreClear, successIsTrue } from './results';
import { withinLimits } from './room';
import { everythingEnds, noFailingTasks, noSecrets } from './temporal';
import { actsOnce, nextTenant, nothingLeaked, nothingTwice } from './tenants';
import { nothingWhileFrozen, withinWindow } from './times';
import { dryRunsOnlyRead, lookBeforeWrite, oneWriter } from './writers';

const checkers = {
  'one-writer': oneWriter,
  'look-before-write': lookBeforeWrite,
  'dry-runs-only-read': dryRunsOnlyRead,
  'power-as-found': powerAsFound,
  'nothing-twice': nothingTwice,
  'nothing-leaked': nothingLeaked,
  'next-tenant': nextTenant,
  'success-is-true': successIsTrue,
  'data-is-kept': dataIsKept,
  'only-the-plan': onlyThePlan,
  'refuses-first': refusesFirst,
  'acts-once': actsOnce,
  'endings-are-true': endingsAreTrue,
  'fleets-keep-pace': fleetsKeepPace,
  'whole-job': wholeJob,
  'out-until-healthy': outUntilHealthy,
  'within-limits': withinLimits,
  'nothing-unseen': nothingUnseen,
  'nothing-while-frozen': nothingWhileFrozen,
  'within-window': withinWindow,
  'drained-first': drainedFirst,
  'commands-run-once': commandsRunOnce,
  'silences-end': silencesEnd,
  'hooks-are-paired': hooksArePaired,
  'failures-are-clear': failuresAreClear,
  'no-secrets': noSecrets,
  'everything-ends': everythingEnds,
  'no-failing-tasks': noFailingTasks,
};

export type CheckerName = keyof typeof checkers;
export type Verdict = Finding & { checker: CheckerName };

export function check(evidence: Evidence): Verdict[] {
  const sites = new Sites(evidence);
  return Object.entries(checkers).flatMap(([name, checker]) =>
    [...checker(evidence, sites)].map((finding) => ({ ...finding, checker: name as CheckerName })),
  );
}
