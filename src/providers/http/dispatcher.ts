import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';

/** Certificates and keys are PEM text. */
export interface TlsOptions {
  ca?: string;
  cert?: string;
  key?: string;
  insecure?: boolean;
}

const PROXY_SETTINGS = ['http_proxy', 'HTTP_PROXY', 'https_proxy', 'HTTPS_PROXY'];

/** A connection pool that honours `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
export function dispatcherFor({ insecure, ...pem }: TlsOptions = {}): Dispatcher {
  const tls = { ...pem, rejectUnauthorized: !insecure };
  if (!PROXY_SETTINGS.some((name) => process.env[name])) return new Agent({ connect: tls });
  // Many proxies refuse CONNECT to a plain HTTP port, so only HTTPS is tunnelled.
  return new EnvHttpProxyAgent({ connect: tls, requestTls: tls, proxyTunnel: false });
}
