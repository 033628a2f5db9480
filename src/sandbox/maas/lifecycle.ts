import { randomUUID } from 'node:crypto';
import { boot, contact, logIn, unreachable, type BmcFault } from './bmc';
import type { Machine, Operation, Status } from './model';
import type { Site } from './site';

export interface CommissionOptions {
  keepBmcCredentials: boolean;
  test: boolean;
}

const FAILURE_REASONS: Record<Exclude<Operation, 'power'>, string> = {
  commission: 'One or more commissioning scripts failed.',
  test: 'One or more testing scripts failed.',
  deploy: 'Installation failed (refer to the installation log for more information).',
  erase: 'Failed to erase disks.',
  release: "Node operation 'Releasing' timed out after 5 minutes.",
};

/** What happens to a machine once a request has been accepted. */
export class Lifecycle {
  private commissioningRuns = 100;

  constructor(private readonly site: Site) {}

  allocate(machine: Machine, user: string, agentName = '', comment?: string): void {
    this.site.logRequest(machine, 'User acquiring node', user, comment);
    this.site.beginTenancy(machine, user, agentName, 'allocate');
    this.site.setStatus(machine, 'Allocated', 'allocate');
  }

  deploy(machine: Machine, user: string, series: string, comment?: string): BmcFault | undefined {
    const { site } = this;
    site.logRequest(machine, 'User starting deployment', user, comment);
    machine.distroSeries = series;
    this.enter(machine, 'Deploying', 'deploy');
    const noRoute = unreachable(site, machine);
    if (noRoute) return this.failToStart(machine, 'Allocated', noRoute);

    this.work(machine, 'deploy', (reason) => {
      if (reason === undefined) return this.enter(machine, 'Deployed', 'deploy');
      const end = machine.failedDeployEndsIn;
      if (end === 'Ready') this.finishRelease(machine, 'deploy failed');
      else if (end === 'Allocated') this.failToStart(machine, end, { status: 500, message: reason });
      else this.fail(machine, end, reason);
    });
    return undefined;
  }

  release(machine: Machine, user: string, erase: boolean, comment?: string): void {
    const { site } = this;
    if (!erase && !site.settings.eraseOnRelease) return this.powerDown(machine, user, comment);
    site.logRequest(machine, 'User erasing disk', user, comment);
    site.setStatus(machine, 'Disk erasing', 'release');
    this.work(machine, 'erase', (reason) => {
      if (reason !== undefined) return this.fail(machine, 'Failed disk erasing', reason);
      site.record(machine, 'erasures', String(machine.erasures), String(++machine.erasures), 'release');
      this.powerDown(machine, user, comment);
    });
  }

  async commission(machine: Machine, user: string, options: CommissionOptions): Promise<BmcFault | undefined> {
    const { site } = this;
    const { status: before, owner: ownerBefore } = machine;
    site.logRequest(machine, 'User starting node commissioning', user);
    machine.owner = user;
    const run = (machine.commissioningRun = ++this.commissioningRuns);
    this.enter(machine, 'Commissioning', 'commission');
    const fault = await contact(site, machine);
    // It may have been aborted or deleted while the BMC was being asked.
    const current = site.machines.has(machine.id) && machine.commissioningRun === run;
    if (!current || machine.status !== 'Commissioning') return fault;
    if (fault) {
      machine.owner = ownerBefore;
      return this.failToStart(machine, before, fault);
    }

    boot(site, machine, 'commission');
    this.work(machine, 'commission', (reason) => {
      if (!options.keepBmcCredentials) this.replaceBmcCredentials(machine);
      machine.commissioned = reason === undefined;
      if (reason !== undefined || !options.test) return this.endCommissioning(machine, 'Failed commissioning', reason);
      site.setStatus(machine, 'Testing', 'commission');
      this.work(machine, 'test', (testReason) => this.endCommissioning(machine, 'Failed testing', testReason));
    });
    return undefined;
  }

  becomeReady(machine: Machine, cause: string): void {
    this.enter(machine, 'Ready', cause);
    const { rival } = machine;
    if (!rival) return;
    machine.rival = undefined;
    const claim = (): void => {
      if (machine.status !== 'Ready' || !this.site.machines.has(machine.id)) return;
      const { user = 'rival', agentName = 'rival' } = rival;
      this.allocate(machine, user, agentName);
      if (rival.deploy) this.deploy(machine, user, this.site.settings.series[0] ?? '');
    };
    if (rival.afterMs === undefined) claim();
    else this.site.core.scheduler.after(rival.afterMs, claim);
  }

  fail(machine: Machine, status: Status, reason: string): void {
    this.site.log(machine, 'ERROR', 'Marking node failed', reason);
    machine.errorDescription = reason;
    this.site.setStatus(machine, status, 'failure');
  }

  /** Lets an operation take its time, then gives the reason why it failed, if it did. */
  private work(machine: Machine, operation: keyof typeof FAILURE_REASONS, done: (reason?: string) => void): void {
    const boots = operation === 'deploy' || operation === 'erase';
    const fault = boots || operation === 'release' ? logIn(this.site, machine) : undefined;
    if (boots && !fault) boot(this.site, machine, operation);
    machine.cancelTransition = machine.behaviour.run(operation, (failed) =>
      done(fault?.message ?? (failed ? (machine.failureReason ?? FAILURE_REASONS[operation]) : undefined)),
    );
  }

  private powerDown(machine: Machine, user: string, comment?: string): void {
    this.site.logRequest(machine, 'User releasing node', user, comment);
    machine.agentName = '';
    if (machine.powerState === 'off') return this.finishRelease(machine, 'release');
    this.enter(machine, 'Releasing', 'release');
    this.work(machine, 'release', (reason) =>
      reason === undefined ? this.finishRelease(machine, 'release') : this.fail(machine, 'Releasing failed', reason),
    );
  }

  private finishRelease(machine: Machine, cause: string): void {
    const { site } = this;
    site.setPower(machine, 'off', cause);
    site.log(machine, 'INFO', 'Released');
    site.endTenancy(machine, cause);
    if (machine.vanishesOnRelease) site.remove(machine, cause);
    else if (machine.commissioned) this.becomeReady(machine, cause);
    else site.setStatus(machine, 'New', cause);
  }

  private endCommissioning(machine: Machine, failure: Status, reason: string | undefined): void {
    this.site.endTenancy(machine, 'commission');
    this.site.setPower(machine, 'off', 'commission');
    if (reason === undefined) this.becomeReady(machine, 'commission');
    else this.fail(machine, failure, reason);
  }

  private replaceBmcCredentials(machine: Machine): void {
    const bmc = this.site.bmcOf(machine);
    if (!bmc) return;
    this.site.record(machine, 'bmcUser', bmc.username, 'maas', 'commission');
    Object.assign(bmc, { username: 'maas', password: randomUUID() });
    Object.assign(machine.powerParameters, { power_user: bmc.username, power_pass: bmc.password });
  }

  /** The status goes back, and only an event says why. */
  private failToStart(machine: Machine, status: Status, fault: BmcFault): BmcFault {
    this.site.log(machine, 'ERROR', 'Failed to power on node', fault.message);
    this.site.setStatus(machine, status, 'could not start');
    return fault;
  }

  private enter(machine: Machine, status: Status, cause: string): void {
    this.site.setStatus(machine, status, cause);
    this.site.log(machine, 'INFO', status);
  }
}
