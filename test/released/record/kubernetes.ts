// Needs the Kubernetes lab. The machines are the sandbox's, and the test reports their boots.
import { readFileSync } from 'node:fs';
import { Cluster } from '../../lab/kubernetes/cluster';
import { addHost, type StalledHook, waitingFor } from '../../support/stalled-hooks';
import { recordHook } from './hook-stories';
import { expectEnd, openstack, useRecordingRig } from './recorder';

const cluster = new Cluster(process.env.LAB_KUBE_DIR);
const rig = useRecordingRig({ '.kube/config': readFileSync(cluster.workerKubeconfig, 'utf8') });
beforeAll(() => cluster.open());
afterAll(() => cluster.close());

const hook = { type: 'kubernetes', context: 'lab' };

async function stalledDrain(): Promise<StalledHook> {
  const pool = await cluster.addPool();
  const hostId = addHost(rig);
  const node = await pool.addNode(`openstack:///${hostId}`);
  await pool.addWorkload('web');
  await pool.addBudget('strict', 'web', { minAvailable: 1 });
  const isReimage = ({ workflowId }) => workflowId.startsWith('provisionHost');
  const comeBack = (run) => (isReimage(run) ? pool.addNode(`openstack:///${hostId}`, node) : pool.boot(node));
  const returning = (run) => (isReimage(run) ? 'register again' : 'new boot ID');
  return {
    hostId,
    hook,
    reached: (half, run) => waitingFor(run, half === 'before' ? 'disruption budget' : returning(run)),
    pass: (half, run) => (half === 'before' ? pool.delete('PodDisruptionBudget', 'strict') : comeBack(run)),
  };
}

recordHook(rig, 'kubernetes', stalledDrain);

test.concurrent('a cordon that stays while the server is off, is lifted, and goes with the server', async () => {
  const pool = await cluster.addPool();
  const { id: serverId } = rig.sandbox.openstack.nova.addServer();
  const node = await pool.addNode(`openstack:///${serverId}`);
  const input = { ...openstack, serverId, hooks: [hook] };
  await expectEnd('setPower.kubernetes-off', await rig.start('setPower', { ...input, power: 'off' }));
  const starting = await rig.start('setPower', { ...input, power: 'on' });
  await waitingFor(starting, 'new boot ID');
  await pool.boot(node);
  await expectEnd('setPower.kubernetes-on', starting);
  await expectEnd('terminateServer.kubernetes', await rig.start('terminateServer', input));
});
