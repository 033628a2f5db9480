import type { FleetMember } from '../../model/stored/fleet';
import type { MemberStanding, Standings } from '../../model/stored/standings';
import { consentOf } from '../../operations/fleet/plan';
import { fleetHas } from '../replay/changes';
import type { Fleet } from './fleet';

/** The answer to the query `standings`. */
export function standingsOf(fleet: Fleet | undefined): Standings {
  if (fleet?.state.stage !== 'running') return { hasBegun: false, members: [] };
  const { scoreboard, state, isHeldToPlan } = fleet;
  const skippedAtTurn = new Set(scoreboard.state.successes.map(({ index }) => index));
  const standingOf = ({ index, repeats, unneeded, notRunning, refusedAs }: FleetMember): MemberStanding['standing'] => {
    const isPlannedOut = repeats || unneeded || notRunning || (state.select && refusedAs === 'Protected');
    if (isPlannedOut || !scoreboard.isUnfinished(index) || skippedAtTurn.has(index)) return 'settled';
    if (refusedAs && isHeldToPlan) return 'unstarted';
    const { failed, running } = scoreboard.progressAmong([index]);
    if (failed + running > 0) return 'started';
    return state.repeated ? 'unknown' : 'unstarted';
  };
  const members = state.members.map((member): MemberStanding => {
    const { index, id, name, resources, heldTo } = member;
    const consent = isHeldToPlan && (member.planned ?? member.consent) ? consentOf(member) : undefined;
    return {
      index,
      id,
      name,
      resources,
      heldTo,
      consent,
      workflowId: fleet.childId(member),
      standing: standingOf(member),
    };
  });
  return { hasBegun: true, hidesEffects: !fleetHas(state, 'boundMembers'), members };
}
