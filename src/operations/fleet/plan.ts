import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { fleetLimits, NO_TENANCY } from '../../contract/limits';
import { cutTo, firstOf, oneLine } from '../../contract/text';
import type { HookPlan } from '../../hooks/definition';
import { stepsAround, warningOf } from '../../hooks/plans';
import { consentTo, keyOf } from '../../model/effects';
import { limitSentences } from '../../model/limits';
import type { FleetMember, MemberEnding, Plan, RawInput } from '../../model/stored/fleet';
import { operationNamed } from '..';
import { endsTenancy, titleOf } from './members';

const MAX_STEPS = 200;
const MAX_STEP_BYTES = 600;
const MAX_STEP_BYTES_WITH_HOOKS = 1200;
const MAX_STEPS_OF_ONE = 20;
/** Above any gravity that a plan without a `job` has stored. */
const LOSS = 4;

export function newPlan(job?: string): Plan {
  return { job, totals: { downtime: 0, dataLoss: 0, refused: 0 }, lines: [] };
}

/** Notes on a member what its dry run found: its name, its host's ID, and the tenancy that it would tear down. */
export function noteFound(member: FleetMember, input: RawInput, dryRun: MemberEnding): void {
  member.name = dryRun.name ? oneLine(dryRun.name, 255) : member.name;
  if (input.hostId) member.id = dryRun.hostId ?? member.id;
  if (endsTenancy({ workflow: member.workflow, input }))
    member.heldTo = (dryRun.dataLoss && dryRun.tenancy) || NO_TENANCY;
}

/** Adds what a member would do, and binds it to those effects. `hooks` are for a dry run that did not plan its own. */
export function addToPlan(plan: Plan, member: FleetMember, dryRun: MemberEnding, hooks: HookPlan[] = []): void {
  const { outcome, errorType, errorMessage = '', effects = [], downtime, dataLoss, needsApproval } = dryRun;
  // A dry run's steps begin with its limits, which the plan names once for all members.
  const steps = dryRun.steps?.slice(limitSentences(dryRun.limits).length) ?? [];
  plan.limits = withNew(plan.limits, dryRun.limits);
  plan.policies = withNew(plan.policies, dryRun.policies);
  const refused = outcome === undefined;
  if (refused) plan.totals.refused++;
  if (downtime) plan.totals.downtime++;
  if (dataLoss) plan.totals.dataLoss++;
  if (needsApproval) plan.needsApproval = true;
  // A plan without a `job` keeps only refused teardowns from starting.
  if (refused && (plan.job || operationNamed(member.workflow).isTeardown)) member.refusedAs = errorType;
  if (outcome === 'not-running') member.notRunning = true;

  const refusal = refused ? `${errorType}: ${oneLine(errorMessage)}` : undefined;
  const warning = oneLine([dryRun.warning ?? [], warningOf(hooks) ?? []].flat().join(' ')) || undefined;
  const keptVolumeIds = dryRun.keptVolumeIds?.length ? dryRun.keptVolumeIds : undefined;
  const policies = dryRun.policies?.length ? dryRun.policies.map(({ name }) => name) : undefined;
  const planned = { effects, refusal, needsApproval, warning, keptVolumeIds, policies };
  if (plan.job) member.planned = planned;
  else member.consent = consentTo(effects);

  // The line may be cut, so the member's own steps come first.
  const ofHooks = hooks.length > 0 ? ['Hooks:', ...stepsAround(hooks, [])] : [];
  const said = refused ? `Refused (${errorType}): ${errorMessage}` : [warning ?? [], steps, ofHooks].flat().join(' ');
  const held = member.heldTo && !refused && member.after === undefined ? ` (tenancy ${member.heldTo})` : '';
  plan.lines.push({
    index: member.index,
    gravity: dataLoss ? LOSS : refused ? 3 : warning ? 2 : downtime ? 1 : 0,
    text: cutTo(hooks.length > 0 ? MAX_STEP_BYTES_WITH_HOOKS : MAX_STEP_BYTES, `${titleOf(member)}${held}: ${said}`),
    detail: { ...(!plan.job && planned), steps: stepsAround(hooks, firstOf(steps, MAX_STEPS_OF_ONE)) },
  });
  if (plan.lines.length >= 2 * fleetLimits.spelledOut) keepGravest(plan);
}

function withNew<Named extends { name: string }>(known: Named[] | undefined, found: Named[] = []): Named[] | undefined {
  const added = found.filter(({ name }) => !known?.some((each) => each.name === name));
  return added.length > 0 ? [...(known ?? []), ...added] : known;
}

/** The effects that a member is held to, as `consentTo` gives them. */
export function consentOf({ consent, planned }: FleetMember): string[] {
  return consent ?? consentTo(planned?.effects ?? []);
}

export function finishPlan(plan: Plan, members: FleetMember[], time: number, shared?: Partial<RawInput>): void {
  keepGravest(plan);
  const policies = (plan.policies ?? []).map(({ name, digest }) => `${name} ${digest}`);
  const bound = plan.job
    ? [plan.job, members.map(boundOf), ...policies.sort()]
    : members.map((member) => boundWithoutJob(member, shared));
  plan.id = bytesToHex(sha256(JSON.stringify(bound))).slice(0, 16);
  if (plan.job) plan.at = new Date(time).toISOString();
}

/** All that the plan holds a member to, beside its input. */
function boundOf({ id, group, planned, heldTo, refusedAs, notRunning }: FleetMember): unknown[] {
  return [id, group, planned?.effects.map(keyOf).sort(), heldTo, refusedAs, notRunning, ...(planned?.policies ?? [])];
}

/** What the `planId` of a plan without a `job` covers. */
function boundWithoutJob({ workflow, input, id, group, consent }: FleetMember, shared?: Partial<RawInput>): unknown[] {
  const power = operationNamed(workflow).power?.({ ...shared, ...input });
  return [workflow, power, input.cloud.trim(), id, group, consent?.toSorted()];
}

function keepGravest({ lines }: Plan): void {
  lines.sort((a, b) => b.gravity - a.gravity || a.index - b.index).splice(fleetLimits.spelledOut);
}

export function stepsOf({ lines }: Plan, total: number): string[] {
  const shown = lines
    .slice(0, MAX_STEPS)
    .sort((a, b) => Number(b.gravity === LOSS) - Number(a.gravity === LOSS) || a.index - b.index);
  const steps = shown.map(({ text }) => text);
  const rest = total - steps.length;
  return rest > 0 ? [...steps, `And ${rest} more, none graver than these. The query plan has them.`] : steps;
}
