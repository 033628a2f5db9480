import { clock, describeCall, type Evidence, triedAt, type Truth } from '../evidence';
import { type Run, wasCutOff } from '../histories';
import { MAX_LAG_MS } from '../provider-faults';
import { type Disruption, isBroken, isMarked, isUnwell, type Sites } from '../sites';
import type { Limits } from '../stories/sites';
import type { Checker } from './finding';

interface Limit extends Limits {
  title: string;
  /** Whether the run must keep to this limit too. */
  binds(run: Run): boolean;
  excuses?(machine: string, truth: Truth): boolean;
  sparesRepairOf?(truth: Truth): boolean;
}

function* limitsOn(evidence: Evidence, sites: Sites, disruption: Disruption): Iterable<Limit> {
  const { machine, run, at } = disruption;
  const { policy, controlPlane } = sites.layoutOf(machine);
  if (policy) yield { title: `the policy ${policy}`, ...(JSON.parse(policy) as Limits), binds: () => true };
  if (controlPlane)
    yield { title: 'the control plane', maxUnavailable: 1, binds: () => true, sparesRepairOf: isBroken };

  const fleet = evidence.fleetOf(run);
  const { concurrencyPerGroup = Infinity, concurrentGroups } = fleet?.input ?? {};
  if (!fleet || evidence.runsOf(fleet).at(-1)!.to < at) return;
  const isOff = ({ state }: Truth) => state === 'SHUTOFF';
  const plannedBy = (from: number) => evidence.membersOf(fleet).find((member) => member.from > from)?.from ?? at;
  const wasOffInPlan = (id: string) =>
    evidence
      .runsOf(fleet)
      .map(({ resetAt, from }) => resetAt ?? from)
      .some((from) => evidence.during(id, from - MAX_LAG_MS, plannedBy(from)).some(isOff));
  yield {
    title: `the group limits of ${fleet.workflowId}`,
    ...{ groupBy: 'zone', maxUnavailable: concurrencyPerGroup, maxUnavailableGroups: concurrentGroups },
    binds: ({ parentId }) => parentId === fleet.workflowId,
    excuses: (id, truth) => isOff(truth) && wasOffInPlan(id),
  };
}

/**
 * Whatever keeps to the same limit counts to the moment. Any other cause counts if it lasted from the start of the try
 * that sent the disruption, since no read can see what comes later.
 */
function isUnavailable(evidence: Evidence, sites: Sites, limit: Limit, machine: string, disruption: Disruption) {
  const [from, to] = [triedAt(disruption) - MAX_LAG_MS, disruption.at];
  const truths = evidence.during(machine, from, to);
  if (truths.some((truth) => limit.excuses?.(machine, truth))) return false;
  if (truths.every((truth) => isUnwell(truth) || isMarked(truth))) return true;
  const isOutSince = (run: Run, since: number) => sites.outingsOf(run).some((out) => out.from <= since && out.to >= to);
  const mayBeRepair = evidence
    .momentsOf(machine)
    .some(({ change: c }) => c.cause === 'broke' && c.at >= from && c.at <= to);
  return sites.runsOn(machine).some((run) => isOutSince(run, limit.binds(run) && !mayBeRepair ? to : from));
}

/** The machine was unavailable already: unwell, or perhaps left out by a run that ended badly and not put back since. */
function isRepair(evidence: Evidence, sites: Sites, limit: Limit, disruption: Disruption) {
  const { machine, run, at } = disruption;
  const truths = evidence.during(machine, triedAt(disruption) - MAX_LAG_MS, at - 1);
  if (limit.sparesRepairOf) return truths.some(limit.sparesRepairOf);
  const earlier = sites.runsOn(machine).filter((other) => other !== run && other.to < at);
  const hasTriedIt = (other: Run) =>
    wasCutOff(other) || other.activities.some(({ type }) => type === 'write') || other.tasks.some(({ key }) => key);
  const leftOutAt = Math.max(
    ...earlier.filter((other) => other.ending !== 'completed' && hasTriedIt(other)).map(({ to }) => to),
  );
  const putsBack = (other: Run) =>
    other.ending === 'completed' &&
    other.from > leftOutAt &&
    (other.input.power === 'on' || sites.outingsOf(other).length > 0);
  return truths.some(isUnwell) || (leftOutAt > 0 && !earlier.some(putsBack));
}

/** At each run's first disruption, every limit has room, counting what was really unavailable. */
export const withinLimits: Checker = function* (evidence, sites) {
  for (const disruption of sites.firstDisruptions) {
    const { machine, at } = disruption;
    for (const limit of limitsOn(evidence, sites, disruption)) {
      const { title, groupBy, maxUnavailable, maxUnavailableGroups = Infinity } = limit;
      const down = sites.neighboursOf(machine).filter((id) => isUnavailable(evidence, sites, limit, id, disruption));
      const [own, ...groups] = [machine, ...down].map((id) => groupBy && evidence.at(id, at).group);
      const hasRoom =
        groups.filter((group) => group === own).length < maxUnavailable &&
        new Set([own, ...groups]).size <= maxUnavailableGroups;
      if (hasRoom || isRepair(evidence, sites, limit, disruption)) continue;
      yield {
        resource: machine,
        others: down,
        message: `${describeCall(disruption)} passed ${title}: at ${clock(at)}, also unavailable: ${down.join(', ')}`,
      };
    }
  }
};
