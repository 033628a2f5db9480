import { createServer, type Server } from 'node:http';
import { listen, type ListenAddress } from './listen-address';

export type Health = 'ok' | 'starting' | 'temporal-unreachable' | 'stopping';

/** `/healthz` says whether the process can do its work; `/livez` only that it is alive. */
export async function serveHealth(address: ListenAddress, health: () => Promise<Health> | Health): Promise<Server> {
  const server = createServer((request, response) => {
    const answer = (code: number, status: string): void => {
      response.writeHead(code, { 'content-type': 'application/json' }).end(`${JSON.stringify({ status })}\n`);
    };
    const [path] = (request.url ?? '').split('?');
    if (path === '/livez') answer(200, 'alive');
    else if (path !== '/healthz') answer(404, 'not found; try /healthz or /livez');
    else void Promise.resolve(health()).then((status) => answer(status === 'ok' ? 200 : 503, status));
  });
  await listen(server, address);
  return server;
}
