import { effectsOf, isForHook } from '../effects';
import { type Call, describeCall, type Evidence, type Truth } from '../evidence';
import { type Run, takesManyTurns, wasCutOff } from '../histories';
import { MAX_LAG_MS } from '../provider-faults';
import { PAST_TENANCY } from '../stories/hosts';
import { groupBy } from '../tally';
import type { Checker } from './finding';

/** Every occupation of a host that one of our writes began. */
function allocations(evidence: Evidence) {
  const writesByHost = groupBy(evidence.writes, ({ resource }) => resource);
  return [...evidence.moments].flatMap(([resource, moments]) =>
    moments.flatMap(({ change: { field, to, cause, sequence } }) => {
      if (!field.startsWith('tenan') || !to || cause === 'rival' || to.startsWith('rival/')) return [];
      const write = writesByHost.get(resource)?.findLast(({ place, accepted }) => accepted && place < sequence);
      return write?.run.type === 'provisionHost' ? [{ resource, tenant: to, run: write.run }] : [];
    }),
  );
}

/** A rival had the host before the manager last observed it. */
function hadSeenRival(evidence: Evidence, { resource, run, at }: Call) {
  const { from } = run.activities.findLast(({ goal, from }) => goal.kind === 'hostObserved' && from < at) ?? run;
  return evidence.momentsOf(resource).some(({ change }) => change.cause === 'rival' && change.at < from - MAX_LAG_MS);
}

/** A teardown writes only to an empty host, or to the tenant that it was asked about or found before it queued. */
export const nextTenant: Checker = function* (evidence) {
  const taken = allocations(evidence);
  // On MAAS, a run tries a failed deployment again by releasing the host and allocating it anew.
  const ownerOf = (tenant: string) => taken.find((each) => each.tenant === tenant)?.run ?? tenant;
  const isItsOwn = ({ run, resource, service }: Call, tenant: string) => {
    if (run.type === 'provisionHost') {
      const twin = (other: Run) => other.input.image === run.input.image;
      return run.input.reimage || taken.some((each) => each.tenant === tenant && twin(each.run));
    }
    const hasIt = (truth: Truth) => truth.tenant && ownerOf(truth.tenant) === ownerOf(tenant);
    // A fleet hands down the tenancy that it found, which on MAAS is not spelt as the sandbox spells it.
    const fleet = service === 'maas' && run.input.expectedTenancy !== PAST_TENANCY && evidence.fleetOf(run);
    if (fleet && run.input.expectedTenancy)
      return evidence.during(resource, fleet.from - MAX_LAG_MS, run.from).some(hasIt);
    if (run.input.expectedTenancy) return tenant === run.input.expectedTenancy;
    const runs = evidence.runsOf(run);
    const first = runs.flatMap(({ activities }) => activities).find(({ answered }) => answered)!;
    return evidence.during(resource, runs[0]!.from - MAX_LAG_MS, first.to).some(hasIt);
  };
  for (const write of evidence.writes) {
    const { resource, activity, run } = write;
    const { tenant } = evidence.before(write);
    if (!tenant || !write.accepted) continue;
    const tearsDown = ['hostReleased', 'hostRemoved'].includes(activity.goal.kind);
    if (run.type === 'manageHost' ? hadSeenRival(evidence, write) : tearsDown && !isItsOwn(write, tenant))
      yield { resource, message: `${describeCall(write)} touched the next tenant, ${tenant}` };
  }
};

/** When a run ends, each host that it took is its result, is named in its failure, or has been given back. */
export const nothingLeaked: Checker = function* (evidence) {
  for (const { resource, tenant, run } of allocations(evidence)) {
    const time = wasCutOff(run) ? Infinity : run.to;
    if (run.ending === 'running' || evidence.at(resource, time).tenant !== tenant) continue;
    const tornDown = (write: Call) => write.activity.goal.kind === 'hostReleased';
    // A host that is reimaged was its owner's before the run, and stays so.
    if (run.input.reimage && tornDown(evidence.writesOf(run)[0]!)) continue;
    const namesIt = ({ result, failure }: Run) => result.hostId === resource || failure?.message.includes(resource);
    if (evidence.runsOf(run).some(namesIt)) continue;
    // A cancelled run carries no failure, but its details in the UI name a host that would not be given back.
    if (run.ending === 'cancelled' && /giving the host back failed/.test(run.text)) continue;
    const excuse = wasCutOff(run) ? 'host allocated by a terminated run' : undefined;
    yield { resource, excuse, message: `${run.workflowId} ended ${run.ending}, and tenancy ${tenant} remains` };
  }
};

