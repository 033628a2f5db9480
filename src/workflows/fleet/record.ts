import { audit, inParts } from '../engine/audit';
import type { Fleet } from './fleet';
import { filterOf, hooksOf, optionsOf, rolloutOf } from './plan-words';

const MAX_EFFECTS_LENGTH = 3000;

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
