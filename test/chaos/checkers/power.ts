import { LOCK_WORKFLOW } from '../../../src/model/stored/lock';
import { effectsOf } from '../effects';
import { type Call, clock, describeCall, type Evidence, targetOf } from '../evidence';
import { type Run, wasCutOff } from '../histories';
import { groupBy } from '../tally';
import type { Checker } from './finding';

const byLock = (power: string) => (write: Call) => {
  const { goal } = write.activity;
  return write.accepted && write.run.type === LOCK_WORKFLOW && goal.kind === 'serverPower' && goal.power === power;
};

/** Whatever was stopped for volume work runs again before that work returns, and nothing else is started. */
export const powerAsFound: Checker = function* (evidence) {
  const users = evidence.runs.filter(({ type, input }) => type !== LOCK_WORKFLOW && !input.dryRun);
  const uses = users.flatMap((run) =>
    [...new Set([run.input, ...run.activities.map(({ goal }) => goal)].map(targetOf))].map((id) => ({ id, run })),
  );
  const usesByServer = groupBy(uses, ({ id }) => id);
  for (const [resource, writes] of groupBy(evidence.writes, (write) => write.resource)) {
    const runs = (usesByServer.get(resource) ?? []).map(({ run }) => run);
    const stops = writes.filter(byLock('off'));
    for (const start of writes.filter(byLock('on'))) {
      if (!stops.some(({ place }) => place < start.place))
        yield { resource, message: `${describeCall(start)} started a server that no lock had stopped` };
    }

    for (const stop of stops) {
      const later = evidence.momentsOf(resource).filter(({ change }) => change.sequence > stop.place);
      const down = later.findIndex(({ truth }) => truth.power !== 'on');
      const upAt = later.slice(down).find(({ truth }) => truth.power === 'on' || truth.state === null)?.change.at;
      if (down < 0 || runs.some((run) => choseOff(run, stop.at, upAt ?? Infinity))) continue;
      if (upAt === undefined) {
        const excuse = diedWithAllUsers(evidence, stop.run, runs) ? 'lock terminated with all its users' : undefined;
        yield { resource, excuse, message: `the server is still off after ${describeCall(stop)}` };
        continue;
      }
      const members = writes.filter(({ at, run }) => at > stop.at && at < upAt && run.type.endsWith('Volume'));
      const early = members.find(({ run }) => !wasCutOff(run) && run.to < upAt);
      if (early) yield { resource, message: `${early.run.workflowId} ended before the restart at ${clock(upAt)}` };
    }

    const last = writes.findLast(({ accepted }) => accepted);
    const deletes = last && effectsOf(evidence, [last]).some(({ action }) => action === 'delete');
    if (last && !deletes && owesPower(last.run) && evidence.at(resource, Infinity).power === 'off') {
      const wasOn = evidence.before(evidence.writesOf(last.run)[0]!).power === 'on';
      const startFailed = evidence
        .momentsOf(resource)
        .some(({ change }) => change.field === 'failure' && change.at >= last.at);
      if (wasOn && !startFailed && !runs.some((run) => choseOff(run, last.at, Infinity)))
        yield { resource, message: `${last.run.workflowId} was interrupted, and left the power off` };
    }
  }
};

/** A request for power off, or a hold, that ends within a window takes the window over. */
export function choseOff(run: Run, from: number, to: number) {
  const looked = run.activities.some((activity) => activity.to > from && activity.from < to);
  return looked && (run.input.hold !== undefined || (run.input.power === 'off' && !run.failure));
}

function owesPower({ input, ending, failure }: Run) {
  return (
    (input.power === 'reboot' || input.hold !== undefined) && (ending === 'cancelled' || failure?.type === 'TimedOut')
  );
}

/** The lock's last run was terminated, and so was every workflow that it knew and that had not ended by then. */
function diedWithAllUsers({ runs }: Evidence, { workflowId }: Run, onServer: Run[]) {
  const last = runs.findLast((run) => run.workflowId === workflowId)!;
  const users = onServer.filter((run) => run.to > last.to && last.text.includes(run.runId));
  return last.ending === 'terminated' && users.every(wasCutOff);
}
