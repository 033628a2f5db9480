import { isIPv6 } from 'node:net';
import { delimiter, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import type { Environment } from '../../config/environment';
import { ConfigError } from '../../config/errors';
import { type ConfigNode, readConfigFile } from '../../config/file';
import { oneLine } from '../../contract/text';

const IN_CLUSTER = 'in-cluster';
const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** One cluster and one user, as a kubeconfig spells them, with absolute paths. */
export interface KubeContext {
  cluster: { server: string } & Record<string, unknown>;
  user: Record<string, unknown>;
}

/**
 * Picks a context by kubectl's rules: missing files are passed over, and the first entry of a name wins. The client
 * library's own search fails on both, and ends at localhost:8080.
 */
export function contextNamed(name: string, env: Environment): KubeContext {
  if (name === IN_CLUSTER) return inCluster(env);
  const paths = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (paths.length === 0 && env.HOME) paths.push(join(env.HOME, '.kube', 'config'));
  const files = paths.flatMap((path) => readConfigFile(path) ?? []);
  if (files.length === 0)
    throw new ConfigError(`The worker has no kubeconfig; set KUBECONFIG, or use "${IN_CLUSTER}".`);

  const entries = (kind: string): ConfigNode[] => files.flatMap((file) => file.at(`${kind}s`).items);
  const entry = (kind: string, wanted: string): ConfigNode => {
    const found = entries(kind).find((each) => each.at('name').value === wanted);
    if (found) return found.at(kind);
    const known =
      oneLine(
        entries(kind)
          .map((each) => each.at('name').value)
          .join(', '),
        300,
      ) || 'none';
    throw new ConfigError(`The worker's kubeconfig has no ${kind} "${oneLine(wanted, 100)}"; it has ${known}.`);
  };
  const { cluster, user } = entry('context', name).parse(
    z.object({ cluster: z.string(), user: z.string().optional() }),
  );
  return { cluster: clusterOf(entry('cluster', cluster)), user: user ? userOf(entry('user', user)) : {} };
}

function inCluster({ KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port }: Environment): KubeContext {
  if (!host || !port)
    throw new ConfigError('The worker is not in a pod: KUBERNETES_SERVICE_HOST or its port is not set.');
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    cluster: { server, 'certificate-authority': join(SERVICE_ACCOUNT, 'ca.crt') },
    user: tokenIn(join(SERVICE_ACCOUNT, 'token')),
  };
}

function clusterOf(entry: ConfigNode): KubeContext['cluster'] {
  return entry.parse(
    z.object({
      server: z.url({ protocol: /^https?$/, error: 'must be an https:// address' }),
      'certificate-authority': pathIn(entry),
      'certificate-authority-data': z.string().optional(),
      'insecure-skip-tls-verify': z.stringbool().optional(),
      'proxy-url': z.never('is not supported; set HTTPS_PROXY for the worker').optional(),
      'tls-server-name': z.never('is not supported; use an address that the certificate names').optional(),
    }),
  );
}

function userOf(entry: ConfigNode): KubeContext['user'] {
  const path = pathIn(entry);
  const schema = z.looseObject({ 'client-certificate': path, 'client-key': path, tokenFile: path });
  const { tokenFile, ...user } = entry.parse(schema.default({}));
  return tokenFile ? { ...user, token: undefined, ...tokenIn(tokenFile) } : user;
}

function pathIn({ file }: ConfigNode): z.ZodOptional<z.ZodString> {
  return z
    .string()
    .overwrite((path) => path && resolve(dirname(file), path))
    .optional();
}

/** The only form in which the library reads a token file again as it rotates. */
function tokenIn(tokenFile: string): KubeContext['user'] {
  return { 'auth-provider': { name: 'tokenFile', config: { tokenFile } } };
}
