import type { Sandbox } from '../../../src/sandbox';
import { LEAVE, RETURN } from '../guests';
import type { Random } from '../random';
import { choosing, type Input, type Menu, note, type Request, RETRY, type Story, type Teller } from './story';

export const HOOKS = {
  alertmanager: { type: 'alertmanager', name: 'main' },
  kubernetes: { type: 'kubernetes', context: 'sandbox', timeout: '40s' },
  hypervisor: { type: 'hypervisor', cloud: 'sandbox-admin', timeout: '40s' },
  command: { type: 'command', before: LEAVE, after: RETURN },
  check: { type: 'check', name: 'serving', timeout: '8s' },
};
type HookName = keyof typeof HOOKS;

export interface Limits {
  groupBy?: 'zone';
  maxUnavailable: number;
  maxUnavailableGroups?: number;
}

export interface Layout {
  size: number;
  /** With `hypervisor` its machines are Ironic's hosts, and otherwise Nova's servers. */
  hooks?: HookName[];
  /** With one, the hooks are the policy's, and requests name none. */
  policy?: Limits;
  isControlPlane?: boolean;
}

/** One machine of a site. Each way to break it returns the way back, which is false while the machine is busy. */
interface Machine {
  id: string;
  isAtRest(): boolean;
  breakdowns: (() => () => boolean)[];
}

/** Journals each change of a simulator's field as a fact about the machine. */
function follow<T extends object>(sandbox: Sandbox, id: string, object: T, fields: Record<string, keyof T>) {
  for (const [field, key] of Object.entries(fields)) {
    let value: unknown;
    const set = (to: unknown) => {
      if (to !== value) note(sandbox, id, { [field]: to === undefined ? 'none' : String(to) });
      value = to;
    };
    set(object[key]);
    Object.defineProperty(object, key, { get: () => value, set, enumerable: true });
  }
}

/** Notes on each request to the machine what work it still carries. */
function weigh({ faults }: Sandbox, resource: string, load: () => number) {
  faults.inject({ resource, write: true, where: ({ notes }) => ((notes.load = load()), false) }, { kind: 'drop' });
}

function addServer(sandbox: Sandbox, id: string, name: string, zone: string): Machine {
  const { nova } = sandbox.openstack;
  const server = nova.addServer({ id, name, zone });
  note(sandbox, id, { power: 'on', group: zone });
  const isAtRest = () => server.jobs.length === 0 && server.status === 'ACTIVE';
  const fall = (status: string) => () => {
    nova.update(id, { status, power: 'off' }, 'broke');
    return () => {
      if (server.jobs.length > 0) return false;
      if (server.status === status) nova.update(id, { status: 'ACTIVE', power: 'on' }, 'mended');
      return true;
    };
  };
  return { id, isAtRest, breakdowns: [fall('ERROR'), fall('SHUTOFF')] };
}

function addNode(sandbox: Sandbox, machine: Machine, name: string, pool: string, isControlPlane = false) {
  const { kubernetes } = sandbox;
  const node = kubernetes.addNode({ name, pool, machineId: machine.id });
  if (isControlPlane) node.labels['node-role.kubernetes.io/control-plane'] = '';
  follow(sandbox, machine.id, node, { ready: 'ready', cordon: 'cordonedBy' });
  const pods = () => kubernetes.podsOn(name).filter((pod) => pod.workload.kind === 'ReplicaSet' && !pod.deletedAt);
  weigh(sandbox, machine.id, () => pods().length);
  machine.breakdowns.push(() => {
    node.ready = 'False';
    return () => (node.ready === 'False' && (node.ready = 'True'), true);
  });
}

function addHypervisor(sandbox: Sandbox, random: Random, id: string, name: string, zone: string): Machine {
  const { ironic, nova, hypervisors } = sandbox.openstack;
  ironic.addNode({ id, name, state: 'active' });
  note(sandbox, id, { power: 'on' });
  const service = hypervisors.addService(name, { zone });
  follow(sandbox, id, service, { service: 'status', forcedDown: 'forcedDown' });
  const guests = Array.from({ length: random.between(1, 2) }, () =>
    nova.addServer({ id: random.uuid(), host: name, status: random.pick(['ACTIVE', 'ACTIVE', 'SHUTOFF']) }),
  );
  weigh(sandbox, id, () => guests.filter(({ host }) => host === name).length);
  const fall = () => {
    hypervisors.changeService(service, { forcedDown: true });
    return () => (hypervisors.changeService(service, { forcedDown: false }), true);
  };
  return { id, isAtRest: () => !service.forcedDown, breakdowns: [fall] };
}

