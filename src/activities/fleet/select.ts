import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { Refusal } from '../../contract/failures';
import { inputFor } from '../../contract/fleet-input';
import { bareId } from '../../contract/ids';
import { firstOf } from '../../contract/text';
import { isIdle } from '../../model/census';
import { refOf, workRequestOf } from '../../model/commands';
import { mayBeRunning } from '../../model/effects';
import type { Found } from '../../model/plans';
import { respelled } from '../../model/stored/accepted-input';
import type { MachineRef } from '../../model/stored/commands';
import type { FleetActivities, RawInput, SelectRequest, Whereabouts } from '../../model/stored/fleet';
import { ledgerIdFor } from '../../model/stored/ledger';
import type { Facts, Identity } from '../../model/stored/observation';
import { pack } from '../../model/stored/packed';
import { type OperationName, operationNamed } from '../../operations';
import { destinationOf, endsTenancy, newMember, packPlanned, requireGroups } from '../../operations/fleet/members';
import { addToPlan, finishPlan, newPlan, noteFound } from '../../operations/fleet/plan';
import { parseInput } from '../../operations/schemas';
import type { Listed } from '../../providers/cloud';
import type { Clouds } from '../../providers/registry';
import { Site } from '../census/site';
import { chosen, matching } from './choose';
import { callingProvider } from '../failed-calls';
import { groupOf } from '../groups';
import type { Heartbeat } from '../heartbeat';
import { inParallel } from '../in-parallel';
import { list } from '../list';
import { keepMemberKeys } from './member-keys';
import { readFacts } from '../observe';
import { planFromListing } from './plan-from-listing';
import { safe } from '../safe-text';
import { type Draft, planHooks, refuse } from './select-hooks';
import { addPolicies, limitsOver } from './select-policies';
import { readAheadOfWatch } from '../ledger/cut-short';
import type { CheckMember } from './validate';

const PLANS_BETWEEN_YIELDS = 200;
const MAX_UNMATCHED_NAMED = 100;
const NOT_RUNNING = { outcome: 'not-running', warning: 'It is not running, so it is skipped.' };

