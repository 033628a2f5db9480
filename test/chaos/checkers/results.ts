import { isFailureType } from '../../../src/contract/failures';
import { effectsOf, isAmong } from '../effects';
import { type Call, describeCall, type Evidence, targetOf, type Truth } from '../evidence';
import { isHookCommand } from '../guests';
import { type Run, takesManyTurns } from '../histories';
import { MAX_LAG_MS } from '../provider-faults';
import { PROTECTED_PREFIX } from '../stage';
import type { Checker } from './finding';

type Claim = [what: string, holds: boolean];

const isGone = ({ state }: Truth) => !state;
const FREE = ['available', 'manageable', 'enroll', 'Ready', 'New'];
const FAILED_WHILE_EMPTY = ['inspect failed', 'Failed commissioning', 'Failed testing'];
const RUNS_IMAGE = ['active', 'Deployed'];

function wasUpgraded({ commands }: Evidence, machine: string, before: number) {
  return commands.some(
    ({ resource, at, notes: { command, failed } }) =>
      resource === machine && at < before && !failed && !isHookCommand(command),
  );
}

/** What a result says, each judged at every moment from the run's last write to its end. */
function claimsOf(evidence: Evidence, run: Run, id: string): Claim[] {
  const { type, input, result } = run;
  const writes = evidence.writesOf(run).filter(({ accepted, resource }) => accepted && resource === id);
  const began = evidence.runsOf(run)[0]!.from - MAX_LAG_MS;
  const was = (resource: string, test: (truth: Truth) => unknown, from = writes.at(-1)?.at ?? began) =>
    evidence.during(resource, from, run.to).some(test);
  const changed = (test: (field: string, to: string | null, cause: string) => boolean) =>
    evidence.momentsOf(id).some(({ change: c }) => c.at >= began && c.at <= run.to && test(c.field, c.to, c.cause));

  const hasVolume = (serverId: string, wanted = true, from?: number) =>
    evidence.momentsOf(serverId)[0]?.change.service === 'nova'
      ? was(serverId, (server) => !!server[`volume ${input.volumeId}`] === wanted, from)
      : was(input.volumeId!, (volume) => (volume.server === serverId) === wanted, from);

  if (result.outcome === 'protected')
    return [['it is protected', was(id, ({ name }) => name?.startsWith(PROTECTED_PREFIX))]];
  if (result.outcome === 'no-longer-matches') return [['it has changed', was(id, (t) => t.deselected || isGone(t))]];
  if (result.outcome === 'not-running') return [['it is not running', was(id, (t) => t.power !== 'on')]];
  if (result.outcome === 'outside-window' || result.outcome === 'stood-back')
    return [['it had no effect', effectsOf(evidence, writes).length === 0]];
  const hasBooted = changed((field, to) => (field === 'power' && to === 'on') || to === 'running');
  switch (type) {
    case 'maintainMachine': {
      const hasWorked = result.outcome === 'maintained';
      // A reset keeps what the earlier run did up to that point.
      const commands = (hasWorked && run.resetAt ? evidence.runsOf(run) : [run]).flatMap((each) =>
        evidence.commandsOf(each),
      );
      const succeeded = commands.flatMap(({ notes }) => (notes.failed ? [] : notes.command));
      return [
        [
          'its commands ran if, and only if, it says so',
          input.run!.every((name) => succeeded.includes(name) === hasWorked),
        ],
        ['it has booted', hasWorked && input.reboot ? result.rebooted && hasBooted : !result.rebooted || hasBooted],
        ['it needed no work', hasWorked || (!!input.onlyIf && wasUpgraded(evidence, id, run.to))],
      ];
    }
    case 'terminateServer':
      if (result.outcome === 'spared' && result.warning?.includes('changed during its hold')) {
        const isOthers = (write: Call) => write.resource === id && write.run !== run && write.at < run.to;
        return [['another run wrote to it', evidence.writes.some(isOthers)]];
      }
      if (result.outcome === 'spared')
        return [['it was started', was(id, (t) => t.power !== 'off' || t.task || t.state === 'ERROR')]];
      return [
        result.outcome === 'soft-deleted'
          ? ['the server is soft-deleted', was(id, ({ state }) => state === 'SOFT_DELETED')]
          : ['the server is gone', was(id, isGone)],
        ...(result.deletedVolumeIds ?? []).map((volume): Claim => [`volume ${volume} is gone`, was(volume, isGone)]),
      ];
    case 'attachVolume':
      return [['the volume is attached', hasVolume(id)]];
    case 'detachVolume':
      return [['the volume is detached', hasVolume(id, false)]];
    case 'moveVolume':
      return [
        [
          'the volume has arrived',
          hasVolume(input.toServerId!, true, evidence.writesOf(run).findLast(({ accepted }) => accepted)?.at),
        ],
      ];
    case 'deleteVolume':
      return [['the volume is gone', was(id, isGone)]];
    case 'setPower':
      if (input.power !== 'reboot') return [[`the power is ${input.power}`, was(id, (t) => t.power === input.power)]];
      return [
        ['the power is on', was(id, ({ power }) => power === 'on')],
        ['it has booted', hasBooted],
      ];
    case 'registerHost':
      if (result.outcome === 'adopted')
        return [['it runs on', was(id, (t) => RUNS_IMAGE.includes(t.state ?? '') && t.power !== 'off')]];
      return [['the record exists', was(id, ({ state }) => state)]];
    case 'inspectHost':
      return [
        ['it was inspected', changed((_, to, cause) => /inspect|commission/.test(cause) && FREE.includes(to ?? ''))],
      ];
    case 'provisionHost':
      return [
        ['it runs the image', was(id, ({ state, image }) => RUNS_IMAGE.includes(state ?? '') && image === input.image)],
      ];
    case 'deprovisionHost': {
      const own = input.expectedTenancy ?? evidence.at(id, began).tenant;
      const hasOther = was(id, ({ tenant }) => tenant && tenant !== own, began);
      if (result.outcome === 'reassigned') return [['it has another tenant', hasOther]];
      const isFree = ({ state, tenant }: Truth) =>
        !state || ([...FREE, ...FAILED_WHILE_EMPTY].includes(state) && !tenant);
      const { reservation } = result;
      const hasLeft = (truth: Truth) =>
        reservation?.state === 'reclaimed' ? truth.tenant && truth.tenant !== id : truth.state === 'free';
      return [
        ['it is free, gone or taken', was(id, isFree) || hasOther],
        ['its record is gone', !result.removed || was(id, isGone)],
        [`its reservation is ${reservation?.state}`, !reservation || was(reservation.id, hasLeft)],
      ];
    }
    default:
      return [];
  }
}

