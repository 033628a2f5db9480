import { parseDuration } from '../../../src/contract/duration';
import { clock, targetOf } from '../evidence';
import type { Run } from '../histories';
import type { Checker } from './finding';

/** Whenever a selected fleet starts a member, its limits hold. The groups are the sandbox's, and not the plan's. */
export const groupLimits: Checker = function* (evidence) {
  const groupOf = ({ input, from }: Run) => evidence.at(targetOf(input), from).group;
  for (const fleet of evidence.runs.filter(({ input }) => input.select)) {
    const { concurrency = 10, concurrencyPerGroup = Infinity, concurrentGroups = Infinity } = fleet.input;
    const { canary } = fleet.input;
    const cooldown = parseDuration(fleet.input.cooldown ?? '') ?? 0;
    const members = evidence.membersOf(fleet);
    // A member that failed or changed something counts until its cooldown is over.
    const endOf = (run: Run) => run.to + (run.failure || run.result.outcome === 'changed' ? cooldown : 0);
    for (const [place, member] of members.entries()) {
      const earlier = members.slice(0, place);
      const running = [member, ...earlier.filter((other) => endOf(other) > member.from)];
      const groups = running.map(groupOf);
      const returns = groups[0] !== groupOf(earlier.at(-1) ?? member) && earlier.map(groupOf).includes(groups[0]);
      const hasPassed = ({ to, ending }: Run) => to <= member.from && ending === 'completed';
      const broken = {
        concurrency: !member.input.hold && running.length > concurrency,
        concurrencyPerGroup: groups.filter((group) => group === groups[0]).length > concurrencyPerGroup,
        concurrentGroups: new Set(groups).size > concurrentGroups || (concurrentGroups === 1 && returns),
        canary: canary && place > 0 && !earlier.some(hasPassed),
      };
      for (const [limit] of Object.entries(broken).filter(([, isBroken]) => isBroken))
        yield {
          resource: targetOf(member.input),
          message: `${member.workflowId} began at ${clock(member.from)}, against ${limit}`,
        };
    }
  }
};
