import { ChildWorkflowFailure, getExternalWorkflowHandle, startChild } from '@temporalio/workflow';
import { bareId } from '../../contract/ids';
import type { Match } from '../../contract/match';
import { messageOf } from '../../contract/text';
import { endingOfFailure, endingOfResult } from '../../model/member-ending';
import type { ChildRun, FleetMember, MemberEnding, RawInput } from '../../model/stored/fleet';
import { formerNames, type RenamedActivity } from '../../model/stored/former-names';
import { MEMBER_TURN_SIGNAL, type Membership } from '../../model/stored/membership';
import { capitalised, staticSummaryOf, withNames } from '../../model/ui-text';
import { operationNamed } from '../../operations';
import { consentOf } from '../../operations/fleet/plan';
import { watchToTheEnd } from '../engine/activities';
import { fleetHas } from '../replay/changes';
import { reading } from './activities';
import { areTwoPeople } from './controls';
import type { Fleet } from './fleet';
import { dryRunInput } from './followers';
import { limitOn } from './roster';

const MAX_YOUNG_WATCHES = 100;

export interface Started {
  runId?: string;
  ending: Promise<MemberEnding>;
}

/** Never rejects: a child that cannot start has failed. */
export async function start(fleet: Fleet, member: FleetMember): Promise<Started> {
  const { stage, repeated } = fleet.state;
  const planning = stage === 'planning';
  const refused = endingAsPlanned(fleet, member);
  if (refused) return { ending: Promise.resolve(refused) };
  const workflowId = fleet.childId(member);
  const mayHaveRun = repeated && !planning && !member.putBack;
  try {
    const child = await startChild(member.workflow, {
      workflowId,
      workflowIdReusePolicy: mayHaveRun ? 'REJECT_DUPLICATE' : undefined,
      taskQueue: member.taskQueue || undefined,
      args: argumentsFor(fleet, member),
      staticSummary: labelOf(fleet, member),
      // A task that dies with its worker waits this long, and the default of 10 s would be the slowest part of recovery.
      workflowTaskTimeout: '8s',
      // Continuing as new closes this run, and must not touch its children.
      parentClosePolicy: 'ABANDON',
      cancellationType: 'ABANDON',
    });
    const runId = child.firstExecutionRunId;
    // A cancellation carries no details, so what it left has to be asked for.
    const explained = (ending: MemberEnding): MemberEnding | Promise<MemberEnding> =>
      ending.errorType === 'Cancelled' && fleetHas(fleet.state, 'boundMembers') && !planning
        ? awaitEnding(fleet, { workflowId, runId })
        : ending;
    return { runId, ending: child.result().then(endingOfResult, endingOfError).then(explained) };
  } catch (error) {
    const isTaken = error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError';
    const errorMessage = mayHaveRun
      ? `Workflow ${workflowId} was started before this fleet was retried or reset, and is not repeated.`
      : `Workflow ${workflowId} is still running, perhaps for an earlier fleet of this ID.`;
    return { ending: Promise.resolve(isTaken ? { errorType: 'Conflict', errorMessage } : endingOfError(error)) };
  }
}

/** Such as "Reboot server web-1 in zone-a". */
function labelOf(fleet: Fleet, member: FleetMember): string {
  const { workflow, id = '', name, group } = member;
  const title = operationNamed(workflow).words.title(fleet.inputOf(member));
  const named = capitalised(withNames(title, new Map(name ? [[bareId(id), name]] : [])));
  return staticSummaryOf(
    `${fleet.state.stage === 'planning' ? 'Dry run: ' : ''}${named}${group ? ` in ${group}` : ''}`,
  );
}

/** For a member that is not to be started, because of what its plan showed. */
export function endingAsPlanned(
  { state: { select, stage }, isHeldToPlan }: Fleet,
  { refusedAs, repeats, notRunning, unneeded, planned }: FleetMember,
): MemberEnding | undefined {
  if ((repeats && stage === 'running') || unneeded) return { outcome: 'unchanged' };
  if (notRunning) return { outcome: 'not-running' };
  if (select && refusedAs === 'Protected') return { outcome: 'protected', warning: planned?.refusal };
  if (!refusedAs || !isHeldToPlan) return undefined;
  return {
    errorType: refusedAs,
    errorMessage: `It was not started, as the plan showed it as refused. ${planned?.refusal ?? ''}`.trim(),
  };
}

