import { startSandbox, type Sandbox } from '../../src/sandbox';

let sandbox: Sandbox;
let id: string;

beforeEach(async () => {
  sandbox = await startSandbox({ delayMs: 1, openstack: { ironic: { auth: 'noauth' } } });
  id = sandbox.openstack.ironic.addNode().id;
});
afterEach(() => sandbox.close());

function call(method = 'GET'): Promise<Response> {
  const headers = { 'x-auth-token': 'secret-token' };
  return fetch(`${sandbox.openstack.ironic.url}/v1/nodes/${id}`, { method, headers, redirect: 'manual' });
}

describe('an injected fault', () => {
  it('strikes the chosen requests and no others', async () => {
    sandbox.faults.inject({ method: 'GET', skip: 1, times: 2 }, { kind: 'status', status: 429 });
    for (let count = 0; count < 4; count++) await call();
    expect(sandbox.journal.requests().map(({ status }) => status)).toEqual([200, 429, 429, 200]);
  });

  it.each([
    ['before', 0],
    ['after', 1],
  ] as const)('cuts the connection %s the write lands', async (when, landed) => {
    sandbox.faults.inject({ write: true }, { kind: 'drop', when });
    await expect(call('DELETE')).rejects.toThrow();
    expect(sandbox.journal.acceptedWrites(id)).toHaveLength(landed);
  });

  it('holds a write until it is released', async () => {
    const hold = sandbox.faults.hold({ resource: id });
    const reply = call('DELETE');
    await hold.arrived;
    expect(sandbox.openstack.ironic.find(id)).toBeDefined();
    hold.release();
    expect((await reply).status).toBe(204);
  });

  it.each(['truncate', 'malformed', 'html'] as const)('makes the body unreadable: %s', async (kind) => {
    sandbox.faults.inject({}, { kind });
    await expect(call().then((reply) => reply.json())).rejects.toBeDefined();
  });

  it('replays the previous answer as a stale read', async () => {
    await call();
    await call('DELETE');
    sandbox.faults.inject({}, { kind: 'stale' });
    expect([(await call()).status, (await call()).status]).toEqual([200, 404]);
  });

  it('sends an oversized body', async () => {
    sandbox.faults.inject({}, { kind: 'oversized', bytes: 200_000 });
    expect((await (await call()).text()).length).toBeGreaterThan(200_000);
  });

  it('comes from the hook, and can echo the credentials', async () => {
    sandbox.faults.setHook(() => ({ kind: 'echo-credentials' }));
    expect(await (await call()).text()).toContain('secret-token');
  });
});
