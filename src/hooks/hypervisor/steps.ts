import { SECOND } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import type { Phase } from '../../contract/messages';
import type { ComputeService, HypervisorGoal } from '../../model/stored/hypervisor';
import type { Observation } from '../../model/stored/observation';
import { pause } from '../../workflows/engine/scopes';
import type { HookSpec } from '..';
import type { AfterCall, AfterResult, HookCall, HookPlan, HookSteps } from '../definition';
import type { HookRun } from '../run';
import { Migrations } from './migrations';
import { namesOf, planHypervisor, type Task } from './plan';
import { isOurs, observeOrRefuse, ownReason, serviceIn } from './service';

/** Gives a server that was scheduled just before the service was disabled time to appear. */
const BETWEEN_LISTS_MS = 2 * SECOND;
const MAX_ROUNDS = 10;

/** Empties a Nova compute host before its machine goes down, and puts it back to work afterwards. */
export class HypervisorSteps implements HookSteps {
  private readonly migrations: Migrations;
  /** Set by `plan`, unless the operation leaves the machine as it is. */
  private task?: Task;
  /** Whether the service was disabled before this run came. */
  private foundDisabled = true;
  /** The service is disabled, or is to be. */
  private isMarked = false;
  private disabledAt?: string;

  constructor(
    private readonly run: HookRun,
    private readonly spec: HookSpec<'hypervisor'>,
  ) {
    this.migrations = new Migrations(run, spec.cloud);
  }

  async plan({ machine }: HookCall): Promise<HookPlan> {
    const { task, ...plan } = await planHypervisor(this.run, this.spec, machine);
    this.task = task;
    this.isMarked = plan.mark !== undefined;
    return plan;
  }

  async before(): Promise<void> {
    if (this.task?.kind !== 'drain') return;
    const { host } = this.task;
    await this.disable(host);
    for (let rounds = 0, wasEmpty = false; ;) {
      const goal = { kind: 'computeHostSettled', computeHost: host, disabledAt: this.disabledAt } as const;
      const { guests = [] } = (await this.reach(goal, 'before-hooks')).facts;
      if (guests.length === 0 && wasEmpty) return;
      wasEmpty = guests.length === 0;
      if (wasEmpty) await pause(BETWEEN_LISTS_MS, `Pause before listing the servers on ${host} again`);
      else if (++rounds <= MAX_ROUNDS) await this.migrations.moveAll(guests, host);
      else throw new Refusal('Conflict', `servers keep arriving on ${host}: ${namesOf(guests)}`);
    }
  }

  async confirm(): Promise<void> {
    if (this.task?.kind !== 'drain') return;
    const { host } = this.task;
    const observation = await this.observe({
      kind: 'computeHostSettled',
      computeHost: host,
      disabledAt: this.disabledAt,
    });
    const { facts, next } = observation;
    if (facts.guests?.length)
      throw new Refusal('Conflict', `${host} is no longer empty: it has ${namesOf(facts.guests)}`);
    if (next.kind === 'wait')
      throw new Refusal('Conflict', `${host} is not sure to stay empty, because of ${next.for}`);
    if (!serviceIn(observation).disabled) throw new Refusal('Conflict', `someone has enabled compute service ${host}`);
  }

  async after({ state, failed, healthy }: AfterCall): Promise<AfterResult | void> {
    if (!this.task) return;
    const { kind, host } = this.task;
    const mustReport = state === 'restarted' || state === 'reimaged' || state === 'maintained';
    if (healthy && (mustReport || (state === 'untouched' && kind === 'lift' && !failed))) {
      const service = await this.awaitReport(host);
      if (await isOurs(this.run, service)) await this.enable(host, service.disabledReason);
    } else if (healthy && state === 'untouched' && !this.foundDisabled) {
      await this.enable(host);
    }
    await this.migrations.confirmAbandoned(host);
    return { keptOut: !healthy && this.isMarked };
  }

  private async disable(host: string): Promise<void> {
    const found = await this.readService(host);
    const replacing = (await isOurs(this.run, found)) ? found.disabledReason : undefined;
    this.foundDisabled = found.disabled;
    if (!found.disabled || replacing) this.noteDisabled(host);
    const goal = { kind: 'computeServiceDisabled', computeHost: host, reason: ownReason(this.run), replacing } as const;
    this.disabledAt = serviceIn(await this.reach(goal, 'before-hooks')).updatedAt;
  }

  /** The power is back by now, so any report after the present one is newer than the reboot. */
  private async awaitReport(host: string): Promise<ComputeService> {
    let earlier = await this.readService(host);
    if (await isOurs(this.run, earlier)) this.noteDisabled(host);
    for (;;) {
      const goal = { kind: 'computeServiceReported', computeHost: host, since: earlier.updatedAt } as const;
      const later = serviceIn(await this.reach(goal, 'after-hooks'));
      // Someone's change to the service moves its time too, and is no report.
      const settings = ['disabled', 'disabledReason', 'forcedDown'] as const;
      if (settings.every((key) => later[key] === earlier[key])) return later;
      earlier = later;
    }
  }

  private async enable(host: string, reason = ownReason(this.run)): Promise<void> {
    await this.reach({ kind: 'computeServiceEnabled', computeHost: host, reason }, 'after-hooks');
    this.run.leftBehind.delete(`compute service ${host}`);
  }

  private noteDisabled(host: string): void {
    const note = `compute service ${host} is left disabled; setPower on with the same hooks enables it`;
    this.run.leftBehind.set(`compute service ${host}`, note);
  }

  private async readService(host: string): Promise<ComputeService> {
    return serviceIn(await this.observe({ kind: 'computeServiceReported', computeHost: host }));
  }

  private observe(goal: HypervisorGoal): Promise<Observation> {
    return observeOrRefuse(this.run, goal, this.spec.cloud);
  }

  private reach(goal: HypervisorGoal, phase: Phase): Promise<Observation> {
    return this.run.reach(goal, { phase, cloud: this.spec.cloud });
  }
}
