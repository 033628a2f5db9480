import type { Action } from '../../contract/report';
import type { RollPage } from '../../model/roll';
import { audit, inParts } from '../engine/audit';
import { endingAsPlanned } from './children';
import type { Fleet } from './fleet';
import { filterOf, hooksOf, optionsOf, rolloutOf } from './plan-words';

const MAX_EFFECTS_LENGTH = 3000;
const MEMBERS_PER_PAGE = 500;

/** One line for the job, and then its members in numbered parts. A member with very many effects has several entries. */
export function auditFleetPlan(fleet: Fleet): void {
  const { plan, settings, members, clouds: cloud } = fleet.state;
  const { requestedBy, reason, requireApproval } = settings;
  const entries = members.flatMap(({ index, workflow, id, name, group, planned, notRunning: skipped }) =>
    inParts(planned?.effects ?? [], MAX_EFFECTS_LENGTH).map((effects) => ({
      ...{ index, workflow, id, name, group, skipped },
      ...(planned && { effects, refusal: planned.refusal }),
    })),
  );
  const parts = inParts(entries);
  const about = { planId: plan.id, parts: parts.length };
  audit('Fleet plan', 'plan', {
    ...{ ...about, requestedBy, reason, cloud, requireApproval, total: members.length },
    ...{ filter: filterOf(fleet), options: optionsOf(fleet), hooks: hooksOf(fleet), rollout: rolloutOf(fleet) },
  });
  parts.forEach((part, index) => audit('Fleet plan members', 'plan', { ...about, part: index + 1, members: part }));
}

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
