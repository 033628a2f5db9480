import { describeKubernetesBehaviours } from '../../support/kubernetes-behaviours';
import { Cluster } from './cluster';

const cluster = new Cluster(process.env.LAB_KUBE_DIR);
beforeAll(() => cluster.open());
afterAll(() => cluster.close());

describeKubernetesBehaviours({
  async send(...request) {
    const { statusCode, body } = await cluster.send(...request);
    return { status: statusCode, body: await body.json() };
  },
  async scene(replicas, budgets = []) {
    const pool = await cluster.addPool();
    const node = await pool.addNode();
    await pool.addWorkload('web', { replicas, metadata: { finalizers: ['lab.test/hold'] } });
    await pool.patch('Node', node, { metadata: { labels: { 'lab/pool': null } } });
    for (const [index, minAvailable] of budgets.entries())
      await pool.addBudget(`budget-${index}`, 'web', { minAvailable });
    return { namespace: pool.name, node, pods: pool.pods().map(({ metadata }) => metadata) };
  },
});
