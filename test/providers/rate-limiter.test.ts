import type { Call } from '../../src/providers/cloud';
import { RateLimiter } from '../../src/providers/http/rate-limiter';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

function ask(limiter: RateLimiter, count: number, purpose: Call['purpose'], admitted: string[] = []) {
  for (let index = 0; index < count; index++) void limiter.admit({ purpose }).then(() => admitted.push(purpose));
  return admitted;
}

describe('a rate limiter', () => {
  it('admits a burst of 100 and then 50 a second', async () => {
    const admitted = ask(new RateLimiter(), 300, 'act');
    await jest.advanceTimersByTimeAsync(0);
    expect(admitted).toHaveLength(100);
    await jest.advanceTimersByTimeAsync(2010);
    expect(admitted).toHaveLength(200);
  });

  it('sends a write ahead of any number of reads', async () => {
    const limiter = new RateLimiter();
    const admitted = ask(limiter, 1, 'write', ask(limiter, 5000, 'act'));
    await jest.advanceTimersByTimeAsync(25);
    expect(admitted.indexOf('write')).toBe(100);
  });

  it('sends a write within 2 s or turns it away unsent, however low the rate', async () => {
    const limiter = new RateLimiter(0.1);
    ask(limiter, 1, 'act');
    const writes = Promise.allSettled(Array.from({ length: 6 }, () => limiter.admit({ purpose: 'write' })));
    await jest.advanceTimersByTimeAsync(2000);
    const turnedAway = { status: 'rejected', reason: { options: { harmless: true } } };
    expect(await writes).toMatchObject([...Array(5).fill({ status: 'fulfilled' }), turnedAway]);
  });

  it('does not hold a write through a pause of more than 2 s', async () => {
    const limiter = new RateLimiter();
    limiter.throttled(4000);
    const write = limiter.admit({ purpose: 'write' }).catch((error) => error);
    await jest.advanceTimersByTimeAsync(2000);
    expect(await write).toMatchObject({ options: { harmless: true, retryAfterMs: 2000 } });
  });

  it('puts reads ahead of polls without starving them', async () => {
    const limiter = new RateLimiter(1);
    ask(limiter, 2, 'act');
    const admitted = ask(limiter, 8, 'act', ask(limiter, 2, 'poll'));
    await jest.advanceTimersByTimeAsync(10_500);
    expect(admitted.join(' ')).toBe('act act act act poll act act act act poll');
  });

  it('pauses for a 429, resumes at half the rate and recovers', async () => {
    const limiter = new RateLimiter();
    for (let index = 0; index < 10; index++) limiter.throttled(2000);
    const admitted = ask(limiter, 2000, 'poll');
    await jest.advanceTimersByTimeAsync(1999);
    expect(admitted).toHaveLength(0);
    await jest.advanceTimersByTimeAsync(1001);
    expect(admitted.length).toBeGreaterThan(20);
    expect(admitted.length).toBeLessThan(30);
    await jest.advanceTimersByTimeAsync(15_000);
    admitted.length = 0;
    await jest.advanceTimersByTimeAsync(1000);
    expect(admitted.length).toBeGreaterThanOrEqual(49);
  });

  it('hands a long pause back to callers, also to those already waiting', async () => {
    const limiter = new RateLimiter();
    limiter.throttled(undefined);
    const waiting = limiter.admit({ purpose: 'poll' });
    limiter.throttled(60_000);
    const failure = { name: 'CallFailure', options: { harmless: true, retryAfterMs: 60_000 } };
    await expect(waiting).rejects.toMatchObject(failure);
    await expect(limiter.admit({ purpose: 'act' })).rejects.toMatchObject(failure);
  });

  it('lets go of a cancelled call, and of its timer', async () => {
    const limiter = new RateLimiter();
    const abort = new AbortController();
    limiter.throttled(undefined);
    const waiting = limiter.admit({ purpose: 'poll', signal: abort.signal });
    abort.abort();
    await expect(waiting).rejects.toMatchObject({ options: { harmless: true } });
    expect(jest.getTimerCount()).toBe(0);
  });
});
