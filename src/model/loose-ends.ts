import { bareId } from '../contract/ids';
import { describeResource, volumeFates } from './effects';
import { definitionOf, observingOf } from './goals';
import type { WriteRequest } from './stored/activities';
import type { Goal } from './stored/goal';
import type { LooseEnd, LooseEnds } from './stored/loose-ends';
import type { Facts, Observation } from './stored/observation';
import { capitalised } from './ui-text';

/** `changing` is still the provider's turn. */
export type Verdict = 'mended' | 'changing' | 'open';

interface Definition {
  /** Follows the target's name. */
  left: string;
  mend: (id: string) => string;
  /** Asked only of what still exists. */
  isMended(observation: Observation): boolean;
}

const isSettled = ({ facts }: Observation): boolean => facts.stage === 'provisioned' || facts.stage === 'free';
const isHeld = ({ facts }: Observation): boolean => (facts.holders?.length ?? 0) > 0;
const finishOrGiveBack = (): string => 'Finish it with provisionHost, or give it back with deprovisionHost';

const definitions: Record<LooseEnd['kind'], Definition> = {
  off: {
    left: 'is not running',
    mend: () => 'Start it with setPower on',
    isMended: ({ facts }) => facts.power === 'on',
  },
  registering: { left: 'is half registered', mend: () => 'Finish it with registerHost', isMended: isSettled },
  allocated: { left: 'is allocated, and not deployed', mend: finishOrGiveBack, isMended: isSettled },
  deploying: { left: 'is not fully deployed', mend: finishOrGiveBack, isMended: isSettled },
  rebuilding: {
    left: 'is half reimaged',
    mend: () => 'Finish it with provisionHost',
    isMended: ({ facts }) => facts.stage === 'provisioned',
  },
  releasing: { left: 'is half torn down', mend: () => 'Finish it with deprovisionHost', isMended: isSettled },
  migration: {
    left: 'has a cold migration that is not confirmed',
    mend: (id) => `Run "openstack server migration confirm ${id}"`,
    isMended: ({ next }) => next.kind === 'reached',
  },
  detached: { left: 'is on neither server', mend: () => 'Attach it with attachVolume', isMended: isHeld },
  undeleted: { left: 'has outlived its server', mend: () => 'Delete it with deleteVolume', isMended: isHeld },
  fleet: { left: 'starts no more members', mend: () => 'Run its job again', isMended: () => false },
};

export function verdictOn({ kind }: LooseEnd, observation: Observation): Verdict {
  const { exists, power, stage } = observation.facts;
  if (!exists || definitions[kind].isMended(observation)) return 'mended';
  const isChanging = kind === 'migration' ? observation.next.kind === 'wait' : power === 'changing' || stage === 'busy';
  return isChanging ? 'changing' : 'open';
}

/** Undefined once it needs no more watching. `isEarly` says that the run's last request may still be at work. */
export function stateAfter({ state }: LooseEnd, verdict: Verdict, isEarly: boolean): LooseEnd['state'] {
  if (verdict === 'mended') return isEarly && state !== 'open' ? 'quiet' : undefined;
  return verdict === 'changing' && isEarly ? (state ?? 'quiet') : 'open';
}

/** What is left, why, and how to mend it. */
export function describeLooseEnd({ by, ending }: LooseEnds, { kind, target, state }: LooseEnd): string {
  const { left, mend } = definitions[kind];
  const subject = target.kind === 'fleet' ? 'the fleet' : describeResource({ ...target, kind: target.kind });
  const why = `its ${by.workflow} ${ending}`;
  if (state !== 'open' && kind !== 'fleet')
    return `${capitalised(why)}, and no worker has read whether ${subject} ${left}`;
  return `${capitalised(subject)} ${left}: ${why}. ${mend(target.id)}`;
}

export function leftOff(cloud: string, kind: 'server' | 'host', id: string): LooseEnd {
  return { kind: 'off', target: { kind, id }, read: { cloud, goal: observingOf(kind, id) } };
}

/** What an operation is for decides whether a stop or a detach is its end, or only a step. */
export interface Purpose {
  setsPower: boolean;
  movesVolume: boolean;
}

/** Follows one run's reads and writes in their order, and keeps what it has begun and not seen finished. */
export class Unfinished {
  private readonly byTarget = new Map<string, LooseEnd>();
  private readonly seen = new Map<string, Facts>();

