import fc from 'fast-check';
import { DAY } from '../../src/contract/duration';
import { attemptsUsedUp, backoffMs, hostRetry, retryPolicy, serverRetry } from '../../src/model/backoff';

const seeded = { seed: 7, numRuns: 300 };
const interval = fc.integer({ min: 1, max: 30 * DAY });
const given = fc.record(
  {
    initialInterval: interval,
    backoffCoefficient: fc.double({ min: 1, max: 1000, noNaN: true }),
    maximumInterval: interval,
    maximumAttempts: fc.nat(50),
  },
  { requiredKeys: [] },
);
const defaults = fc.constantFrom(serverRetry, hostRetry);
const policies = fc.tuple(defaults, given).map(([base, input]) => retryPolicy(base, input));
const failures = fc.integer({ min: 1, max: 100_000 });

test('a wait never shrinks, and never passes the maximum however many attempts have failed', () => {
  fc.assert(
    fc.property(policies, fc.oneof(fc.integer({ min: 1, max: 10 }), failures), (policy, count) => {
      const next = backoffMs(policy, count + 1, 0);
      expect(next).toBeGreaterThanOrEqual(backoffMs(policy, count, 0));
      expect(next).toBeLessThanOrEqual(policy.maximumInterval);
    }),
    seeded,
  );
});

test('jitter adds up to half, and a wait is a whole number of milliseconds', () => {
  fc.assert(
    fc.property(policies, failures, fc.double({ min: 0, max: 1, noNaN: true }), (policy, count, random) => {
      const [plain, jittered] = [backoffMs(policy, count, 0), backoffMs(policy, count, random)];
      expect(Number.isInteger(jittered) && jittered >= plain).toBe(true);
      expect(jittered).toBeLessThanOrEqual(plain * 1.5 + 2);
    }),
    seeded,
  );
});

test("a caller's fields win, and a long first wait is not cut by the default maximum", () => {
  fc.assert(
    fc.property(defaults, given, (base, input) => {
      const policy = retryPolicy(base, input);
      expect(policy).toMatchObject({ ...input });
      expect(backoffMs(policy, 1, 0)).toBe(Math.min(policy.initialInterval, input.maximumInterval ?? Infinity));
    }),
    seeded,
  );
});

test('the first try counts as an attempt, and a maximum of 0 is no limit', () => {
  expect([1, 2, 3].map((count) => attemptsUsedUp(serverRetry, count))).toEqual([false, false, true]);
  expect(attemptsUsedUp({ ...serverRetry, maximumAttempts: 0 }, 1_000_000)).toBe(false);
});
