import { randomUUID } from 'node:crypto';
import { Core } from '../../src/sandbox/core';
import { startKubernetes } from '../../src/sandbox/kubernetes';
import { describeKubernetesBehaviours } from '../support/kubernetes-behaviours';

const core = new Core();
const starting = startKubernetes(core);
afterAll(() => core.close());

describeKubernetesBehaviours({
  async send(method, path, json, headers) {
    const { url, token } = await starting;
    const all = { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers };
    const reply = await fetch(`${url}/${path}`, { method, headers: all, body: JSON.stringify(json) });
    return { status: reply.status, body: await reply.json() };
  },
  async scene(replicas, budgets = []) {
    const cluster = await starting;
    const namespace = randomUUID();
    const node = cluster.addNode({ pool: namespace });
    const web = cluster.addWorkload({ name: 'web', namespace, replicas, held: true });
    node.ready = 'False';
    budgets.forEach((minAvailable, index) => cluster.addBudget(`budget-${index}`, web, minAvailable));
    return { namespace, node: node.name, pods: cluster.podsOn(node.name) };
  },
});
