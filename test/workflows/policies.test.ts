import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fleetPlanLines } from '../../src/cli/plan-text';
import type { FleetPlan } from '../../src/contract/fleet';
import { eventually } from '../support/eventually';
import { expectCompleted, useTickets } from '../support/fleet';
import { endOf, failureOf, historyText, statusOf, useRig } from '../support/rig';
import { Scene } from '../support/scaleway-scene';

const drain = { type: 'kubernetes', context: 'sandbox' };
const ticket = { type: 'webhook', name: 'tickets' };
const well = { type: 'check', name: 'well', when: 'after', timeout: '5s' };
const policy = (tag: string, more = {}) => ({ select: { cloud: 'sandbox', kind: 'server', tags: [tag] }, ...more });
const settings = (edited = {}) => {
  const drained = ['bare', 'both', 'off', 'fleet', 'regionless', 'same'].map((tag) => [
    tag,
    policy(tag, { hooks: [drain] }),
  ]);
  const policies = { mistyped: policy('maent'), ...Object.fromEntries(drained), edited: policy('edited', edited) };
  policies.ticketed = policy('ticketed', { hooks: [ticket], allowUnmatched: true });
  policies.checked = policy('checked', { hooks: [drain, ticket], allowUnmatched: true });
  policies.late = { select: { cloud: 'scaleway', kind: 'server', name: 'late-*' }, allowUnmatched: true };
  for (const name of ['onward', 'back', 'own', 'renamed', 'taken'])
    policies[name] = { select: { cloud: 'scaleway', kind: 'server', name: `${name}-*` }, allowUnmatched: true };
  policies.well = policy('well', { hooks: [well], allowUnmatched: true });
  return `requestsPerSecond: 1000\nchecks: { well: { exec: [test, '!', -e, sick] } }\npolicies: ${JSON.stringify(policies)}`;
};
const tickets = useTickets(settings());
const rig = useRig({ files: tickets.files });

function addMachine(tag: string, suffix = 'a', spec = {}) {
  const name = `${tag}-${suffix}`;
  const server = rig.sandbox.openstack.nova.addServer({ name, tags: [tag] });
  const node = rig.sandbox.kubernetes.addNode({ name, machineId: server.id, pool: name, ...spec });
  const power = (power: string, more = {}) => ({ cloud: 'sandbox', serverId: server.id, power, ...more });
  return { server, node, power, cordons: () => rig.sandbox.journal.states(name).filter((to) => to === 'cordoned') };
}

const rebooting = (tag: string, more = {}) => ({
  select: { cloud: 'sandbox', kind: 'server', tags: [tag] },
  each: { workflow: 'setPower', input: { power: 'reboot' } },
  ...more,
});

async function planOf(job: object) {
  const fleet = await rig.start('runFleet', { ...job, dryRun: true });
  await fleet.result();
  return fleet.query<FleetPlan>('plan');
}

test.concurrent('a bare reboot of a covered Node is drained, also under another name of its cloud', async () => {
  const { node, power, cordons } = addMachine('bare');
  const { bootID } = node;
  await rig.run('setPower', power('reboot', { cloud: 'sandbox-admin' }));
  expect([cordons().length, node.cordonedBy, node.bootID === bootID]).toEqual([1, undefined, false]);
});

test.concurrent('under a name that gives no region, only the machines that a policy covers are refused', async () => {
  const cloud = 'sandbox-application';
  const { node, power } = addMachine('regionless');
  const { bootID } = node;
  expect(await rig.fail('setPower', power('reboot', { cloud }))).toMatchObject({
    type: 'InvalidInput',
    message: expect.stringContaining('Use cloud "sandbox", or give both the same region_name.'),
  });
  expect(node.bootID).toBe(bootID);
  const uncovered = addMachine('uncovered', 'regionless').power('reboot', { cloud });
  expect(await rig.run('setPower', uncovered)).toMatchObject({ outcome: 'changed' });
});

test.concurrent("a dry run shows the policy's hooks around its own, each once, and what is unavailable", async () => {
  const { power } = addMachine('both');
  addMachine('both', 'b', { cordonedBy: 'kubectl' });
  const { steps, policies } = await rig.run('setPower', power('reboot', { hooks: [ticket, drain], dryRun: true }));
  expect(steps.filter((step: string) => /^(Take|Unavailable|Cordon|Ask|Tell|Once)/.test(step))).toEqual([
    'Take room under the policy both: at most 1 unavailable of 2 machines.',
    'Unavailable now: both-b (Node both-b is cordoned).',
    'Cordon Node both-a.',
    'Ask webhook tickets to go on.',
    'Tell webhook tickets how it ended.',
    expect.stringContaining('uncordon'),
  ]);
  expect(policies).toMatchObject([{ name: 'both', hooks: ['kubernetes sandbox'] }]);
});

test.concurrent("a job's check comes before its uncordon, though a policy names that check too", async () => {
  const { node, power } = addMachine('well');
  const [hooks, sick] = [[drain, well], join(rig.folder, 'sick')];
  writeFileSync(sick, '');
  expect(await rig.fail('setPower', power('reboot', { hooks }))).toMatchObject({ type: 'HookFailed' });
  expect(node.cordonedBy).toBeDefined();
  rmSync(sick);
  expect((await rig.run('setPower', power('on', { hooks }))).unhealthy).toBeUndefined();
  expect(node.cordonedBy).toBeUndefined();
});

