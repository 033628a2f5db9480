import type { Database } from './database';
import { inventoryOf, type Power } from './hardware';
import { CONDUCTOR, imageOf, logIn, timestamp, type Node, type NodeRecord } from './node';
import { procedureAt, PROCEDURES, type ProcedureName, type Step, type Verb } from './states';
import { powerProblem } from './validation';

const POWER_SYNC_TRIES = 4;

export interface Site {
  automatedClean: boolean;
  /** False on a site that cleans with the erase steps turned off. */
  cleaningErases: boolean;
  /** Deploying one of these is accepted, and then fails. */
  unreachableImages: Set<string>;
}

/** Carries out what the API has accepted. */
export class Conductor {
  constructor(
    private readonly database: Database,
    private readonly site: Site,
  ) {}

  provision(node: Node, verb: Verb, erase = false): void {
    const state = node.record.provision_state;
    this.interrupt(node);
    switch (verb) {
      case 'manage':
        return state === 'enroll' ? this.verify(node) : this.finish(node, 'manageable', verb);
      case 'inspect':
        return this.inspect(node);
      case 'provide':
        return this.cleanAutomatically(node);
      case 'clean':
        return this.clean(node, 'manageable', erase);
      case 'active':
      case 'rebuild':
        return this.deploy(node);
      case 'deleted':
        return this.tearDown(node);
      case 'adopt':
      case 'unrescue':
      case 'service':
        return this.run(node, verb, 'active', () => this.finish(node, 'active', verb));
      case 'rescue':
        return this.run(node, verb, 'rescue', () => this.finish(node, 'rescue', verb));
      case 'unhold':
        return node.record.service_step.abort_after ? this.endService(node) : this.resume(node);
      case 'abort':
        return this.abort(node);
    }
  }

  /** Carries on from the transitional state that a node was put in. */
  resume(node: Node): void {
    const name = procedureAt(node.record.provision_state);
    if (!name) return;
    const steps: Step[] = PROCEDURES[name].steps;
    const found = steps.findIndex(({ state }) => state === node.record.provision_state);
    const from = found < 0 ? steps.findIndex(({ waits }) => waits) : found;
    if (name === 'verify') this.verify(node);
    else if (name === 'teardown') this.tearDown(node);
    else if (name === 'inspect') this.inspect(node, from);
    else if (name === 'deploy') this.deploy(node, from);
    else if (name === 'clean')
      this.clean(node, node.record.target_provision_state ?? 'available', this.site.cleaningErases, from);
    else this.provision(node, name);
  }

  changePower(node: Node, target: string): void {
    const power = target.endsWith('off') ? 'off' : 'on';
    const info = { ...node.record.driver_internal_info, last_power_state_change: timestamp() };
    const isIgnored = target.startsWith('soft') && node.machine.shutdown === 'ignored';
    this.database.update(
      node,
      { reservation: CONDUCTOR, target_power_state: `power ${power}`, last_error: null, driver_internal_info: info },
      target,
    );
    node.cancelLock = node.behaviour.run('power', (failed) => {
      const problem =
        this.contactBmc(node) ??
        (failed ? 'The BMC did not carry out the request' : undefined) ??
        (isIgnored ? 'Failed to set node power state to power off.' : undefined);
      if (!problem && target === 'power off') this.powerOffChildren(node, target);
      if (!problem && target.endsWith('rebooting')) this.setPower(node, 'off', target);
      if (!problem) this.setPower(node, power, target);
      const error = problem ? `Failed to change power state to '${target}'. Error: ${problem}` : null;
      this.database.update(node, { target_power_state: null, last_error: error }, target);
      this.unlock(node);
    });
  }

  /** One round of the periodic task that forces hardware back to its recorded power. */
  syncPower(node: Node): void {
    const { record } = node;
    const problem = this.contactBmc(node);
    node.failedPowerSyncs = problem ? node.failedPowerSyncs + 1 : 0;
    if (!problem) {
      if (record.fault === 'power failure') this.setMaintenance(node, false, null, 'power sync');
      const recorded = record.power_state ?? `power ${node.machine.power}`;
      this.setPower(node, recorded === 'power on' ? 'on' : 'off', 'power sync');
    } else if (node.failedPowerSyncs >= POWER_SYNC_TRIES) {
      const reason = `During sync_power_state, max retries exceeded for node ${node.id}. Error: ${problem}`;
      this.database.update(
        node,
        { ...faulty('power failure', reason), power_state: null, last_error: reason },
        'power sync',
      );
    }
  }

