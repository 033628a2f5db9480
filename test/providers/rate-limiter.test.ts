import type { Call } from '../../src/providers/cloud';
import { RateLimiter } from '../../src/providers/http/rate-limiter';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

function ask(budget: RateLimiter, count: number, purpose: Call['purpose'], admitted: string[] = []) {
  for (let index = 0; index < count; index++) void budget.admit({ purpose }).then(() => admitted.push(purpose));
  return admitted;
}

describe('a request budget', () => {
  it('admits a burst of 100 and then 50 a second', async () => {
    const admitted = ask(new RateLimiter(), 300, 'act');
    await jest.advanceTimersByTimeAsync(0);
    expect(admitted).toHaveLength(100);
    await jest.advanceTimersByTimeAsync(2010);
    expect(admitted).toHaveLength(200);
  });

  it('sends a write ahead of any number of looks', async () => {
    const budget = new RateLimiter();
    const admitted = ask(budget, 1, 'write', ask(budget, 5000, 'act'));
    await jest.advanceTimersByTimeAsync(25);
    expect(admitted.indexOf('write')).toBe(100);
  });

  it('sends a write within 2 s or turns it away unsent, however small the budget', async () => {
    const budget = new RateLimiter(0.1);
    ask(budget, 1, 'act');
    const writes = Promise.allSettled(Array.from({ length: 6 }, () => budget.admit({ purpose: 'write' })));
    await jest.advanceTimersByTimeAsync(2000);
    const turnedAway = { status: 'rejected', reason: { options: { harmless: true } } };
    expect(await writes).toMatchObject([...Array(5).fill({ status: 'fulfilled' }), turnedAway]);
  });

  it('does not hold a write through a pause of more than 2 s', async () => {
    const budget = new RateLimiter();
    budget.throttled(4000);
    const write = budget.admit({ purpose: 'write' }).catch((error) => error);
    await jest.advanceTimersByTimeAsync(2000);
    expect(await write).toMatchObject({ options: { harmless: true, retryAfterMs: 2000 } });
  });

  it('puts looks ahead of polls without starving them', async () => {
    const budget = new RateLimiter(1);
    ask(budget, 2, 'act');
    const admitted = ask(budget, 8, 'act', ask(budget, 2, 'poll'));
    await jest.advanceTimersByTimeAsync(10_500);
    expect(admitted.join(' ')).toBe('act act act act poll act act act act poll');
  });

  it('pauses for a 429, resumes at half the rate and recovers', async () => {
    const budget = new RateLimiter();
    for (let index = 0; index < 10; index++) budget.throttled(2000);
    const admitted = ask(budget, 2000, 'poll');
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
    const budget = new RateLimiter();
    budget.throttled(undefined);
    const waiting = budget.admit({ purpose: 'poll' });
    budget.throttled(60_000);
    const failure = { name: 'CallFailure', options: { harmless: true, retryAfterMs: 60_000 } };
    await expect(waiting).rejects.toMatchObject(failure);
    await expect(budget.admit({ purpose: 'act' })).rejects.toMatchObject(failure);
  });

  it('lets go of a cancelled call, and of its timer', async () => {
    const budget = new RateLimiter();
    const abort = new AbortController();
    budget.throttled(undefined);
    const waiting = budget.admit({ purpose: 'poll', signal: abort.signal });
    abort.abort();
    await expect(waiting).rejects.toMatchObject({ options: { harmless: true } });
    expect(jest.getTimerCount()).toBe(0);
  });
});