test.concurrent('a machine is put back in its own order, though a policy has come to name its last hook', async () => {
  const { server, node, power } = addMachine('earlier');
  const hooks = [drain, ticket];
  await rig.run('setPower', power('off', { hooks }));
  server.tags.push('ticketed');
  expect((await rig.run('setPower', power('on', { hooks }))).unhealthy).toBeUndefined();
  expect(node.cordonedBy).toBeUndefined();
});

test.concurrent("a machine stays out if its own order would change that of a policy's hooks", async () => {
  const { server, node, power } = addMachine('contrary');
  const hooks = [ticket, drain];
  await rig.run('setPower', power('off', { hooks }));
  server.tags.push('checked');
  expect((await rig.run('setPower', power('on', { hooks }))).unhealthy).toContain('must be in the order');
  expect(node.cordonedBy).toBeDefined();
});

test.concurrent(
  "a start with the stop's own hooks puts the machine back, in whatever order the policy ran them",
  async () => {
    const { node, power } = addMachine('same');
    const hooks = [ticket, drain];
    await rig.run('setPower', power('off', { hooks }));
    expect((await rig.run('setPower', power('on', { hooks }))).unhealthy).toBeUndefined();
    expect(node.cordonedBy).toBeUndefined();
  },
);

test.concurrent('a bare start puts back what a bare stop left out, and then has no hook to run', async () => {
  const { node, power } = addMachine('off');
  await rig.run('setPower', power('off'));
  expect(node.cordonedBy).toBeDefined();
  expect((await rig.run('setPower', power('on'))).unhealthy).toBeUndefined();
  expect(node.cordonedBy).toBeUndefined();
  expect((await rig.run('setPower', power('on', { dryRun: true }))).policies).toBeUndefined();
});

test.concurrent(
  "a fleet's plan shows its policies, whether it selects or lists, and its members run them",
  async () => {
    const machines = ['a', 'b'].map((suffix) => addMachine('fleet', suffix));
    const operations = machines.map(({ power }) => ({ workflow: 'setPower', input: power('reboot') }));
    for (const job of [rebooting('fleet'), { operations }]) {
      const text = fleetPlanLines(await planOf(job)).join('\n');
      for (const words of ['Cordon Node fleet-b.', 'kubernetes sandbox (policy fleet)']) expect(text).toContain(words);
      expect(text.match(/Take room under the policy fleet/g)).toHaveLength(1);
    }
    expectCompleted(await rig.run('runFleet', rebooting('fleet', { concurrency: 1 })), 2);
    expect(machines.map(({ cordons }) => cordons().length)).toEqual([1, 1]);
  },
);

test.concurrent("planId changes with a policy's hooks", async () => {
  const { power } = addMachine('edited');
  const jobs = [rebooting('edited'), { operations: [{ workflow: 'setPower', input: power('reboot') }] }];
  const planIds = () => Promise.all(jobs.map(async (job) => (await planOf(job)).planId));
  const [before, again] = [await planIds(), await planIds()];
  const file = tickets.files['rackhand.yaml']!;
  rig.writeFile('rackhand.yaml', file.replace(settings(), settings({ hooks: [ticket] })));
  expect(again).toEqual(before);
  expect(new Set([...before, ...(await planIds())]).size).toBe(4);
});

test.concurrent("a plan names the control plane's limit, and a fleet's broken members", async () => {
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  const { power } = addMachine('masters', 'a', { labels });
  addMachine('masters', 'b', { labels, machineId: undefined, ready: 'Unknown' });
  const { limits } = await rig.run('setPower', power('reboot', { hooks: [drain], dryRun: true }));
  expect(limits).toMatchObject([{ name: 'the control plane of sandbox', unavailable: [{ name: 'masters-b' }] }]);

  rig.sandbox.openstack.nova.addServer({ name: 'masters-c', tags: ['masters'], status: 'ERROR' });
  const { rollout } = await planOf(rebooting('masters', { groupBy: 'zone', concurrentGroups: 1 }));
  expect(rollout).toContain('Unavailable now: masters-c (it is in ERROR).');
});

test.concurrent('a fleet is warned of a policy that covers nothing, and runs all the same', async () => {
  const { power } = addMachine('meant');
  const warning = 'The policy mistyped covers no server, so it limits nothing.';
  expect(fleetPlanLines(await planOf(rebooting('meant'))).join('\n')).toContain(warning);
  expect(await rig.run('runFleet', { operations: [{ workflow: 'setPower', input: power('reboot') }] })).toMatchObject({
    succeeded: 1,
    warning: expect.stringContaining(warning),
  });
});

// Last and alone: a read that takes seconds is asked again by an activity.
test('a machine that no policy covers costs no activity for them', async () => {
  const run = await rig.start('setPower', addMachine('uncovered').power('off'));
  await run.result();
  const { events } = await run.fetchHistory();
  const names = events!.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType?.name ?? []);
  expect(names).toContain('gatedWrite');
  expect(names).not.toContain('findCover');
});