  setPower(node: Node, power: Power, cause: string): void {
    this.database.updateMachine(node, { power }, cause);
    this.database.update(node, { power_state: `power ${power}` }, cause);
  }

  setMaintenance(node: Node, maintenance: boolean, reason: string | null, cause: string): void {
    this.database.update(
      node,
      { maintenance, maintenance_reason: reason, ...(!maintenance && { fault: null }) },
      cause,
    );
    this.hearRamdisk(node);
  }

  contactBmc(node: Node): string | undefined {
    return powerProblem(node.record) ?? logIn(node.bmc, node.record);
  }

  /** Work under the lock is lost. Work that waits for a ramdisk goes on. */
  restart(node: Node): void {
    if (node.record.reservation === null) return;
    const name = procedureAt(node.record.provision_state);
    node.cancelLock?.();
    if (node.record.target_power_state) {
      const error = 'Pending power operation was aborted due to conductor restart';
      this.database.update(node, { target_power_state: null, last_error: error }, 'restart');
    }
    if (name && node.record.provision_state.endsWith('ing')) {
      node.cancelStep?.();
      this.fail(node, name, "The operation can't be resumed by conductor, which was restarted");
    }
    this.unlock(node);
  }

  interrupt(node: Node): void {
    node.cancelStep?.();
    node.cancelLock?.();
    node.heartbeat = undefined;
  }

  unlock(node: Node): void {
    node.record.reservation = null;
    this.hearRamdisk(node);
  }

  private verify(node: Node): void {
    this.run(node, 'verify', 'manageable', () => {
      this.setPower(node, node.machine.power, 'verify');
      this.finish(node, 'manageable', 'verify');
    });
  }

  private inspect(node: Node, from = 0): void {
    const store = (): void => {
      const { cpus, memoryMb, diskGb, macs } = node.machine;
      const found = { cpu_arch: 'x86_64', cpus, memory_mb: String(memoryMb), local_gb: String(diskGb) };
      const properties = { ...node.record.properties, ...found };
      node.inventory = inventoryOf(node.machine);
      if (node.ports.size === 0) {
        for (const mac of macs) if (!this.database.portsByAddress.has(mac)) this.database.insertPort(node, mac);
      }
      this.database.update(node, { properties, inspection_finished_at: timestamp() }, 'inspect');
      this.finish(node, 'manageable', 'inspect');
    };
    this.run(node, 'inspect', 'manageable', store, from);
  }

  private cleanAutomatically(node: Node): void {
    const target = node.record.retired ? 'manageable' : 'available';
    if (node.record.automated_clean ?? this.site.automatedClean)
      return this.clean(node, target, this.site.cleaningErases);
    this.database.update(node, { provision_state: 'cleaning', last_error: null }, 'clean');
    // Ironic overlooks retirement when it skips cleaning.
    this.finish(node, 'available', 'clean');
  }

  private clean(node: Node, target: string, erase: boolean, from = 0): void {
    const wipe = (): void => {
      const wiped = { disks: 'wiped', image: undefined, userData: undefined, cleans: node.machine.cleans + 1 } as const;
      if (erase) this.database.updateMachine(node, wiped, 'clean');
      this.shutDown(node, 'clean');
      this.finish(node, target, 'clean');
    };
    this.run(node, 'clean', target, wipe, from);
  }

  private deploy(node: Node, from = 0): void {
    const image = imageOf(node.record);
    const boot = (): void => {
      const drive = node.record.instance_info.configdrive as { user_data?: unknown } | undefined;
      const userData = typeof drive?.user_data === 'string' ? drive.user_data : undefined;
      this.database.updateMachine(
        node,
        { disks: 'used', image, userData, deploys: node.machine.deploys + 1 },
        'deploy',
      );
      this.setPower(node, 'on', 'deploy');
      this.finish(node, 'active', 'deploy');
    };
    node.record.instance_info = { image_type: 'whole-disk', ...node.record.instance_info, image_url: image };
    this.run(node, 'deploy', 'active', boot, from);
  }

  private tearDown(node: Node): void {
    this.run(node, 'teardown', 'available', () => {
      this.shutDown(node, 'teardown');
      this.database.update(node, { instance_uuid: null, instance_info: {} }, 'teardown');
      this.cleanAutomatically(node);
    });
  }

