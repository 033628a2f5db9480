import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { eventually } from '../../support/eventually';

function kubectl(...args: string[]) {
  const { LAB_KUBECTL, KUBECONFIG } = process.env;
  if (!LAB_KUBECTL || !KUBECONFIG) throw new Error('Run this with "npm run test:kubernetes".');
  return String(execFileSync(LAB_KUBECTL, ['--kubeconfig', KUBECONFIG, '-n', 'rackhand', ...args], { stdio: 'pipe' }));
}

beforeAll(() => {
  const folder = join(__dirname, '../../../deploy/kubernetes');
  kubectl('apply', '--kustomize', folder, '--validate=strict', '--warnings-as-errors');
});

// The lab has no kubelet to end a pod, and the account stays for the drain's tests.
afterAll(() => {
  kubectl('delete', 'deployment,replicaset,poddisruptionbudget', '--all');
  kubectl('delete', 'pod', '--all', '--force');
});

test('the kustomization gives two pods that the restricted policy admits, under their disruption budget', async () => {
  const expected = () => kubectl('get', 'poddisruptionbudget', 'rackhand', '-o', 'jsonpath={.status.expectedPods}');
  await eventually(() => expected() === '2', 'the budget to cover two pods');
  const { items } = JSON.parse(kubectl('get', 'pod', '-o', 'json'));
  const { containers, volumes } = items[0].spec;
  const settings = volumes.find(({ name }: { name: string }) => name === 'settings');
  const configMaps = [containers[0].envFrom[0].configMapRef.name, settings.projected.sources[0].configMap.name];
  expect(kubectl('get', 'configmap', ...configMaps, '-o', 'yaml')).toMatch(/TEMPORAL_ADDRESS.*rackhand\.yaml/s);
});

test("the pods' account may drain a node, and may not read secrets", () => {
  const account = kubectl('get', 'deployment', 'rackhand', '-o', 'jsonpath={.spec.template.spec.serviceAccountName}');
  const rights = kubectl('auth', 'can-i', '--list', '--as', `system:serviceaccount:rackhand:${account}`);
  expect(rights).toMatch(/^pods\/eviction .*\[create\]$/m);
  expect(rights).not.toMatch(/^(secrets|\*)/m);
});