export const successIsTrue: Checker = function* (evidence) {
  for (const run of evidence.runs) {
    if (run.ending !== 'completed' || run.result.outcome === 'planned') continue;
    const resource = targetOf(run.result) || targetOf(run.input);
    for (const [what, holds] of claimsOf(evidence, run, resource)) {
      if (!holds) yield { resource, message: `${run.workflowId} returned ${run.result.outcome}, but not: ${what}` };
    }
  }
};

/** A data volume goes only if a run asked for that, and a held server only once it has stayed off. */
export const dataIsKept: Checker = function* (evidence) {
  for (const [volume, moments] of evidence.moments) {
    const { truth, change } = moments.at(-1)!;
    if (truth.role !== 'data' || !isGone(truth)) continue;
    const hadIt = (server: string) =>
      moments.some((moment) => moment.truth.server === server) ||
      evidence.momentsOf(server).some((moment) => moment.truth[`volume ${volume}`]);
    const asked = ({ type, input, from }: Run) => {
      const { dryRun } = input;
      const doomed = type === 'deleteVolume' ? [input.volumeId] : input.deleteVolumes;
      if (dryRun || !doomed || from > change.at) return false;
      return doomed === true ? hadIt(targetOf(input)) : doomed.includes(volume);
    };
    if (!evidence.runs.some(asked)) yield { resource: volume, message: 'the volume was deleted, and nobody asked' };
  }
  for (const { action, id, write } of effectsOf(evidence)) {
    const { run, at } = write;
    const { hold } = run.input;
    if (!hold || action !== 'delete' || id !== targetOf(run.input)) continue;
    const stop = evidence.writesOf(run).findLast(({ activity }) => activity.goal.kind === 'serverPower');
    const runs = evidence.wasPlain(write, ({ power, state }) => power === 'on' && state !== 'ERROR');
    if (runs || at < (stop?.at ?? run.from) + hold)
      yield { resource: id, message: `${describeCall(write)} did not keep to the hold` };
  }
};

