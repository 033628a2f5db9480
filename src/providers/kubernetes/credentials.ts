import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { remember } from '../../config/redaction';
import { SECOND } from '../../contract/duration';
import { messageOf } from '../../contract/text';
import { CallFailure } from '../errors';
import type { TlsOptions } from '../http/dispatcher';
import type { KubeContext } from './kubeconfig';

const PLUG_IN_LIMIT_MS = 30 * SECOND;

const pem = z.coerce.string().optional();
const requestOptions = z.object({
  headers: z.record(z.string(), z.string().trim()).default({}),
  ca: pem,
  cert: pem,
  key: pem,
  rejectUnauthorized: z.boolean().default(true),
});

export interface Credentials {
  headers: Record<string, string>;
  tls: TlsOptions;
}

/** Tokens, certificates, `exec` plug-ins and their renewal are the client library's work. Ask for each request. */
export function credentialsFor(context: KubeContext): () => Promise<Credentials> {
  let loading: ReturnType<typeof load> | undefined;
  return async () => {
    const apply = await (loading ??= load(context));
    const options = {};
    try {
      await Promise.race([apply(options), overdue()]);
    } catch (error) {
      // The parser's own message quotes what the plug-in printed.
      const cause = error instanceof SyntaxError ? 'the plug-in did not print JSON' : messageOf(error);
      throw new CallFailure(`The kubeconfig's credentials cannot be had: ${cause}`, { harmless: true, lasting: true });
    }
    const { headers, rejectUnauthorized, ...tls } = requestOptions.parse(options);
    if (headers.Authorization) remember(headers.Authorization.replace(/^Bearer /, ''));
    return { headers, tls: { ...tls, insecure: !rejectUnauthorized } };
  };
}

async function load({ cluster, user }: KubeContext): Promise<(options: object) => Promise<void>> {
  // It is large, and an ES module.
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  const name = 'rackhand';
  // The library takes an http:// address, such as kubectl proxy's, only with this.
  const plain = cluster.server.startsWith('http:') && { 'insecure-skip-tls-verify': true };
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name, cluster: { ...cluster, ...plain } }],
      users: [{ name, user }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    }),
  );
  return (options) => config.applyToHTTPSOptions(options);
}

async function overdue(): Promise<never> {
  await sleep(PLUG_IN_LIMIT_MS, undefined, { ref: false });
  throw new Error(`the plug-in gave no answer within ${PLUG_IN_LIMIT_MS / SECOND} s`);
}
