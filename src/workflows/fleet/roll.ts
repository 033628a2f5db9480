import type { Action } from '../../contract/report';
import type { RollPage } from '../../model/roll';
import { endingAsPlanned } from './children';
import type { Fleet } from './fleet';

const MEMBERS_PER_PAGE = 500;

/** The answer to the query `roll`, which is null until the members are known. */
export function rollPage(fleet: Fleet | undefined, from = 0): RollPage | null {
  if (!fleet) return null;
  const { state, scoreboard } = fleet;
  const hasOnlyPlanned = state.stage !== 'running';
  const entries = new Map(scoreboard.entries.map((entry) => [entry.index, entry]));
  const members = state.members.slice(from, from + MEMBERS_PER_PAGE).map((member) => {
    const { index, workflow, id, name, group } = member;
    const standing = scoreboard.standingOf(index);
    const hadTurn = !hasOnlyPlanned && (standing === 'succeeded' || standing === 'failed');
    return {
      ...{ index, workflow, id, name, group, standing },
      workflowId: fleet.childId(member),
      cloud: fleet.inputOf(member).cloud.trim(),
      ending: (hadTurn ? endingAsPlanned(fleet, member) : undefined) ?? entries.get(index),
    };
  });
  const { total } = scoreboard.progress;
  return { total, hasPlan: !!state.plan.id, hasOnlyPlanned, decision: decisionOf(fleet), members };
}

function decisionOf({ state: { settings, steering } }: Fleet): Action | undefined {
  const { decision, approval, decider: identity } = steering;
  if (!decision || !settings.requireApproval || settings.dryRun) return undefined;
  return { action: decision === 'approved' ? 'approve' : 'reject', ...approval, identity };
}