/** Machines that belong together, and the ways to ask for work on them. Checkers learn the layout from the journal. */
export function addSite(sandbox: Sandbox, random: Random, { size, hooks = [], policy, isControlPlane }: Layout) {
  const { kubernetes, openstack } = sandbox;
  const site = `site-${random.uuid().slice(0, 8)}`;
  const kind = hooks.includes('hypervisor') ? 'host' : 'server';
  // The simulator moves every server to the first host that is fit.
  if (kind === 'host') openstack.hypervisors.addService(`spare-${site}`, { zone: site });
  const machines = Array.from({ length: size }, (_, place) => {
    const [id, name] = [random.uuid(), `${site}-${place}`];
    note(sandbox, id, { site, name, hooks: hooks.join(' '), policy: JSON.stringify(policy) });
    note(sandbox, id, { controlPlane: isControlPlane ? 'yes' : undefined });
    if (kind === 'host') return addHypervisor(sandbox, random, id, name, site);
    const machine = addServer(sandbox, id, name, `zone-${place % 2}`);
    if (hooks.includes('kubernetes')) addNode(sandbox, machine, name, site, isControlPlane);
    return machine;
  });
  if (hooks.includes('kubernetes')) {
    kubernetes.addWorkload({ name: `agent-${site}`, namespace: site, kind: 'DaemonSet' });
    const web = kubernetes.addWorkload({ name: `web-${site}`, namespace: site, replicas: size });
    if (size > 1) kubernetes.addBudget(web.name, web, 1);
  }

  const cloud = 'sandbox';
  const select = { cloud, kind, name: `${site}-*` };
  const specs = hooks.length > 0 ? hooks.map((name) => HOOKS[name]) : undefined;
  const shared = { hooks: policy ? undefined : specs, retry: RETRY };
  const breakDown = (id: string) => {
    const machine = machines.find((each) => each.id === id)!;
    return machine.isAtRest() ? random.pick(machine.breakdowns)() : undefined;
  };
  return {
    machines,
    story: {
      cloud,
      ids: machines.map(({ id }) => id),
      site: { name: site, policy: policy && { select, hooks: specs, ...policy }, breakDown },
    } satisfies Story,
    on: (id: string, { workflow, input }: Request): Request => ({
      workflow,
      input: { cloud, [`${kind}Id`]: id, ...shared, ...input },
    }),
    fleet: ({ workflow, input }: Request, settings: Input): Request => ({
      workflow: 'runFleet',
      input: { select, each: { workflow, input: { ...shared, ...input } }, maxFailures: size, ...settings },
    }),
  };
}

function workMenu(random: Random, command: string): Menu {
  const maintenance = () => ({
    run: [command],
    onlyIf: random.chance(0.2) ? 'outdated' : undefined,
    ...random.pick([{}, { reboot: true }, { rebootIf: 'needs-reboot' }]),
  });
  return [
    [3, 'maintainMachine', maintenance],
    [2, 'setPower', () => ({ power: 'reboot' })],
  ];
}

/** One or two fleets over the whole site, and some requests for single machines among them. */
function patchRound(sandbox: Sandbox, random: Random, layout: Layout): Story {
  const { story, on, fleet } = addSite(sandbox, random, layout);
  const hasZones = !layout.hooks?.includes('hypervisor');
  const requireApproval = random.chance(0.25);
  const command = requireApproval ? story.site.name : 'upgrade';
  const work = choosing(random, workMenu(random, command));
  const byZone = [{ concurrentGroups: 1 }, { concurrencyPerGroup: 1 }, { concurrentGroups: 1, concurrencyPerGroup: 2 }];
  const pace = () =>
    hasZones && random.chance(0.6)
      ? { groupBy: 'zone', ...random.pick(byZone) }
      : { concurrency: random.between(1, 3), canary: random.pick([0, 1]) };
  const first = fleet(work(), { ...pace(), requireApproval });
  if (!requireApproval && random.chance(0.4)) first.window = random.pick(['closing', 'closing', 'opening']);
  const twin = { workflow: 'runFleet', input: first.input };
  const second = requireApproval ? [] : random.pick([[], [twin], [fleet(work(), pace())]]);

  // With no hooks, nothing would put back a machine that is off as asked.
  const powers = layout.hooks ? ['on', 'off'] : ['on'];
  const single = choosing(random, [
    ...workMenu(random, 'upgrade'),
    [1, 'setPower', () => ({ power: random.pick(powers) })],
  ]);
  const singles = Array.from({ length: random.between(1, 3) }, () => {
    const request = on(random.pick(story.ids), single());
    const urgent = random.chance(0.1) && { ignoreFreeze: true, reason: 'An emergency' };
    return { ...request, input: { ...request.input, ...urgent } };
  });
  const drift = () => {
    const id = random.pick(story.ids);
    if (!hasZones || random.chance(0.5)) return;
    sandbox.openstack.nova.update(id, { zone: 'zone-0' }, 'drift');
    note(sandbox, id, { group: 'zone-0' });
  };
  const site = { ...story.site, editsCommand: requireApproval && random.chance(0.4) };
  return { ...story, site, drift, requests: [first, ...second, ...singles] };
}

function around(random: Random, drain: HookName): HookName[] {
  const some = (name: HookName) => (random.chance(0.5) ? [name] : []);
  return [...some('alertmanager'), drain, ...some('command'), 'check'];
}

const somePolicy = (random: Random) =>
  random.pick<Limits>([
    { maxUnavailable: 1 },
    { maxUnavailable: 2 },
    { maxUnavailable: 1, groupBy: 'zone' },
    { maxUnavailable: 2, groupBy: 'zone', maxUnavailableGroups: 1 },
  ]);

export const nodes: Teller = (sandbox, random) => {
  const policy = random.chance(0.6) ? somePolicy(random) : undefined;
  return patchRound(sandbox, random, { size: 4, hooks: around(random, 'kubernetes'), policy });
};

export const hypervisors: Teller = (sandbox, random) => {
  const policy = random.chance(0.6) ? { maxUnavailable: random.between(1, 2) } : undefined;
  return patchRound(sandbox, random, { size: 3, hooks: around(random, 'hypervisor'), policy });
};

export const undrained: Teller = (sandbox, random) => {
  const hooks = random.pick<HookName[] | undefined>([undefined, ['alertmanager', 'check']]);
  const policy = random.chance(0.7) ? somePolicy(random) : undefined;
  return patchRound(sandbox, random, { size: random.between(4, 5), hooks, policy });
};

export const controlPlane: Teller = (sandbox, random) =>
  patchRound(sandbox, random, { size: 3, hooks: ['kubernetes', 'check'], isControlPlane: true });
