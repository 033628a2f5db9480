import { BlockList, isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { Agent, type Dispatcher, EnvHttpProxyAgent, ProxyAgent } from 'undici';
import { ConfigError } from '../../config/errors';

/** Certificates and keys are PEM text. */
export interface TlsOptions {
  ca?: string;
  cert?: string;
  key?: string;
  insecure?: boolean;
  /** The name to ask for and to check the certificate against, if not the URL's. */
  servername?: string;
}

/**
 * Picks the connection pool for a URL by `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, as the providers' own clients do.
 * undici alone knows no networks in `NO_PROXY`, and would send HTTPS to `HTTP_PROXY` too.
 */
export function dispatchersFor(
  { insecure, servername, ...pem }: TlsOptions = {},
  ownProxy?: string,
): (url: URL) => Dispatcher {
  const tls = { ...pem, rejectUnauthorized: !insecure, ...(servername && expecting(servername)) };
  if (ownProxy) {
    const agent = new ProxyAgent({ uri: ownProxy, requestTls: tls, proxyTunnel: false });
    return () => agent;
  }
  const direct = new Agent({ connect: tls });
  const noProxy = variable('NO_PROXY') ?? '';
  const through = (proxy: string | undefined): Dispatcher =>
    proxy === undefined
      ? direct
      : // Many proxies refuse CONNECT to a plain HTTP port, so only HTTPS is tunnelled.
        new EnvHttpProxyAgent({
          httpProxy: proxy,
          httpsProxy: proxy,
          noProxy,
          connect: tls,
          requestTls: tls,
          proxyTunnel: false,
        });
  const [http, https] = [through(proxyIn('HTTP_PROXY')), through(proxyIn('HTTPS_PROXY'))];
  const networks = networksIn(noProxy);
  return ({ protocol, hostname }) => {
    const address = hostname.replace(/^\[|\]$/g, '');
    if (isIP(address) && networks.check(address, familyOf(address))) return direct;
    return protocol === 'https:' ? https : http;
  };
}

function expecting(name: string): ConnectionOptions {
  return { checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate) };
}

function variable(name: string): string | undefined {
  return process.env[name.toLowerCase()]?.trim() || process.env[name]?.trim() || undefined;
}

function proxyIn(name: string): string | undefined {
  const given = variable(name);
  if (given === undefined) return undefined;
  const url = given.includes('://') ? given : `http://${given}`;
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  // The value may hold a password.
  throw new ConfigError(`${name} must be an HTTP or HTTPS proxy, such as http://proxy.example:3128.`);
}

function networksIn(noProxy: string): BlockList {
  const networks = new BlockList();
  for (const [, address = '', bits] of noProxy.matchAll(/([\da-f.:]+)\/(\d{1,3})/gi)) {
    const fits = isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128);
    if (fits) networks.addSubnet(address, Number(bits), familyOf(address));
  }
  return networks;
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 4 ? 'ipv4' : 'ipv6';
}
