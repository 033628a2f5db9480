import { effectsOf } from '../effects';
import { clock, describeCall, type Evidence, type Sent, targetOf, type Truth } from '../evidence';
import { isHookCommand, LEAVE, RETURN } from '../guests';
import type { Run } from '../histories';
import { type Listing, VISIBILITY_LAG_MS } from '../operator';
import { MAX_LAG_MS } from '../provider-faults';
import { isMarked, isUnwell, type Sites } from '../sites';
import type { Checker } from './finding';
import { choseOff } from './power';

function hasFailedCommand(evidence: Evidence, run: Run, before = Infinity) {
  return evidence.commandsOf(run).some(({ at, notes }) => at < before && notes.failed && !isHookCommand(notes.command));
}

/** Why the machine was not fit for the work that this uncordon, enabling or after command gave it. */
function objectionTo(evidence: Evidence, sites: Sites, { run, at, notes }: Sent) {
  const machine = targetOf(run.input);
  if (hasFailedCommand(evidence, run, at)) return 'its command had failed';
  const last = sites.disruptions.findLast((each) => each.run === run && each.at < at && each.notes.command !== LEAVE);
  const foundMarked = evidence.during(machine, run.from, at - 1).every(isMarked);
  // What was never disrupted is put back at once, unless it had been left out.
  if (!last && !foundMarked) return undefined;
  const truths = evidence.during(machine, last ? Number(last.notes.endedAt ?? last.at) : run.from - MAX_LAG_MS, at);
  const wentDown = last && !last.notes.command ? truths.findIndex(({ power }) => power === 'off') : 0;
  // The after command comes before the drain's after half, which alone sees the Node or the compute service.
  const unseen = notes.command === RETURN && { ready: 'True', forcedDown: 'false' };
  return truths.slice(Math.max(wentDown, 0)).every((truth) => isUnwell({ ...truth, ...unseen }))
    ? 'it had not been well since'
    : undefined;
}

/** No hook gives work to a machine that is unhealthy, and no fleet goes on past one. */
export const outUntilHealthy: Checker = function* (evidence, sites) {
  const lifts = evidence.writes.filter(
    ({ accepted, activity: { goal } }) => accepted && ['nodeUncordoned', 'computeServiceEnabled'].includes(goal.kind),
  );
  for (const sent of [...lifts, ...evidence.commands.filter(({ notes }) => notes.command === RETURN)]) {
    const objection = objectionTo(evidence, sites, sent);
    if (objection)
      yield { resource: targetOf(sent.run.input), message: `${describeCall(sent)} gave it work, though ${objection}` };
  }
  for (const { workflowId, children } of evidence.runs) {
    const halt = children.findIndex(({ event, runId }) => {
      const member = event === 'failed' && evidence.runs.find((run) => run.runId === runId);
      return member && hasFailedCommand(evidence, member);
    });
    const next = halt >= 0 && children.slice(halt).find(({ event }) => event === 'started');
    if (next) yield { message: `${workflowId} started ${next.workflowId}, past ${children[halt]!.workflowId}` };
  }
};

/** A Node or a hypervisor is stopped only when it is closed to new work, and has none left. */
export const drainedFirst: Checker = function* (evidence, sites) {
  for (const { machine, notes, ...stop } of sites.disruptions.filter(({ notes }) => notes.load !== undefined)) {
    const isClosed = isMarked(evidence.at(machine, stop.at));
    if (isClosed && notes.load === 0) continue;
    const fault = isClosed ? `it still carried ${notes.load}` : 'it was open to new work';
    yield { resource: machine, message: `${describeCall({ ...stop, notes })} came while ${fault}` };
  }
};

/** What had been left for all the time that the listing took, with no run at work on it. */
function leftIn(evidence: Evidence, sites: Sites, machine: string, { from, to }: Listing) {
  const since = from - VISIBILITY_LAG_MS;
  const runs = sites.runsOn(machine);
  if (runs.some((run) => run.to > since && run.from < to)) return undefined;
  const always = (test: (truth: Truth) => boolean) => evidence.during(machine, since, to).every(test);
  if (always(isMarked)) return 'cordoned or disabled';
  if (always(({ guest }) => guest === 'sick')) return 'unhealthy';
  const last = evidence.writes.findLast(({ resource, accepted, at }) => resource === machine && accepted && at < to);
  const isForAWhile = last && last.run.to < since && last.run.input.power !== 'off' && !last.run.input.hold;
  if (!isForAWhile || !['serverPower', 'hostPower'].includes(last.activity.goal.kind)) return undefined;
  const moments = evidence.momentsOf(machine).filter(({ change }) => change.at >= last.at && change.at <= to);
  const hasBeenOn = moments.some(({ change }) => change.field === 'power' && change.to === 'on');
  const isOff = always(({ state, power }) => !!state && power === 'off') && !hasBeenOn;
  const wasStopped = last.run.type !== 'manageHost' && effectsOf(evidence, [last]).length > 0;
  return isOff && wasStopped && !runs.some((run) => choseOff(run, last.at, to)) ? 'off' : undefined;
}

/** Whatever is left cordoned, disabled, off or unhealthy is in `rackhand ls --attention`. */
export const nothingUnseen: Checker = function* (evidence, sites) {
  const machines = new Set([...sites.machines, ...evidence.writes.map(({ resource }) => resource)]);
  for (const listing of evidence.operator.listings) {
    const { from, error, resources } = listing;
    if (error) yield { message: `ls failed at ${clock(from)}: ${error}` };
    const listed = resources.join(' ').toLowerCase();
    for (const machine of error ? [] : machines) {
      const left = !listed.includes(machine) && leftIn(evidence, sites, machine, listing);
      if (left) yield { resource: machine, message: `${machine} was ${left} at ${clock(from)}, and ls did not say so` };
    }
  }
};
