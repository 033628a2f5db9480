/* eslint-disable jest/no-export -- the sandbox's tests and the lab's both run this suite */
import { eventually } from './eventually';

export interface Scene {
  namespace: string;
  node: string;
  /** Ready, of one workload, on that Node. A finalizer holds them, and their successors find no Node. */
  pods: { name: string; uid: string }[];
}

export interface KubernetesSite {
  send(
    method: string,
    path: string,
    json?: unknown,
    headers?: object,
  ): Promise<{ status: number; body: ReturnType<typeof JSON.parse> }>;
  /** One budget for each `minAvailable`. */
  scene(replicas: number, budgets?: number[]): Promise<Scene>;
}

/** What the sandbox and a real API server must both do. */
export function describeKubernetesBehaviours(site: KubernetesSite) {
  const evict = ({ namespace }: Scene, { name, uid }: Scene['pods'][number]) =>
    site.send('POST', `api/v1/namespaces/${namespace}/pods/${name}/eviction`, {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { namespace, name },
      deleteOptions: { preconditions: { uid } },
    });
  const podsOn = async (node: string, query = '') =>
    (await site.send('GET', `api/v1/pods?fieldSelector=spec.nodeName=${node}${query}`)).body;
  const STRANGER = '00000000-0000-4000-8000-000000000000';

  test.concurrent('an eviction marks the pod, may be repeated, and minds the name and the UID', async () => {
    const scene = await site.scene(1);
    const [pod] = scene.pods;
    expect(await evict(scene, { ...pod, uid: STRANGER })).toMatchObject({ status: 409, body: { reason: 'Conflict' } });
    expect(await evict(scene, { ...pod, name: 'none' })).toMatchObject({
      status: 404,
      body: { details: { name: 'none' } },
    });
    expect(await evict(scene, pod)).toMatchObject({ status: 201, body: { kind: 'Status', status: 'Success' } });
    expect((await podsOn(scene.node)).items).toMatchObject([
      { metadata: { uid: pod.uid, deletionTimestamp: expect.any(String) } },
    ]);
    expect((await evict(scene, pod)).status).toBe(201);
  });

  test.concurrent('a budget lets go as many as it has room for, and is checked before the UID', async () => {
    const scene = await site.scene(2, [1]);
    const status = async () =>
      (await site.send('GET', 'apis/policy/v1/poddisruptionbudgets')).body.items.find(
        ({ metadata }) => metadata.namespace === scene.namespace,
      ).status;
    expect(await status()).toMatchObject({
      observedGeneration: 1,
      currentHealthy: 2,
      desiredHealthy: 1,
      disruptionsAllowed: 1,
    });
    expect((await evict(scene, scene.pods[0])).status).toBe(201);
    await eventually(async () => (await status()).currentHealthy === 1);
    const causes = [{ reason: 'DisruptionBudget', message: expect.stringContaining('budget-0 needs 1 healthy pods') }];
    const refusal = { status: 429, body: { reason: 'TooManyRequests', details: { causes } } };
    expect(await evict(scene, scene.pods[1])).toMatchObject(refusal);
    expect(await evict(scene, { ...scene.pods[1], uid: STRANGER })).toMatchObject(refusal);
  });

  test.concurrent('two budgets over one pod are an error, even with room', async () => {
    const scene = await site.scene(1, [0, 0]);
    const { status, body } = await evict(scene, scene.pods[0]);
    expect([status, body.reason, body.message]).toEqual([
      500,
      undefined,
      expect.stringContaining('more than one PodDisruptionBudget'),
    ]);
  });

  test.concurrent('a cordon records its field manager, null lifts it, and a stale patch is refused', async () => {
    const path = `api/v1/nodes/${(await site.scene(1)).node}`;
    const patch = (json: object, type = 'application/merge-patch+json') =>
      site.send('PATCH', `${path}?fieldManager=tester`, json, { 'content-type': type });
    const { resourceVersion } = (await site.send('GET', path)).body.metadata;

    const { body } = await patch({ metadata: { annotations: { by: 'us' } }, spec: { unschedulable: true } });
    expect(body).toMatchObject({ metadata: { annotations: { by: 'us' } }, spec: { unschedulable: true } });
    const managers = body.metadata.managedFields.filter(({ fieldsV1 }) => fieldsV1['f:spec']?.['f:unschedulable']);
    expect(managers).toMatchObject([{ manager: 'tester' }]);
    expect((await patch({ metadata: { resourceVersion }, spec: { unschedulable: null } })).status).toBe(409);
    expect((await patch({}, 'application/json')).status).toBe(415);
    const lifted = (await patch({ metadata: { annotations: { by: null } }, spec: { unschedulable: null } })).body;
    expect([lifted.spec.unschedulable, lifted.metadata.annotations?.by]).toEqual([undefined, undefined]);
  });

  test.concurrent('a Node is deleted only under its own UID', async () => {
    const { node } = await site.scene(1);
    const path = `api/v1/nodes/${node}`;
    const { uid } = (await site.send('GET', path)).body.metadata;
    expect((await site.send('DELETE', path, { preconditions: { uid: STRANGER } })).status).toBe(409);
    expect((await site.send('DELETE', path, { preconditions: { uid } })).status).toBe(200);
    expect(await site.send('GET', path)).toMatchObject({ status: 404, body: { details: { name: node } } });
  });

  test.concurrent('pods come in pages, a misspelt Node has none, and a providerID selects nothing', async () => {
    const { node } = await site.scene(3);
    const first = await podsOn(node, '&limit=2');
    const second = await podsOn(node, `&limit=2&continue=${encodeURIComponent(first.metadata.continue)}`);
    expect([first.items.length, second.items.length, second.metadata.continue]).toEqual([2, 1, undefined]);
    expect((await podsOn('misspelt')).items).toEqual([]);
    expect((await site.send('GET', 'api/v1/nodes?fieldSelector=spec.providerID=x')).status).toBe(400);
  });

  test.concurrent('a wrong token gets a 401', async () => {
    expect(await site.send('GET', 'api/v1/nodes', undefined, { authorization: 'Bearer wrong' })).toMatchObject({
      status: 401,
      body: { kind: 'Status', reason: 'Unauthorized' },
    });
  });
}
