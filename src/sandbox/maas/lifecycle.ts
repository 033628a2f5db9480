import { randomUUID } from 'node:crypto';
import { boot, contact, logIn, unreachable, type BmcFault } from './bmc';
import type { EraseMethod, Machine, Operation, Status } from './model';
import type { Site } from './site';

export interface CommissionOptions {
  keepBmcCredentials: boolean;
  keepDisks: boolean;
  test: boolean;
}

const FAILURE_REASONS: Record<Exclude<Operation, 'power'>, string> = {
  commission: '50-maas-01-commissioning failed',
  test: 'smartctl-validate on sda failed',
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
      if (reason === undefined) {
        site.log(machine, 'INFO', 'Image Deployed', `deployed ubuntu/${series}/${machine.architecture}`);
        return this.enter(machine, 'Deployed', 'deploy');
      }
      const end = machine.failedDeployEndsIn;
      if (end === 'Ready') this.finishRelease(machine, 'deploy failed');
      else if (end === 'Allocated') this.failToStart(machine, end, { status: 500, message: reason });
      else this.fail(machine, end, reason);
    });
    return undefined;
  }

  /** Returns what kept the release from starting, which MAAS finds only after it has changed the machine. */
  release(machine: Machine, user: string, erase: EraseMethod | undefined, comment?: string): BmcFault | undefined {
    const { site } = this;
    const before = machine.status;
    if (erase) return this.erase(machine, user, erase, comment);
    site.logRequest(machine, 'User releasing node', user, comment);
    const fault = machine.powerState === 'off' ? undefined : logIn(site, machine);
    if (!fault) return void this.powerDown(machine);
    this.beginRelease(machine, 'release');
    site.setStatus(machine, before, 'release undone');
    return fault;
  }

  /** The owner and the annotations stay. */
  markBroken(machine: Machine): void {
    this.beginRelease(machine, 'mark_broken');
    this.site.setPower(machine, 'off', 'mark_broken');
    this.site.setStatus(machine, 'Broken', 'mark_broken');
  }

  async commission(machine: Machine, user: string, options: CommissionOptions): Promise<BmcFault | undefined> {
    const { site } = this;
    const { status: before, owner: ownerBefore } = machine;
    site.logRequest(machine, 'User starting node commissioning', user);
    machine.owner = user;
    const run = (machine.commissioningRun = ++this.commissioningRuns);
    machine.commissioningResult = 'Pending';
    this.announce(machine, 'Commissioning', 'commission');
    const fault = await contact(site, machine);
    // It may have been aborted or deleted while the BMC was being asked.
    const current = site.machines.has(machine.id) && machine.commissioningRun === run;
    if (!current || machine.status !== 'Commissioning') return fault;
    if (fault) {
      machine.owner = ownerBefore;
      machine.commissioningResult = 'Aborted';
      return this.failToStart(machine, before, fault);
    }

    boot(site, machine, 'commission');
    this.work(machine, 'commission', (reason) => {
      if (!options.keepBmcCredentials) this.replaceBmcCredentials(machine);
      machine.commissioningResult = reason === undefined ? 'Passed' : 'Failed';
      machine.commissioned ||= reason === undefined;
      if (reason === undefined && !options.keepDisks) machine.knownDisks = [...machine.disks];
      if (reason !== undefined || !options.test) return this.endCommissioning(machine, 'Failed commissioning', reason);
      site.setStatus(machine, 'Testing', 'commission');
      this.work(machine, 'test', (testReason) => this.endCommissioning(machine, 'Failed testing', testReason));
    });
    return undefined;
  }

  becomeReady(machine: Machine, cause: string): void {
    this.announce(machine, 'Ready', cause);
    this.admitRival(machine);
  }

  private admitRival(machine: Machine): void {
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

  private fail(machine: Machine, status: Status, reason: string): void {
    this.site.log(machine, 'ERROR', 'Marking node failed', reason);
    machine.errorDescription = reason;
    this.site.setStatus(machine, status, 'failure');
  }

  /** Lets an operation take its time, then gives the reason why it failed, if it did. */
  private work(machine: Machine, operation: keyof typeof FAILURE_REASONS, done: (reason?: string) => void): void {
    const fault = operation === 'deploy' ? logIn(this.site, machine) : undefined;
    if (operation === 'erase' || (operation === 'deploy' && !fault)) boot(this.site, machine, operation);
    machine.cancelTransition = machine.behaviour.run(operation, (failed) =>
      done(fault?.message ?? (failed ? (machine.failureReason ?? FAILURE_REASONS[operation]) : undefined)),
    );
  }

  private erase(machine: Machine, user: string, method: EraseMethod, comment?: string): BmcFault | undefined {
    const { site } = this;
    const before = machine.status;
    site.logRequest(machine, 'User erasing disk', user, comment);
    machine.eraseMethod = method;
    site.setStatus(machine, 'Disk erasing', 'release');
    const fault = logIn(site, machine);
    if (fault) {
      const warning = `(${user}) - Aborting DISK_ERASING and reverting to ${before.toUpperCase().replaceAll(' ', '_')}. Unable to power control the node. Please check power credentials.`;
      // MAAS cannot go back to any other status, and its attempt takes the warning with it.
      const reverts = before === 'Failed disk erasing';
      if (reverts) site.log(machine, 'WARNING', "Failed to query node's BMC", warning, user);
      site.setStatus(machine, 'Failed disk erasing', 'could not start');
      return reverts ? fault : { status: 409, message: `Invalid transition: Disk erasing -> ${before}.` };
    }
    this.work(machine, 'erase', (reason) => {
      if (reason !== undefined) return this.fail(machine, 'Failed disk erasing', reason);
      site.record(machine, 'erasures', String(machine.erasures), String(++machine.erasures), 'release');
      site.log(machine, 'INFO', 'Disks erased');
      site.log(machine, 'DEBUG', 'User releasing node');
      this.powerDown(machine);
    });
    return undefined;
  }

  private beginRelease(machine: Machine, cause: string): void {
    machine.agentName = machine.distroSeries = '';
    this.enter(machine, 'Releasing', cause);
  }

  private powerDown(machine: Machine): void {
    this.beginRelease(machine, 'release');
    if (machine.powerState === 'off') return this.finishRelease(machine, 'release');
    this.work(machine, 'release', (reason) =>
      reason === undefined ? this.finishRelease(machine, 'release') : this.fail(machine, 'Releasing failed', reason),
    );
  }

  private finishRelease(machine: Machine, cause: string): void {
    const { site } = this;
    site.setPower(machine, 'off', cause);
    site.endTenancy(machine, cause);
    if (machine.vanishesOnRelease) return site.remove(machine, cause);
    site.setStatus(machine, machine.commissioningResult === 'Passed' ? 'Ready' : 'New', cause);
    site.log(machine, 'INFO', 'Released');
    if (machine.status === 'Ready') this.admitRival(machine);
  }

  /** A failed script is no ERROR in the log, and failed tests leave the machine with its owner. */
  private endCommissioning(machine: Machine, failure: Status, reason: string | undefined): void {
    if (reason === undefined || failure !== 'Failed testing') this.site.endTenancy(machine, 'commission');
    this.site.setPower(machine, 'off', 'commission');
    if (reason === undefined) return this.becomeReady(machine, 'commission');
    this.site.log(machine, 'INFO', 'Script', reason);
    this.announce(machine, failure, 'failure');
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

  /** As `enter`, for the statuses whose event comes first. */
  private announce(machine: Machine, status: Status, cause: string): void {
    this.site.log(machine, 'INFO', status);
    this.site.setStatus(machine, status, cause);
  }

  private enter(machine: Machine, status: Status, cause: string): void {
    this.site.setStatus(machine, status, cause);
    this.site.log(machine, 'INFO', status);
  }
}
