import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Goal } from '../../src/model/stored/goal';
import type { HttpClient, HttpRequest } from '../../src/providers/http/client';
import { Reply } from '../../src/providers/http/reply';
import { scaleway } from '../../src/providers/scaleway';
import { ScalewayApi } from '../../src/providers/scaleway/api';
import { isNotFound, writeError } from '../../src/providers/scaleway/errors';
import { serverSchema, volumeSchemas } from '../../src/providers/scaleway/resources';
import { observe, kitFor } from '../support/provider';

const FOLDER = join(__dirname, '../../../shared/recorded/scaleway');
const ORIGIN = 'http://recorded.invalid';

interface Exchange {
  method: string;
  path: string;
  status: number;
  headers: Record<string, string>;
  body: { server?: { state: string }; servers?: unknown; volumes?: unknown[]; resource_id?: string } | null;
}

const exchangesOf = (name: string): Exchange[] =>
  JSON.parse(readFileSync(join(FOLDER, `${name}.json`), 'utf8')).exchanges;
const everyExchange = () =>
  readdirSync(FOLDER).flatMap((file) => (file.endsWith('.json') ? exchangesOf(file.slice(0, -5)) : []));
const replyOf = ({ method, path, status, headers, body }: Exchange) =>
  new Reply('Scaleway', method, new URL(path, ORIGIN), status, headers, body === null ? '' : JSON.stringify(body));
const clientOf = (answer: (url: URL) => Exchange) =>
  ({ send: async ({ url }: HttpRequest) => replyOf(answer(url)) }) as unknown as HttpClient;

/** What a goal makes of each recorded read of the paths that it needs, once all of them have an answer. */
async function replay(name: string, goalFor: (serverId: string) => Goal): Promise<string[]> {
  const exchanges = exchangesOf(name);
  const serverPath = exchanges.find(({ method, body }) => method === 'GET' && body?.server)!.path;
  const goal = goalFor(serverPath.replace(/.*zones\/(.*)\/servers/, '$1'));
  const latest = new Map<string, Exchange>();
  const zone = /zones\/[^/]+\//.exec(serverPath)![0];
  // The other zones are empty.
  const unrecorded = (path: string): Exchange => ({
    method: 'GET',
    path,
    status: path.includes(zone) ? 503 : 404,
    headers: {},
    body: null,
  });
  const http = clientOf(({ pathname }) => latest.get(pathname) ?? unrecorded(pathname));
  const cloud = scaleway.find('scaleway', { SCW_SECRET_KEY: 'recorded-key', SCW_API_URL: ORIGIN })!({
    ...kitFor(),
    http: () => http,
  });
  const moves: string[] = [];
  for (const exchange of exchanges) {
    if (exchange.body?.server) latest.set(serverPath, exchange);
    else if (exchange.method === 'GET') latest.set(exchange.path.replace('v1alpha1', 'v1'), exchange);
    const next = (await observe(cloud, goal).catch(() => undefined))?.next;
    const move = next?.kind === 'step' ? next.name : next?.kind === 'refuse' ? next.type : next?.kind;
    if (move && move !== moves.at(-1)) moves.push(move);
  }
  return moves;
}

const suite = existsSync(FOLDER) ? describe : describe.skip;

suite('recorded Scaleway traffic (skipped without ../shared/recorded)', () => {
  it('has no server or volume that the client cannot read', () => {
    const read = everyExchange().flatMap(({ path, status, body }): object[] => {
      if (status >= 300 || !body) return [];
      if (body.server) return [serverSchema.parse(body.server)];
      if (Array.isArray(body.servers)) return body.servers.map((server) => serverSchema.parse(server));
      if (path.startsWith('/block')) return (body.volumes ?? [body]).map((volume) => volumeSchemas.block.parse(volume));
      return path.includes('/volumes') ? [volumeSchemas.instance.parse(body)] : [];
    });
    expect(read.length).toBeGreaterThan(100);
  });

  it('proves a resource gone only for the ID that was asked for', () => {
    const missing = everyExchange().filter(({ status }) => status === 404);
    const proofs = missing.map((exchange) =>
      isNotFound(
        replyOf(exchange),
        exchange.path.includes('/volumes/') ? 'volume' : 'server',
        exchange.path.split('/').at(-1)!,
      ),
    );
    expect(proofs).toEqual(missing.map(({ method }) => method !== 'POST'));
  });

  it.each([
    ['error-400-detach-not-attached', ['OperationFailed']],
    ['error-400-invalid-arguments', ['OperationFailed']],
    ['error-401-denied-authentication', ['Unauthorized']],
    ['error-403-permissions-denied', ['Unauthorized']],
    ['error-404-create-unknown-image', ['NotFound']],
    ['error-409-transient-state', ['CallFailure']],
    ['list-block-volumes-and-429', ['CallFailure']],
    ['errors-reconstructed', ['CallFailure', 'CallFailure', 'NoCapacity', 'CallFailure', 'Protected', 'NoCapacity']],
  ])('reads %s as %j', (name, meanings) => {
    const refused = exchangesOf(name).filter(({ status }) => status >= 400);
    const errors = refused.map((exchange) => writeError(replyOf(exchange), { settles: false }));
    expect(errors.map((error) => ('type' in error ? error.type : error.name))).toEqual(meanings);
  });

  it('finds the limits of a type on any page', async () => {
    const pages = exchangesOf('server-types');
    const http = clientOf((url) => pages[Number(url.searchParams.get('page')) - 1]!);
    const api = new ScalewayApi(http, {
      secretKey: 'recorded-key',
      apiUrl: new URL(ORIGIN),
      zone: 'fr-par-1',
      insecure: false,
    });
    expect((await api.localLimits('fr-par-1', 'DEV1-S'))?.total?.max_size).toBe(20e9);
    expect((await api.localLimits('fr-par-1', 'PRO2-XXS'))?.total?.max_size).toBe(0);
  });

  it('follows a server through standby, off and on', async () => {
    const moves = await replay('power-standby-off-on-terminate', (serverId) => ({
      kind: 'serverPower',
      serverId,
      power: 'on',
    }));
    expect(moves.join(' ')).toBe(
      'poweron wait reached wait poweron wait reached wait poweron wait reached wait NotFound',
    );
  });

  it('follows a termination to its end', async () => {
    const goalFor = (serverId: string): Goal => ({ kind: 'serverGone', serverId, force: false, deleteVolumes: false });
    expect(await replay('terminate-with-local-volume', goalFor)).toEqual([
      'delete',
      'wait',
      'terminate',
      'wait',
      'reached',
    ]);
  });

  it('waits for the Block API after a hot detach', async () => {
    const name = 'detach-block-while-running';
    const volumeId = exchangesOf(name).find(({ status }) => status === 404)!.body!.resource_id!;
    const moves = await replay(name, (serverId) => ({ kind: 'volumeDetached', serverId, volumeId }));
    expect(moves).toEqual(['wait', 'detach', 'wait', 'reached', 'NotFound']);
  });
});
