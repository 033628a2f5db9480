import { CallFailure, Refusal } from '../../src/providers/errors';
import { SharedReads } from '../../src/providers/shared-reads';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const LATENCY_MS = 50;
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
const poll = { purpose: 'poll' } as const;

/** Each row tells when the request that read it began. */
function project(size: number, latencyMs = LATENCY_MS) {
  const readOne = jest.fn(async (id: string) => ({ id, readAt: Date.now() }));
  const list = jest.fn(async (_ids: string[], maxRows: number) => {
    const row = { id: 'listed', readAt: Date.now() };
    await sleep(latencyMs);
    const rows = new Map(Array.from({ length: Math.min(size, maxRows) }, (_, n) => [`${size - 1 - n}`, row]));
    return { rows, complete: size <= maxRows };
  });
  return { readOne, list, reads: new SharedReads({ readOne, list }) };
}

async function pollTogether({ reads }: ReturnType<typeof project>, count: number, signalOfLast?: AbortSignal) {
  const results = Promise.allSettled(
    Array.from({ length: count }, (_, n) =>
      reads.read(`${n}`, { ...poll, signal: n === count - 1 ? signalOfLast : undefined }),
    ),
  );
  await jest.advanceTimersByTimeAsync(1100);
  return (await results).map(({ status }) => status);
}

describe('shared reads', () => {
  it.each([
    [20, 600],
    [120, 1100],
    [1000, 1100],
  ])('serve %i waits with at most 3 requests a second, fresh and within %i ms', async (waits, maxDelayMs) => {
    const { reads, readOne, list } = project(waits);
    const seen = { delayMs: 0, stale: 0 };
    const wait = async (n: number) => {
      for (let interval = 250; ; interval = Math.min(7000, interval * 1.5)) {
        await sleep(interval * (0.7 + ((n * 37) % 100) / 333));
        const askedAt = Date.now();
        if ((await reads.read(`${n}`, poll))!.readAt < askedAt) seen.stale++;
        seen.delayMs = Math.max(seen.delayMs, Date.now() - askedAt);
      }
    };
    for (let n = 0; n < waits; n++) void wait(n);
    await jest.advanceTimersByTimeAsync(30_000);
    expect(readOne.mock.calls.length + list.mock.calls.length).toBeLessThanOrEqual(3 * 30);
    expect(seen.stale).toBe(0);
    expect(seen.delayMs).toBeLessThanOrEqual(maxDelayMs);
  });

  it.each([
    [50, 500],
    [200, 1000],
    [800, 1800],
  ])('give a provider that takes %i ms to list a listing every %i ms', async (latencyMs, periodMs) => {
    const { reads, list } = project(20, latencyMs);
    const wait = async (id: string) => {
      for (;;) await reads.read(id, poll).then(() => sleep(10));
    };
    for (let n = 0; n < 20; n++) void wait(`${n}`);
    await jest.advanceTimersByTimeAsync(5000);
    list.mockClear();
    await jest.advanceTimersByTimeAsync(10 * periodMs);
    expect(list).toHaveBeenCalledTimes(10);
  });

  it('gather polls that are due together, though they arrive a few milliseconds apart', async () => {
    const source = project(10);
    await pollTogether(source, 10);
    source.readOne.mockClear();
    const first = source.reads.read('0', poll);
    await jest.advanceTimersByTimeAsync(5);
    const second = source.reads.read('1', poll);
    await jest.advanceTimersByTimeAsync(2 * LATENCY_MS);
    expect(source.readOne).not.toHaveBeenCalled();
    expect(await first).toBe(await second);
  });

  it('read at once for a few waits, and for the observation before a write', async () => {
    const source = project(10);
    await Promise.all(['0', '1', '2', '0'].map((id) => source.reads.read(id, poll)));
    expect(source.list).not.toHaveBeenCalled();
    await pollTogether(source, 10);
    await source.reads.read('9', { purpose: 'act' });
    expect(source.readOne).toHaveBeenLastCalledWith('9', { purpose: 'act' });
  });

  it('read singly what a listing lacks', async () => {
    const source = project(9);
    await pollTogether(source, 10);
    expect(source.readOne.mock.calls.map(([id]) => id)).toEqual(['0', '1', '2', '9']);
  });

  it('read at once for the last few waits, when the rest have gone', async () => {
    const source = project(3);
    const gone = (id: string) => Number(id) >= 3;
    source.readOne.mockImplementation(async (id) => (gone(id) ? undefined : { id, readAt: Date.now() }) as never);
    await pollTogether(source, 10);
    source.list.mockClear();
    await pollTogether(source, 3);
    expect(source.list).not.toHaveBeenCalled();
  });

  it.each([
    ['share a listing while other waits go on', false, 1],
    ['read at once when the other waits are over', true, 0],
  ])('%s', async (_, isOver, listings) => {
    const source = project(10);
    const wait = { isOver: false };
    await Promise.all(['7', '8', '9'].map((id) => source.reads.read(id, { ...poll, wait })));
    wait.isOver = isOver;
    await pollTogether(source, 2);
    expect(source.list).toHaveBeenCalledTimes(listings);
  });

  it('stop listing a huge project for a while', async () => {
    const source = project(50_000);
    await pollTogether(source, 6);
    await pollTogether(source, 6);
    expect(source.list.mock.calls.map(([, maxRows]) => maxRows)).toEqual([150]);
    await jest.advanceTimersByTimeAsync(60_000);
    await pollTogether(source, 6);
    expect(source.list).toHaveBeenCalledTimes(2);
  });

  it('fail with a throttled listing, and fall back from a refused one', async () => {
    const source = project(6);
    source.list
      .mockRejectedValueOnce(new CallFailure('429', { throttled: true }))
      .mockRejectedValue(new Refusal('Unauthorized', 'Policy.'));
    expect((await pollTogether(source, 6)).slice(3)).toEqual(['rejected', 'rejected', 'rejected']);
    expect(await pollTogether(source, 6)).not.toContain('rejected');
    expect(await pollTogether(source, 6)).not.toContain('rejected');
    expect(source.list).toHaveBeenCalledTimes(2);
  });

  it('fall back from a broken listing, and leave it alone for a while after two failures', async () => {
    const source = project(6);
    source.list.mockRejectedValue(new CallFailure('500'));
    for (let round = 0; round < 4; round++) expect(await pollTogether(source, 6)).not.toContain('rejected');
    expect(source.list).toHaveBeenCalledTimes(2);
    await jest.advanceTimersByTimeAsync(20_000);
    await pollTogether(source, 6);
    expect(source.list).toHaveBeenCalledTimes(3);
  });

  it('give a listing 3 s, or as long as single reads would take', async () => {
    for (const [waits, timeoutMs] of [
      [6, 3000],
      [1000, 20_000],
    ] as const) {
      const source = project(waits);
      await pollTogether(source, waits);
      expect(source.list).toHaveBeenCalledWith(expect.anything(), expect.anything(), { ...poll, timeoutMs });
    }
  });

  it('abort only the reader that was cancelled', async () => {
    const abort = new AbortController();
    setTimeout(() => abort.abort(), LATENCY_MS / 2);
    expect((await pollTogether(project(6), 6, abort.signal)).slice(3)).toEqual(['fulfilled', 'fulfilled', 'rejected']);
  });
});
