import { parseDuration } from '../../../src/contract/duration';
import { clock, targetOf } from '../evidence';
import type { Run } from '../histories';
import type { Checker } from './finding';

/**
 * Whenever a member of a selection begins to write, the fleet's pace holds. One that waits for room or a thaw has not
 * begun. The groups are the sandbox's, and not the plan's.
 */
export const fleetsKeepPace: Checker = function* (evidence) {
  for (const fleet of evidence.runs.filter(({ input, resetAt }) => input.select && !resetAt)) {
    const { concurrency = 10, concurrencyPerGroup = Infinity, concurrentGroups = Infinity, canary } = fleet.input;
    const cooldown = parseDuration(fleet.input.cooldown ?? '') ?? 0;
    const members = evidence.membersOf(fleet).filter(({ from }) => from < fleet.to);
    const turns = members.flatMap((run) => {
      const deeds = [...evidence.writesOf(run), ...evidence.commandsOf(run)].sort((one, other) => one.at - other.at);
      // In an earlier turn it stood back. A hold's first turn is the one that counts.
      const { ticket } = (run.input.hold ? deeds[0] : deeds.at(-1))?.activity ?? {};
      const first = deeds.find(({ activity }) => activity.ticket === ticket);
      const hasChanged = ['changed', 'maintained'].includes(run.result.outcome ?? '');
      const to = hasChanged ? run.to + cooldown : run.input.hold ? first?.at : deeds.at(-1)?.at;
      const group = evidence.at(targetOf(run.input), first?.at ?? 0).group;
      return first && to && first.at < fleet.to ? [{ run, from: first.at, to, group }] : [];
    });
    for (const turn of turns) {
      const { run, from, group } = turn;
      const running = turns.filter((other) => other === turn || (other.from <= from && other.to > from));
      // A repair needs no room, and `within-limits` knows which of a site's are repairs.
      const groups = evidence.at(targetOf(run.input), from).site ? [] : running.map((other) => other.group);
      const hasPassed = ({ to, ending }: Run) => to <= from && ending === 'completed';
      const broken = {
        concurrency: running.length > concurrency,
        concurrencyPerGroup: groups.filter((other) => other === group).length > concurrencyPerGroup,
        concurrentGroups: new Set(groups).size > concurrentGroups,
        canary: canary && running.length > 1 && !members.some(hasPassed),
      };
      for (const [limit] of Object.entries(broken).filter(([, isBroken]) => isBroken))
        yield { resource: targetOf(run.input), message: `${run.workflowId} began at ${clock(from)}, against ${limit}` };
    }
  }
};
