import { once } from 'node:events';
import { isIP, type Server } from 'node:net';
import { codeOf, ConfigError } from '../config/errors';
import type { Environment } from '../config/environment';

export interface ListenAddress {
  /** The variable that asked for it. */
  setting: string;
  host: string;
  port: number;
}

/** Reads `PORT`, which means loopback, or `IP:PORT`. Undefined if the variable is not set. */
export function listenAddress(env: Environment, setting: string): ListenAddress | undefined {
  const text = env[setting]?.trim();
  if (!text) return undefined;
  const [, v4, v6, digits] = /^(?:([^:]+):|\[(.+)\]:)?(\d{1,5})$/.exec(text) ?? [];
  const host = (v4 ?? v6 ?? 'localhost').replace(/^localhost$/, '127.0.0.1');
  const port = Number(digits);
  if (isIP(host) && port >= 1 && port <= 65_535) return { setting, host, port };
  throw new ConfigError(`${setting} must be a port, such as 9464, or an IP address and port, such as 0.0.0.0:9464.`);
}

export function hostAndPort({ host, port }: ListenAddress): string {
  return isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;
}

export async function listen(server: Server, address: ListenAddress): Promise<void> {
  try {
    await once(server.listen(address.port, address.host), 'listening');
  } catch (error) {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'the port is taken' : codeOf(error);
    throw new ConfigError(`${address.setting}: cannot listen on ${hostAndPort(address)}: ${cause}.`);
  }
}