  constructor(private readonly purpose: Purpose) {}

  get ends(): LooseEnd[] {
    return [...this.byTarget].map(([id, end]) => ({
      ...end,
      target: { name: this.seen.get(id)?.name, ...end.target },
    }));
  }

  /** For a write that may have reached the provider. */
  wrote(request: Pick<WriteRequest, 'cloud' | 'goal' | 'step'>): void {
    const ends = this.begunBy(request);
    // From here on the run knows which host it was given.
    if (ends.some(({ target }) => target.kind === 'host')) this.drop(({ kind }) => kind === 'allocated');
    for (const end of ends) {
      const id = bareId(end.target.id);
      if (this.byTarget.get(id)?.kind !== 'rebuilding') this.byTarget.set(id, end);
    }
  }

  saw(goal: Goal, { facts, next }: Observation): void {
    const id = bareId(definitionOf(goal).target.id);
    if (facts.exists) this.seen.set(id, { ...this.seen.get(id), ...facts });
    const finish = (targetId: string, ...kinds: LooseEnd['kind'][]): void =>
      this.drop(({ kind, target }) => kinds.includes(kind) && bareId(target.id) === bareId(targetId));
    // Whoever starts a held server has taken charge of its power.
    if (goal.kind === 'serverPower' && goal.offSince && (facts.power === 'on' || facts.sinceOff === 'started'))
      finish(id, 'off');
    if (next.kind !== 'reached') return;
    if ((goal.kind === 'serverPower' || goal.kind === 'hostPower') && goal.power !== 'off') finish(id, 'off');
    if (goal.kind === 'serverGone') finish(id, 'off');
    if (goal.kind === 'hostRegistered') finish(goal.host.name, 'registering');
    if (goal.kind === 'hostProvisioned') finish(id, 'deploying', 'rebuilding');
    if (goal.kind === 'hostReleased') finish(id, 'releasing');
    if (goal.kind === 'migrationConfirmed') finish(id, 'migration');
    if (goal.kind === 'volumeAttached') finish(goal.volumeId, 'detached');
    if (goal.kind === 'volumeGone') finish(id, 'undeleted');
  }

  private drop(isFinished: (end: LooseEnd) => boolean): void {
    for (const [id, end] of this.byTarget) if (isFinished(end)) this.byTarget.delete(id);
  }

  private begunBy({ cloud, goal, step }: Pick<WriteRequest, 'cloud' | 'goal' | 'step'>): LooseEnd[] {
    const { id } = definitionOf(goal).target;
    const host = (kind: LooseEnd['kind'], read = observingOf('host', id)): LooseEnd[] => [
      { kind, target: { kind: 'host', id }, read: { cloud, goal: read } },
    ];
    const volume = (kind: LooseEnd['kind'], volumeId: string, name?: string): LooseEnd => ({
      kind,
      target: { kind: 'volume', id: volumeId, ...(name && { name }) },
      read: { cloud, goal: { kind: 'volumeObserved', volumeId, serverId: id } },
    });
    switch (goal.kind) {
      case 'serverPower':
      case 'hostPower':
        if (goal.power === 'on' || (goal.power === 'off' && this.purpose.setsPower)) return [];
        return [leftOff(cloud, goal.kind === 'hostPower' ? 'host' : 'server', id)];
      case 'serverGone': {
        const facts = this.seen.get(bareId(id)) ?? { exists: true };
        const volumes = volumeFates(goal, facts).asked.map((each) => volume('undeleted', each.id, each.name));
        return facts.power === 'off' ? volumes : [leftOff(cloud, 'server', id), ...volumes];
      }
      case 'volumeDetached':
        return this.purpose.movesVolume ? [volume('detached', goal.volumeId)] : [];
      case 'hostRecorded':
        return host('registering');
      case 'hostAllocated':
        return host('allocated', goal);
      case 'hostProvisioned':
        return host('deploying');
      case 'hostReleased':
        return host(goal.redeploying ? 'rebuilding' : 'releasing');
      case 'serverMoved': {
        const read = { cloud, goal: { ...goal, kind: 'migrationConfirmed' } } as const;
        return step === 'migrate-cold' ? [{ kind: 'migration', target: { kind: 'server', id }, read }] : [];
      }
      default:
        return [];
    }
  }
}
