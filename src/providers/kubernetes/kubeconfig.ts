import { isIPv6 } from 'node:net';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import type { Environment } from '../../config/environment';
import { ConfigError } from '../../config/errors';
import { type ConfigNode, readConfigFile } from '../../config/file';
import { keepMasked } from '../../config/redaction';
import { readPemFile, readTextFile } from '../../config/text-file';
import { oneLine } from '../../contract/text';

const IN_CLUSTER = 'in-cluster';
const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

export type Pem = { text: string } | { path: string };

export interface Cluster {
  server: string;
  ca?: Pem;
  insecure?: boolean;
  serverName?: string;
  proxy?: string;
  /** What the cluster's entry holds for a plug-in. */
  execConfig?: unknown;
}

export interface User {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  cert?: Pem;
  key?: Pem;
  exec?: Exec;
  oidc?: Oidc;
  as: { user?: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
}

/** One cluster and one user of a kubeconfig, with absolute paths. */
export interface KubeContext {
  cluster: Cluster;
  user: User;
}

const text = z
  .string()
  .transform((value) => value || undefined)
  .optional();
const flag = z.stringbool().optional();

const exec = z.object({
  apiVersion: z.string().default('client.authentication.k8s.io/v1beta1'),
  command: z.string().min(1),
  args: z.array(z.string()).default([]),
  env: z.array(z.object({ name: z.string(), value: z.string().default('') })).default([]),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: z
    .enum(['Never', 'IfAvailable'], 'must be Never or IfAvailable, as a worker has no terminal')
    .optional(),
});
export type Exec = z.output<typeof exec>;

const oidc = z.object({
  'idp-issuer-url': text,
  'client-id': text,
  'client-secret': text,
  'id-token': text,
  'refresh-token': text,
});
export type Oidc = z.output<typeof oidc> & { ca?: Pem };

/** Picks a context by kubectl's rules: missing files are passed over, and the first entry of a name wins. */
export function contextNamed(name: string, env: Environment): KubeContext {
  if (name === IN_CLUSTER) return inCluster(env);
  const paths = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (paths.length === 0 && env.HOME) paths.push(join(env.HOME, '.kube', 'config'));
  const files = paths.flatMap((path) => readConfigFile(path) ?? []);
  if (files.length === 0)
    throw new ConfigError(`The worker has no kubeconfig; set KUBECONFIG, or use "${IN_CLUSTER}".`);

  const entry = (kind: string, wanted: string): ConfigNode => {
    const entries = files.flatMap((file) => file.at(`${kind}s`).items);
    const found = entries.find((each) => each.at('name').value === wanted);
    if (found) return found.at(kind);
    const known = oneLine(entries.map((each) => each.at('name').value).join(', '), 300) || 'none';
    throw new ConfigError(`The worker's kubeconfig has no ${kind} "${oneLine(wanted, 100)}"; it has ${known}.`);
  };
  const { cluster, user } = entry('context', name).parse(
    z.object({ cluster: z.string(), user: z.string().optional() }),
  );
  return {
    cluster: clusterOf(entry('cluster', cluster), cluster),
    user: user ? userOf(entry('user', user)) : { as: {} },
  };
}

export function textOf(pem: Pem | undefined): string | undefined {
  return pem && ('text' in pem ? pem.text : readPemFile(pem.path, (cause) => new ConfigError(`${pem.path} ${cause}`)));
}

function inCluster({ KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port }: Environment): KubeContext {
  if (!host || !port)
    throw new ConfigError('The worker is not in a pod: KUBERNETES_SERVICE_HOST or its port is not set.');
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      ca: { path: join(SERVICE_ACCOUNT, 'ca.crt') },
    },
    user: { tokenFile: join(SERVICE_ACCOUNT, 'token'), as: {} },
  };
}

function clusterOf(entry: ConfigNode, name: string): Cluster {
  const address = z.url({ protocol: /^https?$/, error: 'must be an https:// address' });
  const proxyUrl = z.url({ protocol: /^(https?|socks5)$/, error: 'must be an http://, https:// or socks5:// address' });
  const proxy = entry.at('proxy-url').parse(text.pipe(proxyUrl.optional()));
  if (proxy) keepMasked(new URL(proxy).password);
  return {
    server: entry.at('server').parse(address),
    ca: pemIn(entry, 'certificate-authority'),
    insecure: entry.at('insecure-skip-tls-verify').parse(flag),
    serverName: entry.at('tls-server-name').parse(text),
    proxy,
    execConfig: entry.at('extensions').items.length > 0 ? execConfigIn(entry.file, name) : undefined,
  };
}

/** Read again as plain YAML, since the plug-in needs its numbers and booleans as such. */
function execConfigIn(file: string, clusterName: string): unknown {
  const extensions = z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish();
  const clusters = z.array(z.object({ name: z.coerce.string(), cluster: z.object({ extensions }) }));
  const all = z.object({ clusters }).safeParse(parseDocument(readTextFile(file) ?? '').toJS()).data?.clusters;
  const { cluster } = all?.find(({ name }) => name === clusterName) ?? {};
  return cluster?.extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension;
}

function userOf(entry: ConfigNode): User {
  const plugIn = entry.at('exec').parse(exec.optional());
  // A bare name is looked for on PATH.
  if (plugIn?.command.includes(sep)) plugIn.command = resolve(dirname(entry.file), plugIn.command);
  return {
    ...entry.parse(z.object({ token: text, username: text, password: text }).default({})),
    tokenFile: pathIn(entry, 'tokenFile'),
    cert: pemIn(entry, 'client-certificate'),
    key: pemIn(entry, 'client-key'),
    exec: plugIn,
    oidc: oidcIn(entry.at('auth-provider')),
    as: {
      user: entry.at('as').parse(text),
      uid: entry.at('as-uid').parse(text),
      groups: entry.at('as-groups').parse(z.array(z.string()).optional()),
      extra: entry.at('as-user-extra').parse(z.record(z.string(), z.array(z.string())).optional()),
    },
  };
}

function oidcIn(provider: ConfigNode): Oidc | undefined {
  if (provider.value === undefined) return undefined;
  provider.at('name').parse(z.literal('oidc', 'must be oidc; as in kubectl, the others need their exec plug-in'));
  const config = provider.at('config');
  return { ...config.parse(oidc), ca: pemIn(config, 'idp-certificate-authority') };
}

function pemIn(entry: ConfigNode, key: string): Pem | undefined {
  const data = entry.at(`${key}-data`).parse(text);
  const path = pathIn(entry, key);
  return data ? { text: Buffer.from(data, 'base64').toString() } : path === undefined ? undefined : { path };
}

function pathIn(entry: ConfigNode, key: string): string | undefined {
  const path = entry.at(key).parse(text);
  return path && resolve(dirname(entry.file), path);
}