export function selectionActivities(
  clouds: Clouds,
  checkMember: CheckMember,
): Pick<FleetActivities, 'selectMembers' | 'locateTargets'> {
  /** A teardown may remove only the tenant in the plan, and not every provider's listing names the tenant. */
  async function withTenancies({ context }: Heartbeat, cloud: string, hosts: Listed[]): Promise<Listed[]> {
    const complete = hosts.map((host) => ({ ...host }));
    await inParallel(complete, async (host) => {
      if (host.tenancy || host.stage === 'free') return;
      host.tenancy = (await readFacts(clouds, cloud, 'host', host.id, context.cancellationSignal)).tenancy;
    });
    return complete;
  }

  return {
    selectMembers: ({ select, each, groupBy, job, run }) =>
      callingProvider(select.cloud, async (heartbeat) => {
        const workflow = each.workflow as OperationName;
        const definition = operationNamed(workflow);
        const { selection } = definition;
        if (!selection) throw new Refusal('InvalidInput', `A selection cannot run ${workflow}.`);
        const shared = each.input ?? {};
        const inherited = selection.inherits?.(select);
        const drafts: Draft[] = [];
        const due: [Draft, Found][] = [];
        const plan = newPlan(job);
        const listed = await list(clouds, heartbeat, select.cloud, select.kind, select);
        let matches = chosen(listed, select);
        if (endsTenancy({ workflow, input: shared })) matches = await withTenancies(heartbeat, select.cloud, matches);
        const ledgerId = ledgerIdFor(clouds.get(select.cloud).scope);
        const ids = new Set(matches.map(({ id }) => bareId(id)));
        const { ledger } = await readAheadOfWatch(heartbeat.context.client, ledgerId, ({ id }) => ids.has(bareId(id)));
        for (const [index, match] of matches.entries()) {
          if (index % PLANS_BETWEEN_YIELDS === 0) await yieldToOthers();
          const own = inputFor(select, inherited, match.address ?? match.id) as RawInput;
          const whole = { ...shared, ...own };
          const parsed = parseInput(workflow, respelled(whole));
          if (index === 0) await checkMember(workflow, parsed, 'each');
          // Moves to one server share it, and so run in order.
          const server = destinationOf({ workflow, input: whole }) ? 0 : index;
          const member = { ...newMember(index, server, workflow, whole), input: own, group: groupOf(match, groupBy) };
          const facts = withSafeNames(match);
          const leftOut = ledger.find(match.id)?.leftOut;
          const isSkipped = job && selection.needsRunning(shared) && !mayBeRunning(facts) && !leftOut;
          const draft: Draft = {
            leftOut,
            member,
            input: parsed,
            listed: match,
            dryRun: { ...NOT_RUNNING, name: facts.name },
          };
          drafts.push(draft);
          if (!isSkipped) due.push([draft, selection.found(parsed, facts)]);
        }
        await inParallel(due, async ([draft, found]) => {
          await yieldToOthers();
          const { member, input, listed, leftOut } = draft;
          try {
            const names = definition.work?.(input);
            const machine = names && refOf(select.cloud, select.kind as MachineRef['kind'], listed);
            const request = names && workRequestOf(names, machine, mayBeRunning(listed), !!leftOut);
            const work = request && (await clouds.planWork(request, heartbeat.context.cancellationSignal));
            if (work?.unneeded) member.unneeded = true;
            draft.dryRun = planFromListing(
              clouds,
              definition,
              input,
              { ...found, work, wasLeftOut: !!leftOut },
              select,
            );
          } catch (error) {
            if (!(error instanceof Refusal)) throw error;
            refuse(draft, error);
          }
        });
        if (job) {
          const site = new Site(clouds, heartbeat.context.client, Date.now());
          await addPolicies(site, drafts);
          await planHooks(clouds, heartbeat.context, drafts);
          plan.limits = await limitsOver(site, drafts);
        }
        for (const { member, dryRun, hooks, listed } of drafts) {
          noteFound(member, { ...shared, ...member.input }, dryRun);
          addToPlan(plan, member, dryRun, hooks);
          member.wasOff = isIdle(listed) || undefined;
          if (dryRun.errorType === 'Protected') member.refusedAs = dryRun.errorType;
        }
        const members = drafts.map(({ member }) => member);
        requireGroups(members, groupBy);
        if (run) await keepMemberKeys(members, run);
        plan.warning = unmatchedIds(select, listed);
        finishPlan(plan, members, Date.now(), shared);
        return packPlanned({ members, plan });
      }),

    locateTargets: ({ cloud, kind, ids, groupBy }) =>
      callingProvider(cloud, async (heartbeat) => {
        const needsListing = groupBy || kind === 'volume' || clouds.get(cloud).listings?.[kind];
        const listed = needsListing ? await list(clouds, heartbeat, cloud, kind) : [];
        const byName = new Map(listed.map((each) => [each.name, each]));
        const byId = new Map(listed.map((each) => [bareId(each.id), each]));
        const found: (Facts | undefined)[] = [];
        for (const id of ids) {
          const known = byId.get(bareId(id)) ?? (kind === 'host' ? byName.get(id) : undefined);
          // An admin reaches other projects' servers by ID, though no listing has them. They have a zone all the same.
          const needsRead = !known && kind !== 'volume';
          found.push(
            needsRead ? await readFacts(clouds, cloud, kind, id, heartbeat.context.cancellationSignal) : known,
          );
        }
        return pack(found.map((each) => (each ? whereaboutsOf(each, groupBy) : {})));
      }),
  };
}

function whereaboutsOf(facts: Facts, groupBy: string | undefined): Whereabouts {
  const { name, holders } = facts;
  return { name: name && safe(name), isOff: isIdle(facts) || undefined, group: groupOf(facts, groupBy), holders };
}

/** A mistyped ID, or one of another zone, would otherwise pass for work that was done. */
function unmatchedIds(select: SelectRequest['select'], listed: Listed[]): string | undefined {
  const { ids = [], kind } = select;
  const matched = new Set(listed.filter(matching(select)).map(({ id }) => bareId(id)));
  const unmatched = ids.filter((id) => !matched.has(bareId(id)));
  return (
    unmatched[0] && `No ${kind} matches these of select.ids: ${firstOf(unmatched, MAX_UNMATCHED_NAMED).join(', ')}.`
  );
}

/** Names go into the plan, and so into history. */
function withSafeNames(match: Listed): Listed {
  const named = <Resource extends Identity>(resource: Resource): Resource => {
    const { name, managedBy } = resource;
    return { ...resource, name: name && safe(name), managedBy: managedBy && safe(managedBy) };
  };
  return { ...named(match), volumes: match.volumes?.map(named) };
}
