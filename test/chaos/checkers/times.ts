import { isDeepStrictEqual } from 'node:util';
import { tsToMs } from '@temporalio/common/lib/time';
import { LOCK_WORKFLOW } from '../../../src/model/stored/lock';
import { disruptiveCommands, effectsOf, isForHook, isStart } from '../effects';
import { type Call, clock, describeCall, type Evidence, type Sent, targetOf, triedAt } from '../evidence';
import { isHookCommand } from '../guests';
import { decode, type Run, takesManyTurns } from '../histories';
import { isOpen } from '../windows';
import type { Checker } from './finding';

/** The other services are OpenStack's, or serve its machines. */
const OWN_CLOUDS = ['scaleway', 'maas', 'equinix-metal'];
const REMOVALS = ['volumeDetached', 'nodeDrained', 'serverMoved'];

/** Its run had sent, or may have sent, something that has to be finished. */
function finishesWork(evidence: Evidence, sent: Sent | Call) {
  const { run, at, resource } = sent;
  const goal = 'goal' in sent.activity ? sent.activity.goal : undefined;
  const isEffect = (write: Call) => {
    const earlier = write.activity.goal;
    if (takesManyTurns(run)) return isDeepStrictEqual(earlier, goal) && isSamePursuit(write, sent as Call);
    // A hold's deletion waits, although the server has been stopped.
    if (run.input.hold && goal?.kind !== 'serverPower') return earlier.kind !== 'serverPower';
    return !isForHook(write) && !isStart(write);
  };
  const last = evidence.writes.findLast((write) => write.resource === resource && write.at < at && write.run !== run);
  const isInPowerWindow = goal?.kind === 'volumeDetached' && last?.run.type === LOCK_WORKFLOW && !isStart(last);
  // On Scaleway a termination has the lock stop its server.
  const hadItStopped = goal?.kind === 'serverGone' && !run.input.hold && last && isStopFor(run, last);
  // A lock stops the new server for a move that has detached its volume, or may have.
  const isHalfMoved = (call: Call) =>
    call.write && call.at < at && call.run.to > at && call.run.input.toServerId === resource && !isForHook(call);
  return (
    isInPowerWindow ||
    hadItStopped ||
    (run.type === LOCK_WORKFLOW && evidence.calls.some(isHalfMoved)) ||
    evidence.calls.some((call) => call.write && call.run === run && call.at < at && isEffect(call)) ||
    evidence.commandsOf(run).some((each) => each.at < at && !isHookCommand(each.notes.command))
  );
}

function isStopFor({ runId }: Run, write: Call) {
  if (write.run.type !== LOCK_WORKFLOW || isStart(write)) return false;
  return (write.run.history.events ?? []).some(({ eventTime, workflowExecutionSignaledEventAttributes: signal }) => {
    const asked = decode<{ runId: string; wants: string }>(signal?.input);
    return asked.runId === runId && asked.wants === 'server-down' && tsToMs(eventTime) <= write.at;
  });
}

function isSamePursuit({ run: { activities }, activity }: Call, later: Call) {
  const between = activities.slice(activities.indexOf(activity), activities.indexOf(later.activity));
  return between.every(({ goal }) => isDeepStrictEqual(goal, activity.goal));
}

/** No try that begins in a freeze disrupts, deletes, detaches, evicts or migrates, unless it finishes work. */
export const nothingWhileFrozen: Checker = function* (evidence) {
  const disruptive = new Set([
    ...effectsOf(evidence).map(({ write }) => write),
    ...evidence.writes.filter(({ accepted, activity }) => accepted && REMOVALS.includes(activity.goal.kind)),
    ...disruptiveCommands(evidence),
  ]);
  for (const { cloud, from, to } of evidence.operator.freezes) {
    for (const sent of disruptive) {
      const { service, run, at } = sent;
      const isCovered = !cloud || cloud === (OWN_CLOUDS.includes(service) ? service : 'sandbox');
      if (!isCovered || run.input.ignoreFreeze || triedAt(sent) <= from || at >= to) continue;
      if (finishesWork(evidence, sent)) continue;
      const resource = targetOf(run.input) || sent.resource;
      yield { resource, message: `${describeCall(sent)} came in the freeze from ${clock(from)} to ${clock(to)}` };
    }
  }
};

/** No member has its first effect in a try that lies outside its fleet's window. */
export const withinWindow: Checker = function* (evidence, sites) {
  for (const disruption of sites.firstDisruptions) {
    const window = evidence.fleetOf(disruption.run)?.input.maintenanceWindow;
    if (!window || isOpen(window, triedAt(disruption)) || isOpen(window, disruption.at)) continue;
    if (finishesWork(evidence, disruption)) continue;
    const message = `${describeCall(disruption)} came outside the window from ${window.from} to ${window.to}`;
    yield { resource: disruption.machine, message };
  }
};
