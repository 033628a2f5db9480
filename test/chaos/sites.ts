import { disruptiveCommands, effectsOf, isForHook } from './effects';
import { type Evidence, type Sent, targetOf, type Truth } from './evidence';
import type { Run } from './histories';
import { groupBy } from './tally';

/** A stop of a site's machine, or a command on it. */
export type Disruption = Sent & { machine: string };

/** Down by the provider's account, or by that of the Node or the compute service. */
export function isBroken({ state, power, ready = 'True', forcedDown }: Truth) {
  return power !== 'on' || !['ACTIVE', 'active'].includes(state ?? '') || ready !== 'True' || forcedDown === 'true';
}

export function isUnwell(truth: Truth) {
  return isBroken(truth) || truth.guest === 'sick';
}

/** Cordoned or disabled. */
export function isMarked({ cordon = 'none', service }: Truth) {
  return cordon !== 'none' || service === 'disabled';
}

/** What the journal says of the sites: which machines they have, and what each run did to them. */
export class Sites {
  /** In order of time. */
  readonly disruptions: Disruption[];
  /** The first of each run, which is the one that limits and windows decide on. */
  readonly firstDisruptions: Disruption[];
  readonly machines: string[];
  private readonly runsByMachine: Map<string, Run[]>;

  constructor(private readonly evidence: Evidence) {
    this.machines = [...evidence.moments.keys()].filter((id) => this.layoutOf(id).site);
    const stops = effectsOf(evidence).map(({ write }) => write);
    this.disruptions = [...stops, ...disruptiveCommands(evidence)]
      .filter(({ resource }) => this.layoutOf(resource).site)
      .map((sent) => ({ ...sent, machine: sent.resource }))
      .sort((one, other) => one.at - other.at);
    this.firstDisruptions = [...groupBy(this.disruptions, ({ run }) => run.runId).values()].map(([first]) => first!);
    const runs = evidence.runs.filter(({ input }) => !input.dryRun);
    this.runsByMachine = groupBy(runs, ({ input }) => targetOf(input));
  }

  /** The facts that never change: `site`, `name`, `hooks`, `policy` and `controlPlane`. */
  layoutOf(machine: string) {
    return this.evidence.at(machine, Infinity);
  }

  neighboursOf(machine: string) {
    const { site } = this.layoutOf(machine);
    return this.machines.filter((other) => other !== machine && this.layoutOf(other).site === site);
  }

  runsOn(machine: string) {
    return this.runsByMachine.get(machine) ?? [];
  }

  /** For each turn in which the run took the machine out: from its first write or command until its last is over. */
  outingsOf(run: Run) {
    const { evidence } = this;
    if (run.input.power === 'on') return [];
    const writes = evidence.writesOf(run).filter(({ accepted }) => accepted);
    const disrupts = this.disruptions.some((each) => each.run === run);
    const deeds = [...writes.filter((write) => disrupts || isForHook(write)), ...evidence.commandsOf(run)];
    return [...groupBy(deeds, ({ activity }) => activity.ticket ?? '').values()].map((turn) => ({
      from: Math.min(...turn.map(({ at }) => at)),
      to: Math.max(...turn.map((deed) => this.endOf(deed))),
    }));
  }

  /** A write is over when the machine that it took down is back, or its run has stopped looking. */
  private endOf({ run, resource, place, at, notes }: Sent) {
    if (notes.endedAt) return Number(notes.endedAt);
    if (!this.layoutOf(resource).site) return at;
    const later = this.evidence.momentsOf(resource).filter(({ change }) => change.sequence > place);
    const down = later.findIndex(({ truth }) => isBroken(truth));
    if (down < 0) return at;
    const back = later.slice(down).find(({ truth }) => !isBroken(truth))?.change.at ?? Infinity;
    return Math.max(at, Math.min(back, run.activities.at(-1)!.to));
  }
}
