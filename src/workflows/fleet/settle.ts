import { hasFailed } from '../../model/member-ending';
import type { FleetMember, MemberEnding } from '../../model/stored/fleet';
import { operationNamed } from '../../operations';
import { kindOf, nameOf } from '../../operations/fleet/members';
import { addToPlan, noteFound } from '../../operations/fleet/plan';
import { fleetHas } from '../replay/changes';
import { refusedMembership } from '../replay/fleet';
import { causeOf } from './cause';
import type { Fleet } from './fleet';
import { handDown, isLasting, mayDisrupt } from './followers';
import { afterEnding, isCanary } from './schedule';
import { standingAfter } from './scoreboard';

const PUT_BACK: unknown[] = ['outside-window', 'stood-back'];
const UNCHANGED = /^(unchanged|already-.*|reassigned|planned)$/;

/** Records how a member ended, and what follows from that for the others. */
export function settle(fleet: Fleet, member: FleetMember, ending: MemberEnding): void {
  const { index } = member;
  const { runId } = fleet.children.get(index) ?? {};
  const wasInLine = fleet.line.some((waiter) => waiter.member === member);
  if (runId && fleet.state.steering.waits) fleet.controls.noteWait({ index, runId });
  if (wasInLine && fleet.context.cancelled && ending.errorType === 'Cancelled' && !ending.outOfService)
    return fleet.withdraw(member, 'skipped');
  if (PUT_BACK.includes(ending.outcome) || (!fleet.context.has('finalRefusals') && refusedMembership(ending))) {
    member.putBack = fleet.state.stage === 'running';
    if (ending.outcome === 'stood-back') member.stoodBack = (member.stoodBack ?? 0) + 1;
    return fleet.withdraw(member, 'waiting');
  }
  fleet.children.delete(index);
  if (fleet.state.stage === 'planning') return settleDryRun(fleet, member, ending);
  fleet.scoreboard.record(member, ending, runId);
  if (ending.unhealthy) fleet.state.haltedBecause ??= `${nameAfter(member, ending)} is unhealthy: ${ending.unhealthy}`;
  if (hasFailed(ending)) settleFailure(fleet, member, ending);
  else if (kindOf(member.input) === 'host' && fleetHas(fleet.state, 'followers') && !member.input.dryRun)
    handDown(member, ending, following(fleet, member));

  const standing = standingAfter(ending);
  const change = servesAsCanary(fleet, ending) ? 'changed' : 'unchanged';
  const kind = standing === 'succeeded' ? change : standing === 'skipped' ? standing : 'failed';
  fleet.state.rollout = afterEnding(
    fleet.state.settings,
    fleet.state.rollout,
    member,
    kind,
    fleet.calendar.presentTime,
  );
}

/** A start or a spared server shows nothing of what a disruption does, unless no member is left that has one. */
function servesAsCanary(fleet: Fleet, { outcome = '', disrupted }: MemberEnding): boolean {
  const { plan, members, settings, rollout } = fleet.state;
  if (UNCHANGED.test(outcome)) return false;
  if (!plan.job || !isCanary(settings, rollout)) return true;
  if (disrupted) return outcome !== 'spared';
  return !members.some((member) => fleet.scoreboard.isWaiting(member.index) && mayDisrupt(member));
}

function settleDryRun(fleet: Fleet, member: FleetMember, dryRun: MemberEnding): void {
  noteFound(member, member.input, dryRun);
  if (operationNamed(member.workflow).target(member.input).isNew)
    Object.assign(member, dryRun.hostId ? { id: dryRun.hostId } : { unregistered: true });
  if (isLasting(dryRun)) member.after = undefined;
  if (member.after === undefined) {
    fleet.scoreboard.record(member, dryRun);
    return addToPlan(fleet.state.plan, member, dryRun);
  }
  member.dryRun = { ...dryRun, steps: undefined };
  fleet.scoreboard.record(member, { outcome: 'planned' });
}

function settleFailure(fleet: Fleet, member: FleetMember, ending: MemberEnding): void {
  const { state } = fleet;
  const guarded = fleet.groups.size > 0 || !!fleet.inputOf(member).hooks?.length || !!member.planned?.policies;
  const wasTried = !state.plan.job || !member.refusedAs;
  const [name, cause] = [nameAfter(member, ending), causeOf(ending)];
  if (wasTried && isCanary(state.settings, state.rollout))
    state.haltedBecause ??= `The canary ${name} failed: ${cause}`;
  if (guarded && ending.outOfService)
    state.haltedBecause ??= `${name} failed, and may have left its machine down or a hook not undone: ${cause}`;
  // The members of a selection do not build on each other.
  if (!state.select) for (const { index } of following(fleet, member)) fleet.scoreboard.mark(index, 'skipped');
}

/** The waiting members that come after this one on a server, host or volume, directly or through others. */
function following(fleet: Fleet, member: FleetMember): FleetMember[] {
  const shared = new Set(member.resources);
  return fleet.state.members.filter(({ index, resources }) => {
    const follows = fleet.scoreboard.isWaiting(index) && resources.some((key) => shared.has(key));
    if (follows) for (const key of resources) shared.add(key);
    return follows;
  });
}

function nameAfter(member: FleetMember, { name = member.name, hostId: id = member.id }: MemberEnding): string {
  return nameOf({ name, id });
}
