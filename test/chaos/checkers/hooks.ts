import { describeCall, type Evidence, targetOf } from '../evidence';
import { type Run, wasCutOff } from '../histories';
import { groupBy } from '../tally';
import type { AnsweredDelivery } from '../webhook-faults';
import type { Checker } from './finding';

function* faultsOf(evidence: Evidence, run: Run, deliveries: AnsweredDelivery[]) {
  const { input, result, ending } = run;
  if (input.dryRun && deliveries.length > 0) yield 'called a hook in a dry run';
  const writes = evidence.writesOf(run);
  let outerAfter: AnsweredDelivery | undefined;
  for (const { name } of input.hooks!) {
    const half = (event: string) => deliveries.filter((each) => each.to === name && each.event === event);
    const [befores, afters] = [half('before'), half('after')];
    const [after] = afters;
    const goAheadAt = befores.find(({ status }) => status === 200)?.at ?? Infinity;
    const outside = writes.find(({ at }) => at < goAheadAt || at > (after?.at ?? Infinity));
    if (outside) yield `sent ${describeCall(outside)} outside the hook ${name}`;
    const isAnswered = afters.some(({ status }) => status < 500);
    if (befores.length > 0 && !isAnswered && !wasCutOff(run) && ending !== 'running')
      yield `never sent ${name} its after`;
    if (after && outerAfter && outerAfter.at < after.at) yield 'did not undo its hooks in reverse';
    if (after && ending === 'completed' && result.effects?.length && after.outcome !== result.outcome)
      yield `told ${name} ${after.outcome ?? after.errorType}, and returned ${result.outcome}`;
    if ([befores, afters].some((half) => new Set(half.map(({ webhookId }) => webhookId)).size > 1))
      yield `repeated a call to ${name} under another webhook-id`;
    outerAfter = after;
  }
}

/** Every write lies between the halves of every hook, and every before has its after, in reverse order. */
export const hooksArePaired: Checker = function* (evidence) {
  const deliveries = groupBy(evidence.deliveries, ({ workflowId }) => workflowId);
  for (const [workflowId, [run, repeat]] of evidence.workflows) {
    // The receiver cannot tell the runs of one workflow apart.
    if (!run?.input.hooks || repeat) continue;
    for (const fault of faultsOf(evidence, run, deliveries.get(workflowId) ?? []))
      yield { resource: targetOf(run.input), message: `${workflowId} ${fault}` };
  }
};