/** A reboot that is listed right after a successful one of the same machine is `unchanged`, and is not started. */
function repeatsReboot({ input, result: { results = [] } }: Run, index: number) {
  const entry = results.find((each) => each.index === index)!;
  // A member that was not started is reported as it was listed, which may be by name.
  const previous = results.findLast((each) => each.index < index && [each.id, each.name].includes(entry.id));
  const isReboot = (place: number) => input.operations?.[place]?.input.power === 'reboot';
  return (
    entry.outcome === 'unchanged' &&
    isReboot(index) &&
    !!previous?.outcome?.endsWith('changed') &&
    isReboot(previous.index)
  );
}

/** However a run ends, it reports every effect that it set going. A fleet reports what its members did. */
export const endingsAreTrue: Checker = function* (evidence) {
  for (const run of evidence.runs) {
    const { workflowId, type, ending, report, result } = run;
    if (!report || takesManyTurns(run)) continue;
    const writes = evidence.writesOf(run);
    for (const effect of effectsOf(evidence, writes).filter((each) => !isAmong(each, report.effects))) {
      const { action, id, write } = effect;
      yield {
        resource: write.resource,
        message: `${workflowId} ended ${ending}, silent on the ${action} of ${id} by ${describeCall(write)}`,
      };
    }
    for (const command of evidence.commandsOf(run)) {
      const name = run.input.run?.find((each) => each === command.notes.command);
      if (name && !report.effects?.some((effect) => effect.command === name))
        yield {
          resource: command.resource,
          message: `${workflowId} ended ${ending}, silent on ${describeCall(command)}`,
        };
    }
    const claimed =
      result.outcome !== 'planned' && result.effects?.find(({ action }) => action !== 'stop' && action !== 'run');
    if (claimed && !run.activities.some((activity) => activity.type === 'write'))
      yield {
        resource: claimed.id,
        message: `${workflowId} claims to ${claimed.action} ${claimed.id}, and wrote nothing`,
      };
    const last = writes.findLast(({ accepted }) => accepted);
    const isStranded = type === 'moveVolume' && ending !== 'completed' && last?.activity.goal.kind === 'volumeDetached';
    if (isStranded && !report.leftBehind?.some((line) => line.includes('volume')))
      yield { resource: writes[0]!.resource, message: `${workflowId} ended ${ending}, silent on where its volume is` };
    for (const entry of run.input.dryRun ? [] : (result.results ?? [])) {
      const outcome = evidence.workflows.get(entry.workflowId)?.at(-1)?.result.outcome;
      const wasDown = () =>
        evidence.during(entry.id!, run.from - MAX_LAG_MS, run.to).some(({ power }) => power !== 'on');
      const isUnneeded =
        entry.outcome === 'unchanged' && run.input.each?.input?.onlyIf && wasUpgraded(evidence, entry.id!, run.to);
      const isSkipped = entry.outcome === 'protected' || isUnneeded || (entry.outcome === 'not-running' && wasDown());
      // A fleet that was reset cannot follow a member that it had started before, and does not repeat it.
      if (run.resetAt && (entry.errorType === 'Conflict' || isSkipped)) continue;
      const isRightlyUnstarted = !outcome && (isSkipped || repeatsReboot(run, entry.index));
      if (entry.outcome !== outcome && !isRightlyUnstarted && result.outcome !== 'rejected')
        yield { message: `${workflowId} says that ${entry.workflowId} returned ${entry.outcome}, and not ${outcome}` };
    }
  }
};

export const failuresAreClear: Checker = function* ({ runs }) {
  for (const { workflowId, input, failure } of runs) {
    if (!failure) continue;
    const { type, message, nonRetryable } = failure;
    // Every input here is valid, so `InvalidInput` would be a fault taken for the caller's mistake.
    if (isFailureType(type) && type !== 'InvalidInput' && nonRetryable && !message.includes('unexpected error'))
      continue;
    yield { resource: targetOf(input), message: `${workflowId} failed with ${type}: ${message}` };
  }
};
