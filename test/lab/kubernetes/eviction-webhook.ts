import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { eventually } from '../../support/eventually';
import type { Cluster } from './cluster';

const CONFIGURATIONS = 'apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

/** An operator's admission webhook: it answers each eviction in the pool with a 429, and moves the pod itself. */
export async function addEvictionWebhook(
  pool: Awaited<ReturnType<Cluster['addPool']>>,
  move: (pod: string) => unknown,
) {
  const { cluster, name } = pool;
  const asked: string[] = [];
  const key = readFileSync(join(cluster.folder, 'key.pem'));
  const server = createServer({ cert: cluster.ca, key }, async (incoming, outgoing) => {
    const { request, apiVersion, kind } = JSON.parse(await text(incoming));
    // A webhook is asked even about a pod that is gone, and kubectl waits for the 404 behind it.
    const allowed = asked.includes(request.name) && !(await pool.get('Pod', request.name));
    const response = { uid: request.uid, allowed, status: { code: 429, message: 'the operator will move it' } };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
    if (request.dryRun) return;
    asked.push(request.name);
    await move(request.name);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const webhook = {
    name: 'operator.lab.test',
    clientConfig: { url, caBundle: Buffer.from(cluster.ca).toString('base64') },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
    sideEffects: 'NoneOnDryRun',
    admissionReviewVersions: ['v1'],
  };
  await cluster.call('POST', CONFIGURATIONS, { metadata: { name }, webhooks: [webhook] });

  const pod = pool.pods()[0].metadata.name;
  const probe = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: pod } };
  const path = `${pool.pathOf('Pod', pod)}/eviction?dryRun=All`;
  await eventually(() =>
    cluster.call('POST', path, probe).then(
      () => false,
      ({ message }) => message.includes(webhook.name),
    ),
  );
  return {
    asked,
    async close() {
      await cluster.call('DELETE', `${CONFIGURATIONS}/${name}`);
      server.close().closeAllConnections();
    },
  };
}
