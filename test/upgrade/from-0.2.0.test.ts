import { Rackhand } from '../../src/client';
import { DAY } from '../../src/contract/duration';
import { volumeIdsOf } from '../../src/sandbox/openstack';
import { reportOf } from '../../src/sdk/report';
import { childOf, endingsOf, forceContinueAsNew, planned, useTickets } from '../support/fleet';
import { quickRetry, useRig } from '../support/rig';
import {
  type Half,
  type StalledHook,
  stalledHypervisor,
  stalledWebhook,
  stalledWorkflow,
} from '../support/stalled-hooks';
import { secretFiles } from '../workflows/hosts/sites';
import { inPhase, type Stories, takeOver } from './takeover';
import { firstWork } from './work-of-0.1.0';

const tickets = useTickets('');
const rig = useRig({ workers: 0, files: secretFiles });
let userQueue: string;
beforeAll(async () => {
  rig.writeFile('rackhand.yaml', tickets.files['rackhand.yaml']!);
  userQueue = await rig.startUserWorker();
});

const nova = () => rig.sandbox.openstack.nova;
const addOldServers = (prefix: string) =>
  [0, 1, 2].map((index) => nova().addServer({ name: `${prefix}-${index}`, createdAt: Date.now() - 2 * DAY }));

/** A stop and a deletion each. */
function expectHeldThenDeleted(servers: { id: string }[]) {
  const methods = servers.map(({ id }) => rig.sandbox.journal.acceptedWrites(id).map(({ method }) => method));
  expect(methods.map((sent) => [sent[0], sent.filter((method) => method === 'DELETE').length])).toEqual(
    servers.map(() => ['POST', 1]),
  );
}

// Release 0.2.0 took a number for a duration, as milliseconds.
const pace = { concurrency: 1, cooldown: 200 };
const listing = (servers: { id: string }[]) => ({
  operations: servers.map(({ id }) => ({
    workflow: 'terminateServer',
    input: { cloud: 'sandbox', serverId: id, hold: 500 },
  })),
});
const selecting = (prefix: string) => ({
  select: { cloud: 'sandbox', kind: 'server', name: `${prefix}-*`, olderThan: DAY },
  each: { workflow: 'terminateServer', input: { hold: 500 } },
});

const fleets: Stories = {
  async 'the rest of a fleet that had halted, without a second reboot'() {
    const servers = addOldServers('halted');
    servers[1]!.behaviour.fail('reboot');
    const each = { workflow: 'setPower', input: { power: 'reboot', retry: { maximumAttempts: 1 } } };
    const fleet = await rig.start('runFleet', { ...selecting('halted'), each, ...pace });
    expect(await fleet.result()).toMatchObject({ outcome: 'halted' });
    return async () => {
      const { handle, setAside } = await new Rackhand({ client: rig.client }).continue(fleet.workflowId);
      expect([(await handle!.result()).succeeded, setAside]).toMatchObject([1, [{ name: 'halted-1' }]]);
      expect(servers.map(({ id }) => rig.sandbox.journal.acceptedWrites(id).length)).toEqual([1, 1, 1]);
    };
  },

  async 'a listed fleet whose members to come have numbers for durations, also in its next run'() {
    const servers = addOldServers('listed');
    const stop = servers[0]!.behaviour.hold('stop');
    const fleet = await rig.start('runFleet', { ...listing(servers), ...pace });
    await stop.arrived;
    return async () => {
      await forceContinueAsNew(rig, fleet);
      stop.release();
      expect(endingsOf(await fleet.result())).toEqual(Array(3).fill('deleted'));
      expectHeldThenDeleted(servers);
    };
  },

  async 'a selection in mid-run, whose members keep their IDs'() {
    const servers = addOldServers('selected');
    const stop = servers[1]!.behaviour.hold('stop');
    const fleet = await rig.start('runFleet', { ...selecting('selected'), ...pace });
    await stop.arrived;
    return async () => {
      await forceContinueAsNew(rig, fleet);
      stop.release();
      const results = servers.map(({ id }, index) => {
        const { workflowId } = childOf(rig, fleet, index, 'terminateServer');
        return { index, id, workflowId, outcome: 'deleted' };
      });
      expect(await fleet.result()).toMatchObject({ outcome: 'completed', results });
      expect(await reportOf(rig.client, fleet.workflowId)).toMatchObject({
        gaps: [],
        plan: { members: servers.map(({ name }) => ({ name })) },
        operations: results.map((result) => ({
          ...result,
          startedAt: expect.any(String),
          endedAt: expect.any(String),
        })),
      });
      expectHeldThenDeleted(servers);
    };
  },

  async 'a selection that awaits approval, which the planId of its release approves in its next run'() {
    const servers = addOldServers('awaiting');
    const { fleet, plan } = await planned(rig, { ...selecting('awaiting'), ...pace });
    return async () => {
      await forceContinueAsNew(rig, fleet);
      await fleet.signal('approve', { by: 'Grace', planId: plan.planId });
      expect(await fleet.result()).toMatchObject({ succeeded: 3, approval: { by: 'Grace', planId: plan.planId } });
      expectHeldThenDeleted(servers);
    };
  },

  async 'a listed fleet with a move that awaits approval, which the planId of its release approves'() {
    const [held, from, to] = [nova().addServer(), nova().addServer({ volumes: [{}] }), nova().addServer()];
    const [volumeId] = volumeIdsOf(from);
    const move = { workflow: 'moveVolume', input: { cloud: 'sandbox', volumeId, toServerId: to.id } };
    const { fleet, plan } = await planned(rig, { operations: [...listing([held]).operations, move] });
    return async () => {
      await fleet.signal('approve', { by: 'Grace', planId: plan.planId });
      expect(await fleet.result()).toMatchObject({ succeeded: 2, approval: { by: 'Grace', planId: plan.planId } });
      expect([volumeIdsOf(from), volumeIdsOf(to)]).toEqual([[], [volumeId]]);
      expectHeldThenDeleted([held]);
    };
  },
};