function argumentsFor(fleet: Fleet, member: FleetMember): unknown[] {
  const { stage, settings } = fleet.state;
  const given = fleet.inputOf(member);
  const input = {
    ...(stage === 'planning' ? dryRunInput(given, member, fleet.state.members) : heldInput(given, member)),
    reason: given.reason ?? settings.reason,
    requestedBy: given.requestedBy ?? settings.requestedBy,
  };
  const membership = stage === 'planning' ? { index: member.index } : membershipOf(fleet, member);
  if (fleetHas(fleet.state, 'boundMembers')) return [input, { membership }];
  // Such a fleet holds its members to no plan, but they too wait in line, and uncounted.
  return [input, { membership: { index: member.index, notifies: true } satisfies Membership }];
}

/** With the host that the plan found in place of its name, and the only tenancy that may be torn down. */
function heldInput(given: RawInput, { workflow, id, heldTo }: FleetMember): RawInput {
  const input = given.hostId ? { ...given, hostId: id } : given;
  const { tenancy } = operationNamed(workflow);
  return tenancy && heldTo !== undefined ? { ...input, ...tenancy.limitTo(input, heldTo) } : input;
}

function membershipOf(fleet: Fleet, member: FleetMember): Membership {
  const { state, calendar, isHeldToPlan } = fleet;
  const { index, id = '' } = member;
  const { settings, select, steering, plan, shared } = state;
  const { selection } = operationNamed(member.workflow);
  const approvedBy = settings.requireApproval ? steering.approval?.by : undefined;
  const { name, tags, zone, power, unattached, olderThan, includeManaged } = select ?? {};
  const except = exceptFor(id, select?.except);
  return {
    index,
    effects: isHeldToPlan ? consentOf(member) : undefined,
    showsDetach: state.showsDetach,
    approvedBy,
    secondPerson: areTwoPeople(settings.requestedBy, approvedBy) || undefined,
    select: select && { ids: [id], name, tags, zone, power, unattached, olderThan, includeManaged, except },
    onlyIfRunning: (!!plan.job && select && selection && selection.needsRunning(shared ?? {})) || undefined,
    startBy: calendar.now?.closesAt,
    stoodBack: member.stoodBack,
    limit: limitOn(fleet, member),
  };
}

/** Without a list of IDs, which may be long, and which leaves out nobody who is not on it. */
function exceptFor(id: string, except: Match | undefined): Match | undefined {
  if (!except?.ids) return except;
  return except.ids.some((other) => bareId(other) === bareId(id)) ? { ...except, ids: [id] } : undefined;
}

export function awaitEnding({ state, children }: Fleet, child: ChildRun): Promise<MemberEnding> {
  const name = nameOf(state, 'awaitMemberEnding');
  // Each watch that ages adds history. A thousand would fill it, and the next run would begin them all again.
  const isYoung = fleetHas(state, 'backgroundReads') && children.size <= MAX_YOUNG_WATCHES;
  return watchToTheEnd<MemberEnding>(name, `Wait for ${child.workflowId}`, child, isYoung).catch(endingOfError);
}

export function awaitQueued({ state }: Fleet, child: ChildRun): Promise<boolean> {
  return reading(`Let ${child.workflowId} queue first`)[nameOf(state, 'awaitMemberQueued')](child);
}

/** Typed as the name of today, since a worker serves both with one function. */
function nameOf<Name extends RenamedActivity>(state: Fleet['state'], name: Name): Name {
  return fleetHas(state, 'renamedActivities') ? name : (formerNames[name] as string as Name);
}

export function askToCancel({ workflowId, runId }: ChildRun): Promise<void> {
  // This fails only for a child that has ended already.
  return getExternalWorkflowHandle(workflowId, runId)
    .cancel()
    .catch(() => undefined);
}

/** Tells a member that is in line to go on, or to stand back. */
export function answer({ workflowId, runId }: ChildRun, mayGo: boolean): Promise<void> {
  return getExternalWorkflowHandle(workflowId, runId)
    .signal(MEMBER_TURN_SIGNAL, mayGo)
    .catch(() => undefined);
}

function endingOfError(error: unknown): MemberEnding {
  if (error instanceof ChildWorkflowFailure) return endingOfFailure(error.cause);
  return { errorType: 'OperationFailed', errorMessage: messageOf(error) };
}
