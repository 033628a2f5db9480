import { isFailureType } from '../../../src/contract/failures';
import { type Evidence, targetOf, type Truth } from '../evidence';
import type { Run } from '../histories';
import { MAX_LAG_MS } from '../provider-faults';
import type { Checker } from './finding';

type Claim = [what: string, holds: boolean];

const isGone = ({ state }: Truth) => !state;
const FREE = ['available', 'manageable', 'enroll', 'Ready', 'New'];
const FAILED_WHILE_EMPTY = ['inspect failed', 'Failed commissioning', 'Failed testing'];
const RUNS_IMAGE = ['active', 'Deployed'];

/** What a result says, each judged at every moment from the run's last write to its end. */
function claimsOf(evidence: Evidence, run: Run, id: string): Claim[] {
  const { type, input, result } = run;
  const writes = evidence.writesOf(run).filter(({ accepted, resource }) => accepted && resource === id);
  const began = run.from - MAX_LAG_MS;
  const was = (resource: string, test: (truth: Truth) => unknown, from = writes.at(-1)?.at ?? began) =>
    evidence.during(resource, from, run.to).some(test);
  const changed = (test: (field: string, to: string | null, cause: string) => boolean) =>
    evidence.momentsOf(id).some(({ change: c }) => c.at >= began && c.at <= run.to && test(c.field, c.to, c.cause));

  switch (type) {
    case 'terminateServer':
      return [
        ['the server is gone', was(id, isGone)],
        ...(result.deletedVolumeIds ?? []).map((volume): Claim => [`volume ${volume} is gone`, was(volume, isGone)]),
      ];
    case 'attachVolume':
    case 'detachVolume': {
      const { volumeId = '' } = input;
      const wanted = type === 'attachVolume';
      const onNova = evidence.momentsOf(id)[0]?.change.service === 'nova';
      const holds = onNova
        ? was(id, (server) => !!server[`volume ${volumeId}`] === wanted)
        : was(volumeId, (volume) => (volume.server === id) === wanted);
      return [[`the volume is ${wanted ? 'attached' : 'detached'}`, holds]];
    }
    case 'setPower':
      if (input.power !== 'reboot') return [[`the power is ${input.power}`, was(id, (t) => t.power === input.power)]];
      return [
        ['the power is on', was(id, ({ power }) => power === 'on')],
        ['it has booted', changed((field, to) => (field === 'power' && to === 'on') || to === 'running')],
      ];
    case 'registerHost':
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
    const resource = targetOf(run.result);
    for (const [what, holds] of claimsOf(evidence, run, resource)) {
      if (!holds) yield { resource, message: `${run.workflowId} returned ${run.result.outcome}, but not: ${what}` };
    }
  }
};

/** A data volume goes only if a termination asked for that. */
export const dataIsKept: Checker = function* (evidence) {
  for (const [volume, moments] of evidence.moments) {
    const { truth, change } = moments.at(-1)!;
    if (truth.role !== 'data' || !isGone(truth)) continue;
    const hadIt = (server: string) =>
      moments.some((moment) => moment.truth.server === server) ||
      evidence.momentsOf(server).some((moment) => moment.truth[`volume ${volume}`]);
    const asked = ({ input, from }: Run) => {
      const { deleteVolumes: doomed, dryRun } = input;
      if (dryRun || !doomed || from > change.at) return false;
      return doomed === true ? hadIt(targetOf(input)) : doomed.includes(volume);
    };
    if (!evidence.runs.some(asked)) yield { resource: volume, message: 'the volume was deleted, and nobody asked' };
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
