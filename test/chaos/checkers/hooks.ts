import { describeCall, type Evidence, targetOf } from '../evidence';
import { type Run, wasCutOff } from '../histories';
import { groupBy } from '../tally';
import type { AnsweredDelivery } from '../webhook-faults';
import type { Checker } from './finding';

/** A run that is held back undoes its hooks and begins them again. Each such turn ends with the outermost after half. */
function turnsOf(deliveries: AnsweredDelivery[]) {
  const turns: AnsweredDelivery[][] = [];
  const turnOf = new Map<string, AnsweredDelivery[]>();
  for (const delivery of deliveries) {
    const { event, webhookId } = delivery;
    const isOver = turns.at(-1)?.some((each) => each.event === 'after') ?? true;
    if (!turnOf.has(webhookId) && event === 'before' && isOver) turns.push([]);
    turnOf.set(webhookId, turnOf.get(webhookId) ?? turns.at(-1) ?? []);
    turnOf.get(webhookId)!.push(delivery);
  }
  return turns;
}

function* faultsOf(evidence: Evidence, run: Run, deliveries: AnsweredDelivery[]) {
  const { input, result, ending } = run;
  if (input.dryRun && deliveries.length > 0) yield 'called a hook in a dry run';
  const names = input.hooks!.flatMap(({ type, name }) => (type === 'webhook' ? name : []));
  const turns = turnsOf(deliveries);
  const covered = new Map(names.map((name) => [name, [] as { from: number; to: number }[]]));
  for (const turn of turns) {
    let outerAfter: AnsweredDelivery | undefined;
    for (const name of names) {
      const half = (event: string) => turn.filter((each) => each.to === name && each.event === event);
      const [befores, afters] = [half('before'), half('after')];
      const [after] = afters;
      const from = befores.find(({ status }) => status === 200)?.at ?? Infinity;
      covered.get(name)!.push({ from, to: after?.at ?? Infinity });
      const isAnswered = afters.some(({ status }) => status < 500);
      if (befores.length > 0 && !isAnswered && !wasCutOff(run) && ending !== 'running')
        yield `never sent ${name} its after`;
      if (after && outerAfter && outerAfter.at < after.at) yield 'did not undo its hooks in reverse';
      const tellsResult = after && turn === turns.at(-1) && ending === 'completed' && result.effects?.length;
      if (tellsResult && after.outcome !== result.outcome)
        yield `told ${name} ${after.outcome ?? after.errorType}, and returned ${result.outcome}`;
      if ([befores, afters].some((half) => new Set(half.map(({ webhookId }) => webhookId)).size > 1))
        yield `repeated a call to ${name} under another webhook-id`;
      outerAfter = after;
    }
  }
  for (const [name, spans] of covered) {
    const outside = evidence.writesOf(run).find(({ at }) => !spans.some(({ from, to }) => from <= at && at <= to));
    if (outside) yield `sent ${describeCall(outside)} outside the hook ${name}`;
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
