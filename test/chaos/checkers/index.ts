import type { Evidence } from '../evidence';
import type { Finding } from './finding';
import { groupLimits } from './fleets';
import { hooksArePaired } from './hooks';
import { onlyThePlan, refusesFirst } from './plans';
import { powerAsFound } from './power';
import { dataIsKept, endingsAreTrue, failuresAreClear, successIsTrue } from './results';
import { everythingEnds, noFailingTasks, noSecrets } from './temporal';
import { actsOnce, nextTenant, nothingLeaked, nothingTwice } from './tenants';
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
  'group-limits': groupLimits,
  'hooks-are-paired': hooksArePaired,
  'failures-are-clear': failuresAreClear,
  'no-secrets': noSecrets,
  'everything-ends': everythingEnds,
  'no-failing-tasks': noFailingTasks,
};

export type CheckerName = keyof typeof checkers;
export type Verdict = Finding & { checker: CheckerName };

export function check(evidence: Evidence): Verdict[] {
  return Object.entries(checkers).flatMap(([name, checker]) =>
    [...checker(evidence)].map((finding) => ({ ...finding, checker: name as CheckerName })),
  );
}