/** Stops a reboot in one half of its hook, and returns how to finish it. */
async function rebootStalledIn(half: Half, stalled: StalledHook) {
  const { hostId, hook } = stalled;
  const input = { cloud: 'sandbox', hostId, power: 'reboot', hooks: [hook], retry: quickRetry };
  const run = await rig.start('setPower', input);
  await stalled.reached('before', run);
  if (half === 'after') {
    await stalled.pass('before', run);
    await stalled.reached('after', run);
  }
  return async () => {
    if (half === 'before') {
      expect(rig.sandbox.journal.writes(hostId)).toEqual([]);
      await stalled.pass('before', run);
      await stalled.reached('after', run);
    }
    await stalled.pass('after', run);
    expect(await run.result()).toMatchObject({ outcome: 'changed' });
    // Whichever release sends the reboot sends it once, in its own way.
    const targets = half === 'before' ? ['soft power off', 'power on'] : ['rebooting'];
    expect(rig.sandbox.journal.acceptedWrites(hostId)).toMatchObject(targets.map((target) => ({ body: { target } })));
  };
}

const hooksIn = (half: Half): Stories => ({
  [`a webhook in its ${half} half`]: () => rebootStalledIn(half, stalledWebhook(rig, tickets)),
  [`a user's workflow as the ${half} half`]: () => rebootStalledIn(half, stalledWorkflow(rig, userQueue)),
  async [`a hypervisor hook in its ${half} half`]() {
    const stalled = stalledHypervisor(rig);
    const finish = await rebootStalledIn(half, stalled);
    return async () => {
      await finish();
      expect([stalled.guest.host, stalled.service.status]).toEqual([stalled.spare, 'enabled']);
    };
  },
});

/** Begun last, so that the worker is killed during the hold. */
const holds: Stories = {
  async 'a hold that was given as a number, no sooner than it ends'() {
    const server = nova().addServer();
    const destroy = server.behaviour.hold('destroy');
    const [hold, begunAt] = [20_000, Date.now()];
    const run = await rig.start('terminateServer', { cloud: 'sandbox', serverId: server.id, hold });
    await inPhase(run, 'holding');
    return async () => {
      await destroy.arrived;
      expect(Date.now() - begunAt).toBeGreaterThanOrEqual(hold);
      destroy.release();
      expect(await run.result()).toMatchObject({ outcome: 'deleted' });
      expectHeldThenDeleted([server]);
    };
  },
};

takeOver(rig, '0.2.0', { ...firstWork, ...fleets, ...hooksIn('before'), ...hooksIn('after') }, holds);
