// Listed and selected fleets with a window, a cooldown and holds, from their plan to their end.
import { DAY, HOUR } from '../../../src/contract/duration';
import { childOf, endingsOf, forceContinueAsNew, planned, windowBetween } from '../../support/fleet';
import { statusOf } from '../../support/rig';
import { expectEnd, inPhase, openstack, save, useRecordingRig } from './recorder';

const rig = useRecordingRig();
const hold = '4s';
const cooldown = '4s';
const olderThan = '1d';

function fleetOf(kind: string, prefix: string, each: object = { hold }) {
  const servers = [0, 1].map((index) =>
    rig.sandbox.openstack.nova.addServer({ name: `${prefix}-${index}`, createdAt: Date.now() - 2 * DAY }),
  );
  const workflow = 'terminateServer';
  const members =
    kind === 'listed'
      ? { operations: servers.map(({ id }) => ({ workflow, input: { ...openstack, serverId: id, ...each } })) }
      : {
          select: { cloud: 'sandbox', kind: 'server', name: `${prefix}-*`, olderThan },
          each: { workflow, input: each },
        };
  return { servers, input: { ...members, concurrency: 1, cooldown } };
}

describe.each(['listed', 'selected'])('a %s fleet', (kind) => {
  const name = `runFleet.${kind}-paced`;

  test.concurrent('with holds, before and after its approval', async () => {
    const { servers, input } = fleetOf(kind, `${kind}-open`);
    const stop = servers[0]!.behaviour.hold('stop');
    const { fleet, plan } = await planned(rig, input);
    await save(`${name}.approval.running`, fleet);
    await fleet.signal('approve', { by: 'Grace', planId: plan.planId });
    await stop.arrived;
    await save(`${name}.approved.running`, fleet);
    stop.release();
    const first = childOf(rig, fleet, 0, 'terminateServer');
    await inPhase(first, 'holding');
    await save(`terminateServer.${kind}-paced.running`, first);
    await statusOf(fleet, (status) => status.fleet?.succeeded);
    await save(`${name}.running`, fleet);
    expect(endingsOf(await fleet.result())).toEqual(['deleted', 'deleted']);
    await expectEnd(name, fleet);
    await expectEnd(`terminateServer.${kind}-paced`, first);
  });

  test.concurrent('that is approved inside its window, and one outside it', async () => {
    async function approved(prefix: string, opensIn: number) {
      const maintenanceWindow = windowBetween(Date.now() + opensIn, Date.now() + opensIn + 2 * HOUR);
      const { fleet } = await planned(rig, { ...fleetOf(kind, prefix, {}).input, maintenanceWindow });
      await fleet.signal('approve');
      return fleet;
    }
    const [inside, outside] = await Promise.all([approved(`${kind}-in`, -HOUR), approved(`${kind}-out`, 2 * HOUR)]);
    await inPhase(outside, 'outside-window');
    await save(`${name}.outside-window.running`, outside);
    await expectEnd(`${name}.window`, inside);
  });

  test.concurrent('whose next run holds a member that has not started', async () => {
    const { servers, input } = fleetOf(kind, `${kind}-continued`);
    const stop = servers[0]!.behaviour.hold('stop');
    const fleet = await rig.start('runFleet', input);
    await stop.arrived;
    await forceContinueAsNew(rig, fleet);
    stop.release();
    await expectEnd(`${name}.last-run`, rig.client.workflow.getHandle(fleet.workflowId));
  });
});

test.concurrent('a lone hold, and a fleet in its cooldown', async () => {
  const { id: serverId } = rig.sandbox.openstack.nova.addServer();
  const holding = await rig.start('terminateServer', { ...openstack, serverId, hold });
  await inPhase(holding, 'holding');
  await save('terminateServer.short-hold.running', holding);

  const operations = fleetOf('listed', 'cooling').servers.map(({ id }) => ({
    workflow: 'setPower',
    input: { ...openstack, serverId: id, power: 'off' },
  }));
  const fleet = await rig.start('runFleet', { operations, concurrency: 1, cooldown });
  await statusOf(fleet, (status) => status.fleet?.succeeded);
  await save('runFleet.cooldown.running', fleet);
  await expectEnd('runFleet.cooldown', fleet);
});
