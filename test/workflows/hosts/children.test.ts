import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually';
import { useTickets } from '../../support/fleet';
import { endOf, failureOf, statusOf, useRig } from '../../support/rig';

const families = ['gained', 'crowded', 'new', 'renamed', 'spared', 'hooked', 'pair', 'doomed'];
const perFamily = (make: (name: string) => object) => Object.fromEntries(families.map((name) => [name, make(name)]));
const policies = perFamily((name) => ({
  select: { cloud: 'sandbox', kind: 'host', name: `${name}-*` },
  hooks: name === 'hooked' ? [{ type: 'webhook', name: 'tickets' }] : [],
  maxUnavailable: name === 'pair' ? 2 : 1,
  allowUnmatched: true,
}));
const commands = perFamily((name) => ({
  exec: ['sh', '-c', `touch ${name}.began; until test -e ${name}.go; do sleep 0.1; done`],
}));
const tickets = useTickets(`commands: ${JSON.stringify(commands)}\npolicies: ${JSON.stringify(policies)}`);
const rig = useRig({ files: tickets.files });

beforeAll(async () => {
  const { ironic } = rig.sandbox.openstack;
  ironic.maxVersion = 96;
  // Leaves the worker a listing that is older than every family.
  const { id: hostId } = ironic.addNode({ state: 'active', name: 'new-first' });
  await rig.run('setPower', { cloud: 'sandbox', hostId, power: 'reboot', dryRun: true });
});

/** A parent, and a `neighbour` that the family's policy covers. */
function addFamily(name: string, parentName?: string) {
  const { ironic } = rig.sandbox.openstack;
  const { id: hostId } = ironic.addNode({ state: 'active', ...(parentName && { name: parentName }) });
  const neighbour = ironic.addNode({ state: 'active', name: `${name}-neighbour` }).record;
  return {
    hostId,
    neighbour,
    addChild: (name: string) => ironic.addNode({ state: 'active', name, record: { parent_node: hostId } }),
    patch: () => rig.start('maintainMachine', { cloud: 'sandbox', hostId, run: [name], reboot: true }),
    commandBegan: () => existsSync(join(rig.folder, `${name}.began`)),
    endCommand: () => writeFileSync(join(rig.folder, `${name}.go`), ''),
    writes: () => rig.sandbox.journal.acceptedWrites(hostId),
  };
}

const waitsForRoom = ({ phase }: { phase: string }) => phase === 'waiting-for-room';

test.concurrent("a parent's commands wait for room for a child that has only just been added", async () => {
  const { neighbour, addChild, patch, commandBegan, endCommand } = addFamily('new');
  addChild('new-child');
  neighbour.maintenance = true;
  const run = await patch();
  expect((await statusOf(run, waitsForRoom)).activity).toContain('new-neighbour');
  expect(commandBegan()).toBe(false);
  neighbour.maintenance = false;
  endCommand();
  expect(await endOf(run)).toBe('COMPLETED');
});

test.concurrent("a parent is refused before its commands if a new child's policy has hooks", async () => {
  const { addChild, patch, commandBegan, endCommand } = addFamily('hooked');
  addChild('hooked-child');
  endCommand();
  const message = expect.stringContaining('without the hook');
  expect(await failureOf(await patch())).toMatchObject({ type: 'Conflict', message });
  expect(commandBegan()).toBe(false);
});

test.concurrent('a parent is not rebooted if it gains a covered child while its commands run', async () => {
  const { addChild, patch, commandBegan, endCommand, writes } = addFamily('gained');
  const run = await patch();
  await eventually(commandBegan);
  const message = expect.stringContaining(`stop host ${addChild('gained-child').id}`);
  endCommand();
  expect(await failureOf(run)).toMatchObject({ type: 'PlanChanged', message });
  expect(writes()).toEqual([]);
});

test.concurrent.each([
  { that: 'was covered in its plan', family: 'crowded', planned: 'crowded-child' },
  { that: 'has come under a policy since', family: 'renamed', planned: 'uncovered-child' },
  { that: 'shares a limit of two with it', family: 'pair', planned: 'pair-child', parent: 'pair-parent' },
])(
  "after its commands, a parent's reboot waits for room for a child that $that",
  async ({ family, planned, parent }) => {
    const { neighbour, addChild, patch, commandBegan, endCommand, writes } = addFamily(family, parent);
    const child = addChild(planned).record;
    const run = await patch();
    await eventually(commandBegan);
    child.name = `${family}-child`;
    neighbour.maintenance = true;
    endCommand();
    expect((await statusOf(run, waitsForRoom)).activity).toContain(`${family}-neighbour`);
    expect(writes()).toEqual([]);
    neighbour.maintenance = false;
    expect(await endOf(run)).toBe('COMPLETED');
  },
);

test.concurrent('after its commands, a parent needs room only for its children, and not for itself again', async () => {
  const { neighbour, addChild, patch, commandBegan, endCommand } = addFamily('spared', 'spared-parent');
  addChild('child-with-no-policy');
  const run = await patch();
  await eventually(commandBegan);
  neighbour.maintenance = true;
  endCommand();
  expect(await run.result()).toMatchObject({ outcome: 'maintained', rebooted: true });
});

test.concurrent("a parent's teardown does not queue for its lock until its child has room", async () => {
  const { hostId, neighbour, addChild, commandBegan, endCommand } = addFamily('doomed');
  addChild('doomed-child');
  const holder = await rig.start('maintainMachine', { cloud: 'sandbox', hostId, run: ['doomed'] });
  await eventually(commandBegan);
  neighbour.maintenance = true;
  const teardown = await rig.start('deprovisionHost', { cloud: 'sandbox', hostId });
  expect((await statusOf(teardown, waitsForRoom)).activity).toContain('doomed-neighbour');
  endCommand();
  expect((await holder.result()).outcome).toBe('maintained');
  neighbour.maintenance = false;
  expect(await endOf(teardown)).toBe('COMPLETED');
});
