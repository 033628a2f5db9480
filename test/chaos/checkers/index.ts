import type { Evidence } from '../evidence';
import type { Finding } from './finding';
import { powerAsFound } from './power';
import { dataIsKept, failuresAreClear, successIsTrue } from './results';
import { everythingEnds, noFailingTasks, noSecrets } from './temporal';
import { nextTenant, nothingLeaked, nothingTwice } from './tenants';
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