describe('a server that was off in the plan of a move, and has been started since,', () => {
  /** Starts `late` while the move stops the other server. */
  async function move(from: Scene, to: Scene, late: Scene) {
    const volume = from.local({ attachedTo: from.id });
    const stopping = (late === to ? from : to).holdRequest('poweroff');
    const input = { cloud: 'scaleway', volumeId: volume.id, toServerId: to.id, allowDowntime: true };
    const run = await rig.start('moveVolume', { ...input, retry: { maximumAttempts: 1 } });
    await stopping.arrived;
    await late.run('setPower', { power: 'on' });
    stopping.release();
    return { run, volume };
  }

  test.concurrent('is not stopped if a policy covers it', async () => {
    const [from, to] = [new Scene(rig), new Scene(rig, { name: 'late-to', state: 'stopped' })];
    const { run, volume } = await move(from, to, to);
    expect([(await failureOf(run)).type, to.power.stops, from.has(volume)]).toEqual(['PlanChanged', 0, true]);
  });

  test.concurrent('is stopped if none does', async () => {
    const to = new Scene(rig, { state: 'stopped' });
    const { run, volume } = await move(new Scene(rig), to, to);
    expect([(await run.result()).outcome, to.power.stops, to.has(volume)]).toEqual(['moved', 1, true]);
  });

  test.concurrent('is not stopped to take the volume back', async () => {
    const from = new Scene(rig, { name: 'late-from', state: 'stopped' });
    const to = new Scene(rig);
    to.inject('attach', { kind: 'status', status: 400 }, -1);
    const { run } = await move(from, to, from);
    expect((await failureOf(run)).message).toContain(`it would now stop server ${from.id}`);
    expect(from.power).toMatchObject({ state: 'running', stops: 0 });
  });
});

describe('when a machine goes down while a move has its first server stopped,', () => {
  async function move(policy: string, to = new Scene(rig, { name: `${policy}-to` }), meanwhile = () => {}) {
    const [from, other] = [new Scene(rig, { name: `${policy}-from` }), new Scene(rig, { name: `${policy}-other` })];
    const volume = from.local({ attachedTo: from.id });
    const detaching = from.holdRequest('detach');
    const input = { cloud: 'scaleway', volumeId: volume.id, toServerId: to.id, allowDowntime: true };
    const run = await rig.start('moveVolume', input);
    await detaching.arrived;
    other.server.state = 'stopped';
    meanwhile();
    detaching.release();
    const waiting = () => statusOf(run, ({ phase }) => phase === 'waiting-for-room');
    return { run, volume, from, to, waiting, mend: () => other.run('setPower', { power: 'on' }) };
  }

  test.concurrent('the second server stays up until there is room, in one wait that counts no attempt', async () => {
    const { run, volume, to, waiting, mend } = await move('onward');
    const activity = expect.stringContaining('onward-other');
    expect(await waiting()).toMatchObject({ activity, needsPerson: true, errorCount: 0 });
    const pauses = async () => (await historyText(run)).split('Pause before counting the room again').length;
    const trouble = () => eventually(() => run.query('trouble'));
    const [first, before] = [await trouble(), await pauses()];
    await eventually(async () => (await pauses()) > before);
    expect([await trouble(), await to.lock.query('trouble'), to.power.stops]).toEqual([first, null, 0]);
    await mend();
    expect([(await run.result()).outcome, to.power.stops, to.has(volume)]).toEqual(['moved', 1, true]);
  });

  test.concurrent('a cancelled move puts the volume back only once there is room', async () => {
    const { run, volume, from, to, waiting, mend } = await move('back');
    await waiting();
    await run.cancel();
    await eventually(async () => (await historyText(run)).includes('Limit for moving the volume back'));
    await waiting();
    expect(from.power).toMatchObject({ state: 'running', stops: 1 });
    await mend();
    await endOf(run);
    expect([from.has(volume), from.power.state, to.power.stops]).toEqual([true, 'running', 0]);
  });

  test.concurrent('a second server that its policy has come to cover since the plan waits too', async () => {
    const to = new Scene(rig, { name: 'free' });
    const { run, waiting, mend } = await move('renamed', to, () => void (to.server.name = 'renamed-to'));
    await waiting();
    expect(to.power.stops).toBe(0);
    await mend();
    expect((await run.result()).outcome).toBe('moved');
  });

  test.concurrent('the second server is not stopped for a volume that was taken during the wait', async () => {
    const { run, volume, to, waiting, mend } = await move('taken');
    await waiting();
    await new Scene(rig, { state: 'stopped' }).run('attachVolume', { volumeId: volume.id });
    await mend();
    expect([(await failureOf(run)).type, to.power.stops]).toEqual(['Conflict', 0]);
  });

  test.concurrent("a second server under another policy does not wait for the first one's", async () => {
    const { run } = await move('own', new Scene(rig, { name: 'apart' }));
    expect((await run.result()).outcome).toBe('moved');
  });
});
