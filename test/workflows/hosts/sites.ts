import { randomBytes, randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import type { FaultMatch, Hold, RequestRecord } from '../../../src/sandbox';
import { SANDBOX_IMAGE } from '../../../src/sandbox/openstack';
import { failureOf, historyText, quickRetry, type Rig } from '../../support/rig';

export const BMC_PASSWORD = 'sandbox-bmc-password';
export const USER_DATA = '#cloud-config\nssh_key: a-private-line-of-user-data\n';
export const secretFiles = {
  'secrets/bmc/right': JSON.stringify({ username: 'admin', password: BMC_PASSWORD }),
  'secrets/user-data/web': USER_DATA,
};
/** Long enough that only a signal ends it. */
export const longBackoff = { initialInterval: '1h' };

export const uniqueName = () => `host-${randomUUID().slice(0, 8)}`;
export const uniqueMac = () => `02${randomBytes(5).toString('hex').replace(/../g, ':$&')}`;

/** One cloud of a rig. It keeps what it starts, for the search for secrets. */
export class Cloud {
  private readonly started: WorkflowHandle[] = [];

  constructor(
    readonly rig: Rig,
    readonly cloud: string,
  ) {}

  async start(workflow: string, input: object) {
    const handle = await this.rig.start(workflow, { cloud: this.cloud, retry: quickRetry, ...input });
    this.started.push(handle);
    return handle;
  }

  async run(workflow: string, input: object) {
    return (await this.start(workflow, input)).result();
  }

  async fail(workflow: string, input: object) {
    return failureOf(await this.start(workflow, input));
  }

  /** The writes that took effect, each by its verb. */
  writes(id: string) {
    return this.rig.sandbox.journal.acceptedWrites(id).map(verbOf);
  }

  count(id: string, verb: string) {
    return this.writes(id).filter((sent) => sent === verb).length;
  }

  /** The secrets that show in any history or in the workers' logs. */
  async leaks() {
    const texts = await Promise.all(this.started.map(historyText));
    if (texts.length === 0) throw new Error('No workflow has run, so there is nothing to search');
    const all = [...texts, ...this.rig.workers.map((worker) => worker.output())].join('\n');
    const userData = ['a-private-line-of-user-data', Buffer.from(USER_DATA).toString('base64')];
    return [BMC_PASSWORD, 'sandbox-root-password', ...userData].filter((secret) => all.includes(secret));
  }
}

function verbOf({ method, query, body }: RequestRecord) {
  return String((body as { target?: string } | undefined)?.target ?? query.op ?? method);
}

/** Matches one host's requests with this verb. */
export function sending(id: string, verb: string, times = 1): FaultMatch {
  return { path: id, times, where: (request) => verbOf(request) === verb };
}

/** Matches a write that names no host in its path, by a word in its body. */
export function mentioning(word: string): FaultMatch {
  return { write: true, where: ({ body }) => JSON.stringify(body ?? '').includes(word) };
}

/** What the suites need of a provider that can deprovision. */
export interface TeardownSite extends Cloud {
  teardownVerb: string;
  missingId: string;
  addRunning(): string;
  isRunning(id: string): boolean;
  isVacant(id: string): boolean;
  exists(id: string): boolean;
  protect(id: string): void;
  failTeardown(id: string, times: number): void;
}

export type Work = 'inspect' | 'deploy' | 'teardown';

/** And of one with the whole lifecycle. */
export interface HostSite extends TeardownSite {
  deployVerb: string;
  image: { image: string; imageChecksum?: string };
  otherImage: HostSite['image'];
  addFree(): string;
  /** A BMC that the provider does not know yet, with the password `BMC_PASSWORD`. */
  addBmc(power?: 'on' | 'off'): { address: string; reachable: boolean; failedLogins: number };
  hardware(id: string): { image?: string; userData?: string; power: string; erasures: number };
  failWork(id: string, work: Work, times: number): void;
  hold(id: string, work: Work): Hold;
  /** Somebody deploys on the host the moment that it is next free. */
  addRival(id: string): void;
  /** Somebody tears the host down and takes it, at once. */
  reassign(id: string): void;
}

export class IronicSite extends Cloud implements HostSite {
  teardownVerb = 'deleted';
  deployVerb = 'active';
  missingId = randomUUID();
  image = { image: 'http://images.invalid/one.qcow2', imageChecksum: 'ab'.repeat(32) };
  otherImage = { image: 'http://images.invalid/two.qcow2', imageChecksum: 'cd'.repeat(32) };
  private readonly operations = { inspect: 'inspectWait', deploy: 'deployWait', teardown: 'teardown' } as const;

  constructor(rig: Rig) {
    super(rig, 'sandbox');
  }

  get ironic() {
    return this.rig.sandbox.openstack.ironic;
  }

  addFree = () => this.ironic.addNode().id;
  addRunning = () => this.ironic.addNode({ state: 'active' }).id;
  stateOf = (id: string) => this.ironic.node(id).record.provision_state;
  isRunning = (id: string) => this.stateOf(id) === 'active';
  isVacant = (id: string) => this.stateOf(id) === 'available' && !this.ironic.node(id).record.instance_uuid;
  exists = (id: string) => this.ironic.find(id) !== undefined;
  protect = (id: string) => this.ironic.update(id, { protected: true });
  failTeardown = (id: string, times: number) => this.failWork(id, 'teardown', times);
  failWork = (id: string, work: Work, times: number) =>
    void this.ironic.node(id).behaviour.fail(this.operations[work], times);
  hold = (id: string, work: Work) => this.ironic.node(id).behaviour.hold(this.operations[work]);
  addRival = (id: string) => void this.ironic.addRival(id);
  reassign = (id: string) => this.ironic.update(id, { instance_uuid: randomUUID(), instance_info: SANDBOX_IMAGE });

  addBmc(power: 'on' | 'off' = 'off') {
    const address = `https://${uniqueName()}.invalid`;
    const bmc = this.ironic.addBmc(address, { username: 'admin', password: BMC_PASSWORD, nodeMachine: { power } });
    return Object.assign(bmc, { address });
  }

  hardware(id: string) {
    const { image, userData, power, cleans } = this.ironic.node(id).machine;
    return { image, userData, power, erasures: cleans };
  }
}

export class MaasSite extends Cloud implements HostSite {
  teardownVerb = 'release';
  deployVerb = 'deploy';
  missingId = 'zzzzzz';
  image = { image: 'jammy' };
  otherImage = { image: 'focal' };
  private readonly operations = { inspect: 'commission', deploy: 'deploy', teardown: 'release' } as const;

  constructor(rig: Rig) {
    super(rig, 'maas');
  }

  get maas() {
    return this.rig.sandbox.maas;
  }

  machine = (id: string) => this.maas.machine(id)!;
  addFree = () => this.maas.addMachine().id;
  addRunning = () => this.maas.addMachine({ status: 'Deployed' }).id;
  isRunning = (id: string) => this.machine(id).status === 'Deployed';
  isVacant = (id: string) => this.machine(id).status === 'Ready';
  exists = (id: string) => this.maas.machine(id) !== undefined;
  protect = (id: string) => void (this.machine(id).locked = true);
  failTeardown = (id: string, times: number) => this.failWork(id, 'teardown', times);
  failWork = (id: string, work: Work, times: number) =>
    void this.machine(id).behaviour.fail(this.operations[work], times);
  hold = (id: string, work: Work) => this.machine(id).behaviour.hold(this.operations[work]);
  addRival = (id: string) => void (this.machine(id).rival = { deploy: true, user: 'admin' });
  reassign = (id: string) => this.maas.reassign(id, { deploy: true });
  addBmc = (power: 'on' | 'off' = 'off') => this.maas.addBmc({ username: 'admin', password: BMC_PASSWORD, power });

  hardware(id: string) {
    const { distroSeries, userData, erasures } = this.machine(id);
    return { image: distroSeries, userData: userData ?? undefined, power: this.maas.bmc(id).power, erasures };
  }
}

export class MetalSite extends Cloud implements TeardownSite {
  teardownVerb = 'DELETE';
  missingId = randomUUID();

  constructor(rig: Rig) {
    super(rig, 'equinix-metal');
  }

  get metal() {
    return this.rig.sandbox.equinixMetal;
  }

  addRunning = () => this.metal.addDevice().id;
  isRunning = (id: string) => this.metal.device(id)?.state === 'active';
  isVacant = (id: string) => !this.exists(id);
  exists = (id: string) => this.metal.device(id) !== undefined;
  protect = (id: string) => void (this.metal.device(id)!.locked = true);

  /** The deletion is accepted, and the device outlives it. */
  failTeardown(id: string, times: number) {
    const device = this.metal.device(id)!;
    device.behaviour.fail('delete', times);
    this.rig.sandbox.journal.listen((record) => {
      if (record.kind === 'request' && record.write && record.resource === id) device.updatedAt += 60_000;
    });
  }
}

export function hostSpec(address: string, more: object = {}) {
  const bmc = { driver: 'redfish', address, credentialsSecret: 'right' };
  return { name: uniqueName(), bmc, bootMac: uniqueMac(), ...more };
}
