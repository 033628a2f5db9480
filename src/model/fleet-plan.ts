import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { fleetLimits, NO_TENANCY } from '../contract/limits';
import { cutTo, firstOf, oneLine } from '../contract/text';
import { consentTo } from './effects';
import { titleOf } from './fleet-members';
import type { FleetMember, MemberEnding, Plan, RawInput } from './stored/fleet';

const MAX_STEPS = 200;
const MAX_STEP_BYTES = 600;
const MAX_STEPS_OF_ONE = 20;
const TEARDOWNS = ['terminateServer', 'deleteVolume', 'deprovisionHost'];

export function newPlan(): Plan {
  return { totals: { downtime: 0, dataLoss: 0, refused: 0 }, lines: [] };
}

/** Notes on a member what its dry run found: its name, its host's ID, and the tenancy that it would tear down. */
export function noteFound(member: FleetMember, { reimage, hostId }: RawInput, dryRun: MemberEnding): void {
  member.name = dryRun.name ? oneLine(dryRun.name, 255) : member.name;
  if (hostId) member.id = dryRun.hostId ?? member.id;
  const tearsDown = member.workflow === 'deprovisionHost' || reimage;
  if (tearsDown) member.heldTo = (dryRun.dataLoss && dryRun.tenancy) || NO_TENANCY;
}

/** Adds what a member would do, and binds it to those effects. */
export function addToPlan(plan: Plan, member: FleetMember, dryRun: MemberEnding): void {
  const { outcome, errorType, errorMessage = '', effects = [], steps = [], downtime, dataLoss, needsApproval } = dryRun;
  const refused = outcome === undefined;
  if (refused) plan.totals.refused++;
  if (downtime) plan.totals.downtime++;
  if (dataLoss) plan.totals.dataLoss++;
  if (needsApproval) plan.needsApproval = true;
  if (refused && TEARDOWNS.includes(member.workflow)) member.refusedAs = errorType;
  member.consent = consentTo(effects);

  const said = refused ? `Refused (${errorType}): ${errorMessage}` : steps.join(' ');
  const held = member.heldTo && !refused && member.after === undefined ? ` (tenancy ${member.heldTo})` : '';
  const refusal = refused ? `${errorType}: ${oneLine(errorMessage)}` : undefined;
  plan.lines.push({
    index: member.index,
    gravity: refused ? 3 : dataLoss ? 2 : downtime ? 1 : 0,
    text: cutTo(MAX_STEP_BYTES, `${titleOf(member)}${held}: ${said}`),
    detail: { effects, steps: firstOf(steps, MAX_STEPS_OF_ONE), refusal, needsApproval },
  });
  if (plan.lines.length >= 2 * fleetLimits.spelledOut) keepGravest(plan);
}

export function finishPlan(plan: Plan, members: FleetMember[], shared?: Partial<RawInput>): void {
  keepGravest(plan);
  // A reboot and a power-off have the same effect.
  const bound = members.map(({ workflow, input, id, group, consent }) => {
    return [workflow, input.power ?? shared?.power, input.cloud.trim(), id, group, consent?.toSorted()];
  });
  plan.id = bytesToHex(sha256(JSON.stringify(bound))).slice(0, 16);
}

function keepGravest({ lines }: Plan): void {
  lines.sort((a, b) => b.gravity - a.gravity || a.index - b.index).splice(fleetLimits.spelledOut);
}

export function stepsOf({ lines }: Plan, total: number): string[] {
  const shown = lines.slice(0, MAX_STEPS).sort((a, b) => a.index - b.index);
  const steps = shown.map(({ text }) => text);
  const rest = total - steps.length;
  return rest > 0 ? [...steps, `And ${rest} more, none graver than these.`] : steps;
}
