import { MINUTE } from '../../../src/contract/duration';
import { clock, describeCall, targetOf } from '../evidence';
import { LEAVE, RETURN } from '../guests';
import { wasCutOff } from '../histories';
import { groupBy } from '../tally';
import type { Checker } from './finding';

/** The manual's 15 minutes, and a little for Alertmanager's clock, which shows whole seconds. */
const LAPSE_MS = 15 * MINUTE + 2000;

/** A request's command begins once, whatever is retried or reset, and nothing disrupts the machine while it runs. */
export const commandsRunOnce: Checker = function* ({ commands }, { disruptions }) {
  const byRequest = groupBy(commands, ({ run, notes: { command }, activity }) =>
    command === LEAVE || command === RETURN ? `${activity.key}` : `${run.workflowId} ${command}`,
  );
  for (const [, again] of byRequest.values())
    if (again) yield { resource: again.resource, message: `${describeCall(again)} ran it again` };
  for (const command of commands) {
    const { resource, at, notes } = command;
    const cut = disruptions.find(
      (each) => each.machine === resource && each.at > at && each.at < Number(notes.endedAt),
    );
    if (cut) yield { resource, message: `${describeCall(cut)} came during ${describeCall(command)}` };
  }
};

/** A silence covers its run's stops, and ends with the run. Where nobody is left to end it, it lapses soon. */
export const silencesEnd: Checker = function* (evidence, sites) {
  const endOf = (silence: string, time: number) => Date.parse(evidence.at(silence, time).endsAt ?? '');
  for (const post of evidence.silences) {
    const { run, activity, attempt, at, resource } = post;
    if (run.ending === 'running') continue;
    const isAdmitted = run.report?.leftBehind?.some((line) => line.includes('alertmanager'));
    // A worker that was frozen may send what Temporal has long since given to another.
    const isStray = at > activity.to && (activity.timedOut || attempt < (activity.lastTry?.attempt ?? 0));
    const mayLapse = wasCutOff(run) || isAdmitted || isStray;
    const end = endOf(resource, Infinity);
    if (end > (mayLapse ? Math.max(run.to, at) + LAPSE_MS : run.to))
      yield {
        resource: targetOf(run.input),
        message: `the silence of ${describeCall(post)} lasts until ${clock(end)}, and its run ended at ${clock(run.to)}`,
      };
  }
  for (const disruption of sites.disruptions) {
    const { machine, run, at } = disruption;
    if (!sites.layoutOf(machine).hooks?.includes('alertmanager') || at > run.to) continue;
    const own = evidence.silences.filter((post) => post.run.workflowId === run.workflowId);
    if (!own.some(({ resource }) => endOf(resource, at) >= at))
      yield { resource: machine, message: `${describeCall(disruption)} came with no silence` };
  }
};
