import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import type { ServerSpec } from '../../src/sandbox/openstack';
import { eventually } from '../support/eventually';
import { shortTimeout } from '../support/nova-rig';
import { endOf, failureOf, quickRetry, statusOf, useRig } from '../support/rig';

const rig = useRig();

/** A running bare-metal host that is a compute host, with one other in its zone. */
function addHypervisor() {
  const { journal, openstack } = rig.sandbox;
  const { nova, hypervisors, ironic } = openstack;
  const host = `compute-${randomUUID().slice(0, 8)}`;
  const spare = hypervisors.addService(`spare-${host}`, { zone: host }).host;
  const node = ironic.addNode({ name: `${host}.example.test`, state: 'active' });
  const hostId = node.record.uuid;
  const input = (hook = {}) => ({
    cloud: 'sandbox',
    hostId,
    retry: quickRetry,
    hooks: [{ type: 'hypervisor', cloud: 'sandbox-admin', ...hook }],
  });
  return {
    host,
    spare,
    node,
    input,
    service: hypervisors.addService(host, { zone: host }),
    addGuest: (spec?: ServerSpec) => nova.addServer({ host, ...spec }),
    setPower: (power: string, hook = {}) => rig.start('setPower', { ...input(hook), power }),
    machineWrites: () => journal.writes(hostId),
    serviceWrites: () => journal.writes(host).map(({ body }) => (body as { status: string }).status),
  };
}

const resultOf = async (started: Promise<WorkflowHandle>) => (await started).result();
const waiting = (handle: WorkflowHandle, text: string) => statusOf(handle, ({ activity }) => activity?.includes(text));

describe('the hypervisor hook', () => {
  test.concurrent('moves three servers at a time, and gives each its own attempts', async () => {
    const { addGuest, setPower, spare, serviceWrites } = addHypervisor();
    const guests = Array.from({ length: 4 }, () => addGuest({ fail: { migrate: 1 } }));
    const [last, ...first] = guests.map(({ behaviour }) => behaviour.hold('migrate'));
    const reboot = await setPower('reboot');
    await Promise.all(first.map(({ arrived }) => arrived));
    await waiting(reboot, 'to leave');
    expect(guests.map(({ status }) => status)).toEqual(['ACTIVE', 'MIGRATING', 'MIGRATING', 'MIGRATING']);
    [last!, ...first].forEach((hold) => hold.release());
    expect(await reboot.result()).toMatchObject({ outcome: 'changed' });
    expect(guests.map(({ host }) => host)).toEqual([spare, spare, spare, spare]);
    expect(serviceWrites()).toEqual(['disabled', 'enabled']);
  });

  test.concurrent(
    'times out on a migration that is completed while its server never leaves, and tells both',
    async () => {
      const { addGuest, setPower, host, service, machineWrites } = addHypervisor();
      const stuck = addGuest();
      stuck.behaviour.hold('arrive');
      const { type, message } = await failureOf(await setPower('reboot', { timeout: 2 * (await shortTimeout(rig)) }));
      expect(type).toBe('HookFailed');
      expect(message).toContain(`server ${stuck.id} (${stuck.name}) to leave ${host}`);
      expect(message).toContain(`MIGRATING/migrating on ${host}, migration completed`);
      expect([machineWrites(), service.status, rig.sandbox.journal.writes(stuck.id).length]).toEqual([
        [],
        'enabled',
        1,
      ]);
    },
  );

  test.concurrent('confirms its cold migration, and enables the service, when it is cancelled', async () => {
    const { addGuest, setPower, service, spare, machineWrites } = addHypervisor();
    const stopped = addGuest({ status: 'SHUTOFF' });
    const hold = stopped.behaviour.hold('migrate');
    const reboot = await setPower('reboot');
    await hold.arrived;
    await reboot.cancel();
    await waiting(reboot, 'the cold migration');
    expect(service.status).toBe('enabled');
    hold.release();
    expect(await endOf(reboot)).toBe('CANCELLED');
    expect([stopped.status, stopped.host, machineWrites()]).toEqual(['SHUTOFF', spare, []]);
  });

  test.concurrent('does not reboot a host that has a server again just before the write', async () => {
    const [first, second] = [addHypervisor(), addHypervisor()];
    const hold = second.addGuest().behaviour.hold('migrate');
    const hooks = [...first.input().hooks, ...second.input({ host: second.host }).hooks];
    const reboot = await rig.start('setPower', { ...first.input(), power: 'reboot', hooks });
    await hold.arrived;
    const late = first.addGuest();
    hold.release();
    expect(await failureOf(reboot)).toMatchObject({ type: 'HookFailed', message: expect.stringContaining(late.id) });
    expect([first.machineWrites(), first.service.status, second.service.status]).toEqual([[], 'enabled', 'enabled']);
  });

  test.concurrent('enables the service only after a report that is newer than the reboot', async () => {
    const { setPower, service, host } = addHypervisor();
    service.silentSince = Date.now();
    const reboot = await setPower('reboot');
    await waiting(reboot, 'to report');
    const reads = () => rig.sandbox.journal.requests({ where: ({ query }) => query.host === host }).length;
    const before = reads();
    await eventually(() => reads() > before + 2);
    expect(service).toMatchObject({ status: 'disabled', disabledReason: expect.stringContaining(reboot.workflowId) });
    service.silentSince = undefined;
    await reboot.result();
    expect(service.status).toBe('enabled');
  });

  test.concurrent("leaves a running workflow's service disabled, and takes it over once that has closed", async () => {
    const { addGuest, input, setPower, service, host, serviceWrites } = addHypervisor();
    const hold = addGuest().behaviour.hold('migrate');
    const owner = await rig.start('setPower', { ...addHypervisor().input({ host }), power: 'reboot' });
    await hold.arrived;
    expect(await resultOf(setPower('on'))).toMatchObject({ outcome: 'unchanged' });
    expect(service.status).toBe('disabled');
    await owner.terminate();
    hold.release();
    await rig.run('setPower', { ...input(), power: 'reboot' });
    expect(serviceWrites()).toEqual(['disabled', 'disabled', 'enabled']);
  });

  test.concurrent('leaves the service of a wiped host disabled, which setPower on lifts', async () => {
    const { addGuest, input, setPower, service, spare } = addHypervisor();
    const guest = addGuest();
    await rig.run('deprovisionHost', input());
    expect([guest.host, service.status]).toEqual([spare, 'disabled']);
    await resultOf(setPower('on'));
    expect(service.status).toBe('enabled');
  });

  test.concurrent('refuses a host that Nova does not know, and a cloud that has no Nova, with no write', async () => {
    const { setPower, host, machineWrites, serviceWrites } = addHypervisor();
    const misspelt = await failureOf(await setPower('reboot', { host: host.toUpperCase() }));
    expect(misspelt).toMatchObject({ type: 'HookFailed', message: expect.stringContaining('No compute service') });
    expect((await failureOf(await setPower('reboot', { cloud: 'maas' }))).message).toContain(
      'cannot drain hypervisors',
    );
    expect((await failureOf(await setPower('reboot', { cloud: 'nowhere' }))).type).toBe('InvalidInput');
    expect([machineWrites(), serviceWrites()]).toEqual([[], []]);
  });
});
