import { randomUUID } from 'node:crypto';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { scrub } from '../../config/redaction';
import { Refusal } from '../../contract/failures';
import { fleetLimits } from '../../contract/limits';
import { firstOf, oneLine } from '../../contract/text';
import { hookTitle } from '../../hooks';
import type { HookCall, HookPlan, Machine } from '../../hooks/definition';
import { hookFailure, planOnWorker, plansIfDue, powerRequestOf, withEffectsOf, worstOf } from '../../hooks/plans';
import type { HookReader } from '../../hooks/run';
import { refOf } from '../../model/commands';
import { addTo } from '../../model/lists';
import { oncePer } from '../../model/once';
import { noteOf, shortfallOf } from '../../model/owed-hooks';
import { isUnserved } from '../../model/pollers';
import type { FleetMember } from '../../model/stored/fleet';
import type { LeftOut } from '../../model/stored/ledger';
import type { Claim } from '../../model/stored/room';
import { type CommonInput, operationNamed } from '../../operations';
import type { Listed } from '../../providers/cloud';
import { bounded } from '../../providers/errors';
import type { Clouds } from '../../providers/registry';
import { inParallel } from '../in-parallel';
import { plannerFor } from '../observe';
import type { ListedPlan } from './plan-from-listing';
import { describeRun } from '../runs';
import { toObservation } from '../to-observation';

/** The members share these, so that a plan fits in a payload. */
const MAX_PODS_OR_GUESTS_NAMED = 5000;
const MAX_SENTENCE_LENGTH = 2000;
const MAX_RIVALS_NAMED = 3;

/** A member of a selection while it is planned. */
export interface Draft {
  member: FleetMember;
  input: CommonInput;
  listed: Listed;
  dryRun: ListedPlan;
  hooks?: HookPlan[];
  leftOut?: LeftOut;
  claims?: Claim[];
}

/** Gives each draft its hooks' plans, or the refusal that its own dry run would meet. */
export async function planHooks(clouds: Clouds, context: Context, drafts: Draft[]): Promise<void> {
  const due = drafts.filter(({ input, dryRun }) => input.hooks?.length && dryRun.outcome === 'planned');
  const shared = listingReader(clouds, context, due.length);
  const signal = context.cancellationSignal;
  await inParallel(due, async (draft) => {
    await yieldToOthers();
    // As in the run itself, whoever left the machine out has let go, even while it is open.
    const hasLetGo = async (id: string): Promise<boolean> => id === draft.leftOut?.by.workflowId || shared.hasLetGo(id);
    const reader = { ...shared, hasLetGo };
    const call = callFor(draft, reader.workflowId);
    const hooks = draft.input.hooks ?? [];
    const planners = hooks.map((spec, index) => async () => {
      try {
        const machine = { ...call.machine, memory: noteOf(draft.leftOut, hooks, index)?.memory };
        return asShown(await planOnWorker(reader, { ...call, machine }, { spec, id: randomUUID(), clouds, signal }));
      } catch (error) {
        throw error instanceof Refusal ? hookFailure(hookTitle(spec), error.message) : error;
      }
    });
    try {
      draft.hooks = await plansIfDue(!!draft.dryRun.writes, call.machine, !!draft.leftOut, planners);
      draft.dryRun.effects = withEffectsOf(draft.hooks, draft.dryRun.effects ?? []);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refuse(draft, error);
    }
  });
  for (const [draft, refusal] of doubleMatches(due)) refuse(draft, refusal);
}

function listingReader(clouds: Clouds, { info, client, cancellationSignal }: Context, members: number): HookReader {
  const snapshotOf = oncePer((name: string) => {
    const cloud = clouds.get(name);
    return { ...cloud, goals: { ...cloud.goals, ...cloud.snapshot?.() } };
  });
  const read = { purpose: 'act' as const, signal: cancellationSignal, sentSteps: [] };
  return {
    workflowId: info.workflowExecution?.workflowId ?? '',
    namespace: client.options.namespace,
    maxNamed: Math.floor(MAX_PODS_OR_GUESTS_NAMED / Math.min(members, fleetLimits.spelledOut)),
    observe: async (goal, cloud) => toObservation(await plannerFor(snapshotOf(cloud), cloud, goal)(goal, read)),
    planWork: (request) => clouds.planWork(request, cancellationSignal),
    hasLetGo: oncePer(async (id: string) => (await describeRun(client, id))?.status.name !== 'RUNNING'),
    isUnserved: oncePer((taskQueue: string) => isUnserved(client, taskQueue)),
  };
}

function callFor(
  { member: { workflow }, input, listed, leftOut, dryRun: { effects = [] } }: Draft,
  workflowId: string,
): HookCall {
  const definition = operationNamed(workflow);
  const { kind } = definition.target(input);
  const { id, name, aliases, tenancy } = listed;
  const { cloud, reason, requestedBy } = input;
  const machine: Machine = {
    ...{ id, name, aliases, tenancy, planned: worstOf(effects, kind), disrupted: false },
    powerRequest: definition.power?.(input),
    isRedeployed: !!definition.tenancy && !definition.isTeardown,
    needsRepair: !!leftOut || (listed.power ?? 'on') !== 'on',
    ref: kind === 'volume' ? undefined : refOf(cloud, kind, listed),
    staysOut: !!shortfallOf(leftOut, input.hooks),
  };
  return {
    machine: { ...machine, powerRequest: powerRequestOf(machine, !!leftOut) },
    event: { event: 'before', workflowId, workflow, cloud, target: { kind, id, name }, effects, reason, requestedBy },
  };
}

/** Of the machines that fit one Node or compute service, all but one would go down undrained. An ID beats a name. */
function doubleMatches(drafts: Draft[]): [Draft, Refusal][] {
  const byMatch = new Map<string, { draft: Draft; hook: string; title: string; isByName: boolean }[]>();
  for (const draft of drafts) {
    for (const [place, spec] of (draft.input.hooks ?? []).entries()) {
      const [match, hook] = [draft.hooks?.[place]?.match, hookTitle(spec)];
      if (match) addTo(byMatch, JSON.stringify([hook, match.title]), { draft, hook, ...match });
    }
  }
  return [...byMatch.values()].flatMap((all) => {
    const rivals = [...new Map(all.map((each) => [each.draft, each])).values()];
    if (rivals.length === 1) return [];
    const byName = rivals.filter(({ isByName }) => isByName);
    const doubtful = byName.length === rivals.length - 1 ? byName : rivals;
    const ids = rivals.map(({ draft }) => draft.listed.id);
    const named = firstOf(ids, MAX_RIVALS_NAMED).join(', ');
    return doubtful.map(({ draft, hook, title }): [Draft, Refusal] => [
      draft,
      hookFailure(hook, `Several members fit ${title}: ${named}.`),
    ]);
  });
}

export function refuse(draft: Draft, { type, message }: Refusal): void {
  draft.dryRun = { errorType: type, errorMessage: bounded(message), name: draft.dryRun.name };
  draft.hooks = undefined;
}

function asShown(plan: HookPlan): HookPlan {
  const shown = (sentence: string): string => oneLine(scrub(sentence), MAX_SENTENCE_LENGTH);
  return { ...plan, before: plan.before.map(shown), after: plan.after.map(shown) };
}
