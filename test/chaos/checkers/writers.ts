import { isDeepStrictEqual } from 'node:util';
import { LOCK_WORKFLOW } from '../../../src/model/stored/lock';
import { isForHook, isStart } from '../effects';
import { type Call, clock, describeCall, type Evidence } from '../evidence';
import { takesManyTurns } from '../histories';
import { groupBy } from '../tally';
import type { Checker } from './finding';

/** Until these have been written there is no server to lock. */
const CREATING = ['hostRecorded', 'hostAllocated'];

/** The write's own activity, and those after it that see the same goal through. */
function pursuitOf({ run, activity }: Call) {
  const rest = run.activities.slice(run.activities.indexOf(activity));
  // A new observation of the same goal may belong to a later turn, or to the run's report.
  const end = rest.findIndex(({ goal, type }) => !isDeepStrictEqual(goal, activity.goal) || type === 'observe');
  return end < 0 ? rest : rest.slice(0, end);
}

function hasFailedHarmlessly(evidence: Evidence, write: Call) {
  const { resource, at, activity } = write;
  const { to } = pursuitOf(write).at(-1)!;
  const changes = evidence.momentsOf(resource).map(({ change }) => change);
  const hasFailed = changes.some((change) => change.field === 'failure' && change.at >= at && change.at <= to);
  return hasFailed && activity.goal.kind !== 'hostReleased' && evidence.at(resource, to).power === 'on';
}

/**
 * A hold lets go of the lock while it waits, as does a run that is held back before any effect. A write that the
 * provider failed does no harm, unless it is a wipe or leaves the machine off.
 * A move that is undone returns to its first server.
 */
function isSameTurn(evidence: Evidence, one: Call, other: Call) {
  const { run } = one;
  if (takesManyTurns(run)) return one === other;
  if (other.run !== run) return false;
  const isNoEffect = !one.accepted || hasFailedHarmlessly(evidence, one) || isForHook(one) || isStart(one);
  const returns = run.input.hold !== undefined || run.type === 'moveVolume' || isNoEffect;
  return !returns || other.activity.ticket === one.activity.ticket;
}

/** From a run's first write to a server until it has seen its last one through, nobody else writes to that server. */
export const oneWriter: Checker = function* (evidence) {
  for (const { method, path } of evidence.strays) yield { message: `${method} ${path} came from no known activity` };
  const guarded = evidence.writes.filter(({ activity }) => !CREATING.includes(activity.goal.kind));
  // A volume that is deleted by itself is under its own lock, and one that follows its server under the server's.
  for (const writes of groupBy(guarded, ({ resource, run }) => `${resource} ${run.type === 'deleteVolume'}`).values()) {
    for (const write of writes) {
      const { run, resource } = write;
      const last = writes.findLast((other) => isSameTurn(evidence, write, other))!;
      const until = Math.max(last.at, pursuitOf(last).at(-1)!.to);
      const intrudes = (other: Call) => {
        if (other.run === run || other.place <= write.place || other.at >= until) return false;
        // A lock stops and starts the server for its holder, which meanwhile does nothing.
        const forHolder = other.run.type === LOCK_WORKFLOW && run.type !== LOCK_WORKFLOW;
        return (
          !forHolder || other.at < write.at || run.activities.some(({ from, to }) => from < other.at && other.at < to)
        );
      };
      const intruder = writes.find(intrudes);
      if (!intruder) continue;
      yield {
        resource,
        message: `${describeCall(intruder)} followed ${describeCall(write)}, whose turn lasted until ${clock(until)}`,
      };
      break;
    }
  }
};

/** A retry reads for itself. A first try may use a read that its run has made since its last write. */
export const lookBeforeWrite: Checker = function* (evidence) {
  // A hypervisor's servers are moved side by side.
  const laneOf = ({ run, activity: { goal } }: Call) => `${run.runId} ${'from' in goal && goal.serverId}`;
  for (const calls of groupBy(evidence.calls, laneOf).values()) {
    for (const [index, call] of calls.entries()) {
      if (!call.write) continue;
      const earlier = calls.slice(0, index);
      const readInThisTry = earlier.some((c) => !c.write && c.activity === call.activity && c.attempt === call.attempt);
      const justRead = call.attempt === 1 && earlier.findLast((c) => c.activity !== call.activity)?.write === false;
      if (readInThisTry || justRead) continue;
      yield { resource: call.resource, message: `no read came before ${describeCall(call)}` };
    }
  }
};

export const dryRunsOnlyRead: Checker = function* ({ calls, commands, silences }) {
  for (const call of [...calls, ...commands, ...silences].filter(({ write, run }) => write && run.input.dryRun))
    yield { resource: call.resource, message: `a dry run sent ${describeCall(call)}` };
};
