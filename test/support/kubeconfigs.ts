import { once } from 'node:events';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findCluster } from '../../src/providers/kubernetes';
import { kitFor } from './provider';

/** A kubeconfig in a folder of its own, beside `./plug-in`, which runs `script` and notes what it was given. */
export function kubeconfigWith(cluster: object, user: object, script = '', parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, 'kubeconfig-'));
  const [path, log] = [join(folder, 'config'), join(folder, 'runs')];
  const note = `require('fs').appendFileSync(${JSON.stringify(log)}, process.env.KUBERNETES_EXEC_INFO.trim() + '\\n')`;
  const print = `const print = (status) => console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status }))`;
  writeFileSync(join(folder, 'plug-in'), `#!${process.execPath}\n${note}\n${print}\n${script}`, { mode: 0o755 });
  writeFileSync(log, '');
  const contexts = [{ name: 'test', context: { cluster: 'c', user: 'u' } }];
  const entries = { clusters: [{ name: 'c', cluster }], users: [{ name: 'u', user }], contexts };
  writeFileSync(path, JSON.stringify({ apiVersion: 'v1', kind: 'Config', 'current-context': 'test', ...entries }));
  const cloud = findCluster('kubernetes:test', { KUBECONFIG: path })!(kitFor());
  return {
    path,
    check: () => cloud.check({ purpose: 'act' }),
    runs: () =>
      readFileSync(log, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  };
}

export const plugIn = (more: object = {}) => ({
  exec: { apiVersion: 'client.authentication.k8s.io/v1', command: './plug-in', interactiveMode: 'Never', ...more },
});

/** Tunnels every CONNECT to this port of loopback, whatever host it names. */
export async function proxyTo(port: number) {
  const asked: string[] = [];
  const server = createServer().on('connect', ({ url }, client) => {
    asked.push(url!);
    (client as Socket).unref();
    const upstream = connect(port, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n')).unref();
    client
      .on('error', () => upstream.destroy())
      .pipe(upstream.on('error', () => client.destroy()))
      .pipe(client);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { asked, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
