import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

interface Silence {
  id: string;
  comment: string;
  endsAt: string;
  status: { state: string };
  /** How often it has been posted. */
  posts: number;
}

/** The three silence calls of Alertmanager. As there, an update to an expired silence makes a new one. */
export async function startAlertmanager() {
  const silences = new Map<string, Silence>();
  const server = createServer(async (request, response) => {
    const reply = (body: unknown) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.method === 'GET') return reply([...silences.values()]);
    if (request.method === 'DELETE') {
      silences.get(request.url!.split('/').at(-1)!)!.status.state = 'expired';
      return reply({});
    }
    const posted = (await json(request)) as Silence;
    const stored = silences.get(posted.id);
    const { id = randomUUID(), posts = 0 } = stored?.status.state === 'active' ? stored : {};
    silences.set(id, { ...posted, id, posts: posts + 1, status: { state: 'active' } });
    return reply({ silenceID: id });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    of: (name: string) => [...silences.values()].filter(({ comment }) => comment.startsWith(`${name} `)),
    close: () => server.close().closeAllConnections(),
  };
}
