import type { Action } from '../../contract/report';
import type { RollPage } from '../../model/roll';
import { endingAsPlanned } from './children';
import type { Fleet } from './fleet';
import { standingAfter } from './scoreboard';

const MEMBERS_PER_PAGE = 500;

/** The answer to the query `roll`, which is null until the members are known. */
export function rollPage(fleet: Fleet | undefined, from = 0): RollPage | null {
  if (!fleet) return null;
  const { state, scoreboard } = fleet;
  const hasOnlyPlanned = state.stage !== 'running';
  const entries = new Map(scoreboard.entries.map((entry) => [entry.index, entry]));
  const failedBefore = hasOnlyPlanned ? undefined : failuresAhead(fleet);
  const members = state.members.slice(from, from + MEMBERS_PER_PAGE).map((member) => {
    const { index, workflow, id, name, group } = member;
    const standing = scoreboard.standingOf(index);
    const asPlanned = hasOnlyPlanned ? undefined : endingAsPlanned(fleet, member);
    return {
      ...{ index, workflow, id, name, group, standing },
      workflowId: fleet.childId(member),
      cloud: fleet.inputOf(member).cloud.trim(),
      ending: asPlanned && standingAfter(asPlanned) === standing ? asPlanned : entries.get(index),
      wasToFollow: failedBefore?.get(index),
    };
  });
  const { total } = scoreboard.progress;
  return { total, hasPlan: !!state.plan.id, hasOnlyPlanned, decision: decisionOf(fleet), members };
}

/** By a skipped member's index: the failed member that it came after on a resource, directly or through others. */
function failuresAhead(fleet: Fleet): Map<number, string> {
  const { state, scoreboard } = fleet;
  const [byIndex, byResource] = [new Map<number, string>(), new Map<number | string, string>()];
  // The members of a selection do not build on each other.
  for (const member of state.select ? [] : state.members) {
    const { index, resources } = member;
    const standing = scoreboard.standingOf(index);
    const ahead = standing === 'skipped' ? resources.map((key) => byResource.get(key)).find(Boolean) : undefined;
    if (ahead) byIndex.set(index, ahead);
    const failed = standing === 'failed' ? fleet.childId(member) : ahead;
    if (failed) for (const key of resources) byResource.set(key, failed);
  }
  return byIndex;
}

function decisionOf({ state: { settings, steering } }: Fleet): Action | undefined {
  const { decision, approval, decider: identity } = steering;
  if (!decision || !settings.requireApproval || settings.dryRun) return undefined;
  return { action: decision === 'approved' ? 'approve' : 'reject', ...approval, identity };
}
