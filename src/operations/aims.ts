// What each operation is meant to bring about, so that a later success can be held against a failure.
import { bareId } from '../contract/ids';
import { type OperationName, operationNamed } from '.';
import { type Parsed, type Result, results } from './schemas';

type Fact = [subject: string | undefined, state: string];
type Facts = (Fact | false | undefined)[];

interface Rules<Name extends OperationName> {
  /** A success proves these too, unless there is `proves`. */
  aims(input: Parsed<Name>): Facts;
  proves?(input: Parsed<Name>, result: Result<Name>, aims: Facts): Facts;
}

const TORN_DOWN = 'torn down';

/** `already-gone` found nothing, perhaps in the wrong region or project. `reassigned` met a tenant that it left alone. */
const PROVE_NOTHING = ['planned', 'abandoned', 'spared', 'already-gone', 'reassigned'];

const rules: { [Name in OperationName]: Rules<Name> } = {
  terminateServer: {
    aims: ({ serverId, force, deleteVolumes }) => [
      [serverId, TORN_DOWN],
      force && [serverId, 'past restoring'],
      deleteVolumes === true && [serverId, 'without its volumes'],
      ...(Array.isArray(deleteVolumes) ? deleteVolumes : []).map((id): Fact => [id, TORN_DOWN]),
    ],
    proves: ({ serverId }, { outcome, deletedVolumeIds }, aims) => [
      ...aims,
      outcome === 'deleted' && [serverId, 'past restoring'],
      ...deletedVolumeIds.map((id): Fact => [id, TORN_DOWN]),
    ],
  },
  attachVolume: { aims: ({ volumeId, serverId }) => [[volumeId, `on ${bareId(serverId)}`]] },
  detachVolume: { aims: ({ volumeId, serverId }) => [[volumeId, `off ${bareId(serverId)}`]] },
  moveVolume: {
    aims: ({ volumeId, toServerId }) => [[volumeId, `on ${bareId(toServerId)}`]],
    proves: ({ volumeId }, { fromServerId }, aims) => [
      ...aims,
      fromServerId !== undefined && [volumeId, `off ${bareId(fromServerId)}`],
    ],
  },
  deleteVolume: { aims: ({ volumeId }) => [[volumeId, TORN_DOWN]] },
  setPower: {
    aims: ({ serverId, hostId, power }) => [[serverId ?? hostId, power]],
    proves: ({ serverId, hostId, power }, _, aims) => [...aims, power === 'reboot' && [serverId ?? hostId, 'on']],
  },
  maintainMachine: {
    aims: ({ serverId, hostId, run = [], reboot, rebootIf }) => [
      ...run.map((command): Fact => [serverId ?? hostId, `has run ${command}`]),
      reboot && [serverId ?? hostId, 'reboot'],
      rebootIf !== undefined && [serverId ?? hostId, `reboot if ${rebootIf}`],
    ],
    // A no from `onlyIf` does not show that an earlier run got to its end.
    proves: ({ serverId, hostId, onlyIf }, { outcome, rebooted }, aims) =>
      onlyIf && outcome === 'unchanged' ? [] : [...aims, rebooted && [serverId ?? hostId, 'reboot']],
  },
  registerHost: {
    aims: ({ name, tags = [], zone }) => [
      [name, 'registered'],
      ...tags.map((tag): Fact => [name, `tagged ${tag}`]),
      zone !== undefined && [name, `in ${zone}`],
    ],
  },
  inspectHost: { aims: ({ hostId }) => [[hostId, 'inspected']] },
  provisionHost: { aims: ({ hostId, image }) => [[hostId, `runs ${image}`]] },
  deprovisionHost: {
    aims: ({ hostId, erase, remove }) => [
      [hostId, 'free'],
      erase !== false && [hostId, 'cleaned'],
      remove && [hostId, 'removed'],
    ],
    proves({ hostId }, { outcome, warning }, aims) {
      if (outcome === 'deprovisioned') return [...aims, [hostId, TORN_DOWN]];
      // Its warning says that it found no such host.
      return warning ? [] : aims;
    },
  },
};

/** What one operation set out to do. */
export interface Aim {
  /** The bare IDs or names of what it is about. */
  resources: string[];
  /** It is met by a run that proves all the facts of any one of these. */
  ways: string[][];
}

export function aimOf<Name extends OperationName>(workflow: Name, input: Parsed<Name>): Aim {
  const facts = stated(rules[workflow].aims(input));
  const definition = operationNamed(workflow);
  const subjects = [definition.target(input).id, ...facts.map(([subject]) => subject)];
  const resources = [...new Set(subjects.flatMap((id) => (id ? bareId(id) : [])))];
  // Nothing tells which host a failed allocation would have chosen.
  if (resources.length === 0) return { resources, ways: [] };
  const needless = definition.isTeardown ? [] : resources.map((id): Fact[] => [[id, TORN_DOWN]]);
  return { resources, ways: [facts, ...needless].map((way) => way.map((fact) => keyOf(input.cloud, fact))) };
}

/** The facts that a completed run has proved. */
export function proofOf<Name extends OperationName>(
  workflow: Name,
  input: Parsed<Name>,
  result: Result<Name>,
): Set<string> {
  const { outcome, unhealthy, name, hostId } = result as Result<OperationName> & { hostId?: string };
  // A fleet's member can also end without its turn, with an outcome that is not its operation's.
  const outcomes: string[] = results[workflow].shape.outcome.options;
  if (unhealthy || !outcomes.includes(outcome) || PROVE_NOTHING.includes(outcome)) return new Set();
  const own: Rules<Name> = rules[workflow];
  const aims = own.aims(input);
  const facts = stated(own.proves?.(input, result, aims) ?? aims);
  // A host may have been asked for by its name or by its ID.
  const aliases = hostId ? [hostId, name] : [];
  return new Set(
    facts.flatMap(([subject, state]) =>
      [subject, ...aliases].flatMap((id) => (id ? keyOf(input.cloud, [id, state]) : [])),
    ),
  );
}

export function meets(proof: Set<string>, { ways }: Aim): boolean {
  return ways.some((facts) => facts.every((fact) => proof.has(fact)));
}

function stated(facts: Facts): Fact[] {
  return facts.filter((fact) => Array.isArray(fact));
}

function keyOf(cloud: string, [subject = '', state]: Fact): string {
  return JSON.stringify([cloud, bareId(subject), state]);
}