/** A request that is retried or reset, or that a fleet lists twice, reboots once, wipes one tenant and holds one host. */
export const actsOnce: Checker = function* (evidence) {
  const requestOf = (run: Run) => {
    const fleet = evidence.fleetOf(run);
    return fleet?.input.operations?.every(({ workflow }) => workflow === 'deprovisionHost') ? fleet : run;
  };
  const effects = effectsOf(evidence).filter(({ write }) => !takesManyTurns(write.run));
  for (const [first, ...later] of groupBy(
    effects,
    (e) => `${requestOf(e.write.run).workflowId} ${e.action} ${e.id}`,
  ).values()) {
    const { run } = first!.write;
    for (const { write, tenant } of later.filter(({ write }) => write.run !== run)) {
      const hasOtherTenant = tenant && first!.tenant && tenant !== first!.tenant;
      if (hasOtherTenant || run.input.power === 'reboot' || run.type === 'maintainMachine')
        yield { resource: write.resource, message: `${describeCall(write)} did again what an earlier run had done` };
    }
  }
  const held = allocations(evidence).filter(
    ({ resource, tenant }) => evidence.at(resource, Infinity).tenant === tenant,
  );
  for (const [workflowId, hosts] of groupBy(held, ({ run }) => run.workflowId)) {
    if (new Set(hosts.map(({ run }) => run)).size > 1)
      yield { resource: hosts[0]!.resource, message: `the runs of ${workflowId} hold ${hosts.length} hosts` };
  }
};

/** No write takes effect twice, no name gets two records, and no idempotency key holds two hosts. */
export const nothingTwice: Checker = function* (evidence) {
  const accepted = evidence.writes.filter((write) => write.accepted);
  const sameWrite = (write: Call) => {
    const { run, activity, method, path, query } = write;
    const turn = takesManyTurns(run) ? activity.id : isForHook(write) && activity.ticket;
    return JSON.stringify([run.runId, turn, activity.goal, activity.step, method, path, query]);
  };
  for (const writes of groupBy(accepted, sameWrite).values()) {
    for (const [index, again] of writes.slice(1).entries()) {
      const first = writes[index]!;
      const { goal } = first.activity;
      const between = [first.resource, ...('volumeId' in goal ? [goal.volumeId] : [])]
        .flatMap((resource) => evidence.momentsOf(resource))
        .filter(({ change }) => change.sequence > first.place && change.sequence <= again.place);
      // An allocation that somebody has released since holds nothing, so the run needs another.
      const undone = ({ change: { field, to, cause } }: (typeof between)[number]) =>
        field === 'failure' ||
        cause === 'broke' ||
        (goal.kind === 'hostAllocated' && field === 'tenancy' && to === null);
      const tookEffect = between.length > 0 && !between.some(undone);
      const sameTry = again.activity === first.activity && again.attempt === first.attempt;
      if (tookEffect && !sameTry) yield { resource: first.resource, message: `${describeCall(again)} was a repeat` };
    }
  }

  const created = accepted.filter(({ activity, run }) => activity.goal.kind === 'hostRecorded' && run.input.name);
  for (const [name, writes] of groupBy(created, ({ run }) => run.input.name!)) {
    if (new Set(writes.map(({ resource }) => resource)).size > 1) yield { message: `${name} got several records` };
  }

  const keyed = allocations(evidence).filter(({ run }) => run.input.idempotencyKey);
  for (const [key, hosts] of groupBy(keyed, ({ run }) => run.input.idempotencyKey!)) {
    const held = hosts.filter(({ resource, tenant }) => evidence.at(resource, Infinity).tenant === tenant);
    if (held.length > 1) yield { resource: held[0]!.resource, message: `the key ${key} holds ${held.length} hosts` };
  }
};
