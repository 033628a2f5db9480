import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { kubeconfigWith, plugIn, proxyTo } from '../../support/kubeconfigs';
import { Cluster } from './cluster';

const lab = new Cluster(process.env.LAB_KUBE_DIR);
const { server, token, folder } = lab;
const port = Number(new URL(server).port);
const trusting = { server, 'certificate-authority': join(folder, 'cert.pem') };
afterAll(() => lab.close());

async function bothRead(cluster: object, user: object) {
  const config = kubeconfigWith({ ...trusting, ...cluster }, user, `print({ token: '${token}' })`, folder);
  const args = ['--kubeconfig', config.path, 'get', '--raw', '/api/v1/nodes?limit=1'];
  const verdict = (work: Promise<unknown>) =>
    work.then(
      () => 'works',
      () => 'fails',
    );
  const kubectl = await verdict(promisify(execFile)(process.env.LAB_KUBECTL!, args));
  return { verdicts: [kubectl, await verdict(config.check())], runs: config.runs() };
}

const byName = { server: `https://localhost:${port}` };
test.each([
  ['fails', 'an address that the certificate lacks', byName, { token }],
  ['works', 'the same and tls-server-name', { ...byName, 'tls-server-name': '127.0.0.1' }, { token }],
  ['fails', 'a tls-server-name that the certificate lacks', { 'tls-server-name': 'other.test' }, { token }],
  ['works', 'a token beside a plug-in that is missing', {}, { token, ...plugIn({ command: './missing' }) }],
  ['fails', 'a user to act as, who has no rights', {}, { token, as: 'nobody' }],
  ['works', 'groups to act as', {}, { token, as: 'nobody', 'as-groups': ['guests', 'system:masters'] }],
])('kubectl agrees: a kubeconfig %s with %s', async (verdict, _, cluster, user) => {
  expect((await bothRead(cluster, user)).verdicts).toEqual([verdict, verdict]);
});

test('both go through proxy-url', async () => {
  const proxy = await proxyTo(port);
  expect((await bothRead({ 'proxy-url': proxy.url }, { token })).verdicts).toEqual(['works', 'works']);
  expect(proxy.asked).toEqual([`127.0.0.1:${port}`, `127.0.0.1:${port}`]);
});

test('a plug-in beside the kubeconfig is told what kubectl tells it', async () => {
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab', retries: 2 } }];
  const { verdicts, runs } = await bothRead({ extensions }, plugIn({ provideClusterInfo: true }));
  expect(verdicts).toEqual(['works', 'works']);
  expect(runs).toEqual([runs[0], runs[0]]);
});