  private abort(node: Node): void {
    const { provision_state: state, service_step: step } = node.record;
    const name = procedureAt(state);
    if (!name) return this.finish(node, 'active', 'abort');
    if (state === 'service hold' && !step.abortable) {
      return this.database.update(node, { service_step: { ...step, abort_after: true } }, 'abort');
    }
    if (state === 'deploy hold') {
      // Ironic starts a tear-down, which stops short of cleaning.
      this.shutDown(node, 'abort');
      this.database.update(node, { instance_uuid: null, instance_info: {} }, 'abort');
    }
    const changes = {
      provision_state: PROCEDURES[name].failsTo,
      last_error: `By request, the ${name} operation was aborted`,
    };
    this.database.update(node, changes, 'abort');
  }

  private endService(node: Node): void {
    const error = 'By request, the service operation was aborted';
    this.database.update(node, { provision_state: 'service failed', service_step: {}, last_error: error }, 'unhold');
  }

  /** A node that may not be powered off is rebooted instead. */
  private shutDown(node: Node, cause: string): void {
    if (!node.record.disable_power_off) this.powerOffChildren(node, cause);
    this.setPower(node, node.record.disable_power_off ? 'on' : 'off', cause);
  }

  /** Ironic does this for a hard power-off alone, whatever state or protection the children have. */
  private powerOffChildren(parent: Node, cause: string): void {
    if (parent.machine.power === 'off') return;
    for (const child of this.database.nodes.all().filter(({ record }) => record.parent_node === parent.id)) {
      if (child.record.driver_info.has_dedicated_power_supply) continue;
      this.powerOffChildren(child, cause);
      this.setPower(child, 'off', cause);
    }
  }

  private run(node: Node, name: ProcedureName, target: string, succeed: () => void, index = 0): void {
    const step: Step | undefined = PROCEDURES[name].steps[index];
    if (!step) return succeed();
    const reservation = step.waits ? null : CONDUCTOR;
    this.database.update(
      node,
      { provision_state: step.state, target_provision_state: target, reservation, last_error: null },
      name,
    );
    node.cancelStep = node.behaviour.run(step.operation, (failed) => {
      const proceed = (): void => {
        const injected = failed
          ? step.waits
            ? 'Timeout reached while waiting for the ramdisk'
            : 'Injected failure'
          : undefined;
        const problem = (index === 0 ? this.obstacle(node, name) : undefined) ?? injected;
        if (problem) this.fail(node, name, problem);
        else this.run(node, name, target, succeed, index + 1);
      };
      if (!step.waits) return proceed();
      node.heartbeat = proceed;
      this.hearRamdisk(node);
    });
  }

  private obstacle(node: Node, name: ProcedureName): string | undefined {
    const image = imageOf(node.record) ?? '';
    if (name !== 'deploy' || !this.site.unreachableImages.has(image)) return this.contactBmc(node);
    return `Failed to prepare to deploy: Validation of image href ${image} failed, reason: Got HTTP code 404 instead of 200`;
  }

  /** Ironic ignores a ramdisk's heartbeats during maintenance, so cleaning and deploying stall. */
  private hearRamdisk(node: Node): void {
    const { heartbeat, record } = node;
    if (!heartbeat || record.reservation || (record.maintenance && record.provision_state !== 'inspect wait')) return;
    node.heartbeat = undefined;
    heartbeat();
  }

  private fail(node: Node, name: ProcedureName, problem: string): void {
    const error = `${PROCEDURES[name].failure} ${node.id}. Error: ${problem}`;
    const effects: Partial<Record<ProcedureName, Partial<NodeRecord>>> = {
      verify: { target_provision_state: null },
      clean: faulty('clean failure', error),
      teardown: { target_provision_state: null, instance_uuid: null, instance_info: {} },
      adopt: { power_state: null },
    };
    this.database.update(
      node,
      { provision_state: PROCEDURES[name].failsTo, last_error: error, ...effects[name] },
      name,
    );
    this.releaseLock(node);
  }

  private finish(node: Node, state: string, cause: string): void {
    this.database.update(node, { provision_state: state, target_provision_state: null }, cause);
    this.releaseLock(node);
    if (state !== 'available') return;
    const { onAvailable } = node;
    node.onAvailable = undefined;
    onAvailable?.();
  }

  private releaseLock(node: Node): void {
    if (node.behaviour.isInstant('unlock')) return this.unlock(node);
    node.record.reservation = CONDUCTOR;
    node.cancelLock = node.behaviour.run('unlock', () => this.unlock(node));
  }
}

function faulty(fault: string, reason: string): Partial<NodeRecord> {
  return { maintenance: true, maintenance_reason: reason, fault };
}
