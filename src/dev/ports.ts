import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

/** Below the range that the system hands out, where a port may go to any connection before its owner listens on it. */
const SPARE_PORTS = [24_000, 32_000] as const;
const MAX_TRIES = 100;
const handedOut = new Set<number>();

/** The preferred loopback port if it is free, and otherwise any free one. */
export async function freePort(preferred = 0): Promise<number> {
  if (preferred !== 0 && (await isFree(preferred))) return preferred;
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const port = randomInt(...SPARE_PORTS);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await isFree(port)) return port;
  }
  throw new Error(`No port on 127.0.0.1 between ${SPARE_PORTS.join(' and ')} is free.`);
}

export function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}
