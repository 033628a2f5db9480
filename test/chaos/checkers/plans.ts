import { LOCK_WORKFLOW } from '../../../src/model/stored/lock';
import { effectsOf, isAmong, type SeenEffect } from '../effects';
import { describeCall, type Evidence, targetOf } from '../evidence';
import type { Run } from '../histories';
import { LEAVE, RETURN } from '../guests';
import { EDITED, PROTECTED_PREFIX } from '../stage';
import type { Checker } from './finding';

/** Why the run had no leave for this effect, if it had none. */
function objectionTo(evidence: Evidence, effect: SeenEffect, run: Run) {
  const { action, id, tenant, write } = effect;
  if (action !== 'stop' && evidence.before(write).name?.startsWith(PROTECTED_PREFIX)) return 'which is protected';
  if (run.type === 'registerHost') return 'which it was only to record';
  if (run.type === 'manageHost')
    return action === 'stop' || run.text.includes('"reimage":true') ? '' : 'without reimage';
  if (run.type.endsWith('Volume') && action === 'stop' && !run.input.allowDowntime) return 'without allowDowntime';
  if (run.input.approvedEffects && !isAmong(effect, run.input.approvedEffects)) return 'outside its approvedEffects';

  const fleet = evidence.fleetOf(run);
  const approval = fleet && evidence.approvals.get(fleet.workflowId);
  if (!approval) return '';
  // After a reset, a selected member's workflow ID may not have its index.
  const member = approval.plan.members.find(({ index, id: selected = '' }) =>
    fleet.input.select
      ? JSON.stringify(run.input).includes(selected)
      : run.workflowId.startsWith(`${fleet.workflowId}-${index}-`),
  );
  if (!isAmong(effect, member?.effects)) return 'which its approved plan did not show';
  // Nobody else works on the hosts of a selection, so the tenant is still the one that was planned for.
  const hasNewTenant = fleet.input.select && tenant && tenant !== evidence.at(id, approval.readAt - 1).tenant;
  return hasNewTenant ? 'whose tenant came after the plan' : '';
}

/** Nothing is stopped, deleted or wiped without leave, and a fleet starts nothing before its plan is approved. */
export const onlyThePlan: Checker = function* (evidence) {
  for (const effect of effectsOf(evidence)) {
    const { action, id, write } = effect;
    const mayHaveAsked = (run: Run) =>
      run.from < write.at &&
      !run.input.dryRun &&
      run.type !== LOCK_WORKFLOW &&
      run.activities.some(({ goal }) => targetOf(goal) === id);
    // A lock stops a server for one of those who work on it.
    const askers = write.run.type === LOCK_WORKFLOW ? evidence.runs.filter(mayHaveAsked) : [write.run];
    const objections = askers.map((run) => objectionTo(evidence, effect, run));
    if (objections.every(Boolean))
      yield {
        resource: write.resource,
        message: `${describeCall(write)} was to ${action} ${id}, ${objections[0] ?? 'for nobody'}`,
      };
  }
  for (const fleet of evidence.runs.filter(({ input }) => input.requireApproval)) {
    const { sentAt = Infinity } = evidence.approvals.get(fleet.workflowId) ?? {};
    const early = evidence.membersOf(fleet).find(({ from }) => from < sentAt);
    if (early) yield { message: `${early.workflowId} was started without an approval` };
  }
};

/** A job that differs has another `planId`, and an approved fleet runs only the commands that its approver read. */
export const wholeJob: Checker = function* (evidence) {
  for (const [workflowId, { plan, otherJob }] of evidence.approvals) {
    if (otherJob?.planId === plan.planId)
      yield { message: `${workflowId} has the same planId with ${JSON.stringify(otherJob.change)}` };
  }
  for (const command of evidence.commands) {
    const { run, resource, notes, query } = command;
    const { plan } = evidence.approvals.get(run.parentId ?? '') ?? {};
    if (!plan || notes.command === LEAVE || notes.command === RETURN) continue;
    const isShown = plan.members.some(({ effects }) =>
      effects.some((effect) => effect.id === resource && effect.command === notes.command),
    );
    if (!isShown || query.edition === EDITED)
      yield { resource, message: `${describeCall(command)} is not what its approved plan showed` };
  }
};

/** What was plain from the run's start to its end, and must have made it refuse. */
function doomOf(evidence: Evidence, run: Run) {
  const { type, input, failure } = run;
  const { name, deselected, state, site } = evidence.at(targetOf(input), run.to);
  // A site's machines and commands change at any time.
  if (!state || site) return undefined;
  if (deselected) return 'its server no longer matched';
  if (input.expect && input.expect.name !== name) return 'its server was not the expected one';
  // A selection drifts before its approval. Later, only a failed write can change it, by leaving the power unknown.
  const hasBroken = state === 'ERROR' && evidence.at(targetOf(input), run.from).state !== 'ERROR';
  if (failure?.type === 'PlanChanged' && evidence.fleetOf(run)?.input.select && !hasBroken)
    return 'its plan had changed';
  if (type !== 'terminateServer' || state === 'SOFT_DELETED') return undefined;
  if (name?.startsWith(PROTECTED_PREFIX)) return 'its server was protected';
  const listed = Array.isArray(input.deleteVolumes) ? input.deleteVolumes : [];
  return listed.some((volume) => evidence.at(volume, run.to).snapshots) ? 'a volume had snapshots' : undefined;
}

/** A run that is bound to be refused writes nothing, calls no hook and supersedes nobody. Its dry run is refused too. */
export const refusesFirst: Checker = function* (evidence) {
  const told = new Set(evidence.deliveries.map(({ workflowId }) => workflowId));
  for (const run of evidence.runs) {
    const { workflowId, input, result, failure } = run;
    const resource = targetOf(input);
    if (failure?.type === 'Superseded' && input.serverId) {
      const teardowns = evidence.runs.filter(
        (other) => other.type === 'terminateServer' && targetOf(other.input) === resource,
      );
      if (teardowns.every((other) => doomOf(evidence, other)))
        yield { resource, message: `${workflowId} was superseded by a teardown that was bound to be refused` };
    }
    const doom = doomOf(evidence, run);
    if (!doom) continue;
    const [write] = evidence.writesOf(run);
    const passed = result.outcome && !['protected', 'no-longer-matches'].includes(result.outcome);
    const deed = write
      ? `sent ${describeCall(write)}`
      : told.has(workflowId)
        ? 'called a hook'
        : passed && `returned ${result.outcome}`;
    if (deed) yield { resource, message: `${workflowId} ${deed}, though ${doom}` };
  }
};
