import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { endOf, failureOf, statusOf, useRig } from '../support/rig';
import { startWorkerProcess } from '../support/worker-process';

const rig = useRig();
const dist = process.env.RACKHAND_TEST_DIST!;
const project = join(rig.folder, 'project');
const parentQueue = `parents-${randomUUID()}`;
const node = async (...args: string[]) =>
  (await promisify(execFile)(process.execPath, args, { cwd: project, env: rig.env })).stdout;

beforeAll(async () => {
  cpSync(join(__dirname, 'consumer'), project, { recursive: true });
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(dirname(dist), join(project, 'node_modules', 'rackhand'));
  symlinkSync(join(__dirname, '../../node_modules/@temporalio'), join(project, 'node_modules', '@temporalio'));
  await node('bundle.js');
  rig.workers.push(await startWorkerProcess(project, { ...rig.env, TEMPORAL_TASK_QUEUE: parentQueue }, project));
}, 240_000);

describe('a service', () => {
  test.each([
    ['module', `import { Rackhand, RackhandError } from 'rackhand';`],
    ['commonjs', `const { Rackhand, RackhandError } = require('rackhand');`],
  ])('of type %s connects from its environment, and loads no native code', async (type, imports) => {
    const input = { cloud: 'sandbox', serverId: rig.sandbox.openstack.nova.addServer().id };
    const script = `${imports}
      Rackhand.connect().then(async (rackhand) => {
        const { outcome } = await rackhand.terminateServer(${JSON.stringify(input)});
        const typed = await rackhand.terminateServer({}).catch((error) => error instanceof RackhandError);
        await rackhand.close();
        const native = process.report.getReport().sharedObjects.filter((path) => path.endsWith('.node'));
        console.log(JSON.stringify({ outcome, typed, native }));
      });`;
    const output = await node(`--input-type=${type}`, '--eval', script);
    expect(JSON.parse(output)).toEqual({ outcome: 'deleted', typed: true, native: [] });
  });

  test('finds the JSON Schemas in the package', async () => {
    await node(join(dist, 'build', 'schemas.js'));
    expect(readdirSync(join(dist, 'schemas'))).toContain('rackhand.config.json');
    const required = await node('--print', `require('rackhand/schemas/terminateServer.input.json').required.join()`);
    expect(required.trim()).toBe('cloud,serverId');
  });
});

describe("a caller's workflow", () => {
  const parent = (type: string, input: object, workflowId?: string) =>
    rig.client.workflow.start(type, {
      taskQueue: parentQueue,
      workflowId: randomUUID(),
      args: [input, { taskQueue: rig.taskQueue, workflowId }],
    });

  async function withChildBackingOff(type: string) {
    const serverId = rig.sandbox.openstack.nova.addServer({ fail: { destroy: -1 } }).id;
    const input = { cloud: 'sandbox', serverId, retry: { initialInterval: '10m', maximumInterval: '10m' } };
    const child = rig.client.workflow.getHandle(`child-${serverId}`);
    const handle = await parent(type, input, child.workflowId);
    await statusOf(child, ({ phase }) => phase === 'backing-off');
    return { handle, child, input };
  }

  test.concurrent('runs ours as children on another task queue', async () => {
    const serverId = rig.sandbox.openstack.nova.addServer().id;
    expect(await (await parent('retire', { cloud: 'sandbox', serverId })).result()).toBe('deleted');
  });

  test.concurrent('can catch a typed failure, or fail with it', async () => {
    const input = { cloud: 'sandbox', serverId: randomUUID(), mustExist: true };
    const { serverId } = input;
    expect(await (await parent('guarded', input)).result()).toEqual({
      type: 'NotFound',
      serverId,
      workflowId: expect.stringContaining(`terminateServer-${serverId}-`),
    });
    expect(await failureOf(await parent('unguarded', input))).toMatchObject({
      type: 'NotFound',
      details: { serverId },
    });
    expect(await failureOf(await parent('unguarded', { serverId: 7 }))).toMatchObject({ type: 'InvalidInput' });
  });

  test.concurrent('cancels its child when it closes, and does not terminate it', async () => {
    const { handle, child } = await withChildBackingOff('linger');
    await handle.terminate();
    expect(await endOf(child)).toBe('CANCELLED');
  });

  test.concurrent("ends as cancelled, after its child's clean-up", async () => {
    const { handle, child } = await withChildBackingOff('guarded');
    await handle.cancel();
    expect(await endOf(handle)).toBe('CANCELLED');
    expect((await child.describe()).status.name).toBe('CANCELLED');
  });

  test.concurrent.each([
    ['cancel', 'Cancelled'],
    ['terminate', 'Terminated'],
  ] as const)('learns that somebody chose to %s its child', async (action, type) => {
    const { handle, child } = await withChildBackingOff('guarded');
    await child[action]();
    expect(await handle.result()).toMatchObject({ type });
  });

  test.concurrent("gets a conflict for a running child's ID", async () => {
    const { child, input } = await withChildBackingOff('guarded');
    expect(await (await parent('guarded', input, child.workflowId)).result()).toMatchObject({ type: 'Conflict' });
  });

  test.concurrent('gets a typed failure for a fleet too large to send', async () => {
    const handle = await parent('oversized', { cloud: 'sandbox', serverId: 'a' });
    expect(await failureOf(handle)).toMatchObject({ type: 'InvalidInput' });
  });

  test.concurrent('steers a fleet', async () => {
    const input = { cloud: 'sandbox', serverId: rig.sandbox.openstack.nova.addServer().id };
    const fleet = { operations: [{ workflow: 'terminateServer', input }], requireApproval: true };
    expect(await (await parent('rejectFleet', fleet)).result()).toBe('rejected');
  });
});
