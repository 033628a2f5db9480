import { jobDigest } from '../../src/activities/fleet/job-digest';
import { parseInput } from '../../src/operations/schemas';

const select = { cloud: 'prod', kind: 'server', name: 'web-*', tags: ['a', 'b'] };
const hook = { type: 'kubernetes', context: 'prod' };
const window = { from: '02:00', to: '05:00', timeZone: 'Europe/Paris' };
const digestOf = ({ input = {}, taskQueue, ...more }: Record<string, unknown>) =>
  jobDigest(
    parseInput('runFleet', { select, each: { workflow: 'terminateServer', input, taskQueue }, ...more }),
    'rackhand',
  );

test('inputs, hooks, filters, pace and window each make another job', () => {
  const jobs = [
    {},
    ...[{ force: true }, { hold: '7d' }, { hold: '1d' }, { keepVolumes: true }, { deleteVolumes: true }],
    ...[{ timeout: '1h' }, { retry: { maximumAttempts: 1 } }, { expect: { power: 'off' } }, { approvedEffects: [] }],
    ...[{ hooks: [hook] }, { hooks: [{ ...hook, deleteEmptyDirData: true }] }],
  ].map((input): Record<string, unknown> => ({ input }));
  jobs.push(
    ...[{ concurrency: 50 }, { maxFailures: 1 }, { canary: 1 }, { cooldown: '5m' }, { taskQueue: 'site-b' }],
    ...[{ groupBy: 'zone' }, { groupBy: 'zone', concurrentGroups: 1 }, { groupBy: 'zone', concurrencyPerGroup: 1 }],
    ...[{ maintenanceWindow: window }, { maintenanceWindow: { ...window, days: ['tue'] } }],
    { select: { ...select, olderThan: '1d' } },
    { select: { ...select, includeManaged: true } },
  );
  expect(new Set(jobs.map(digestOf)).size).toBe(jobs.length);
});

test.each([
  [{}, { dryRun: true, requireApproval: true, reason: 'Why', requestedBy: 'Ada', input: { reason: 'Because' } }],
  [{}, { concurrency: 10, canary: 0, taskQueue: 'rackhand' }],
  [{}, { input: { force: false, hooks: [], timeout: '30m', retry: { maximumAttempts: 3 } } }],
  [{}, { select: { ...select, name: 'WEB-*', tags: ['b', 'a'], max: 60, includeManaged: false } }],
  [{ input: { hold: '7d', force: true } }, { input: { force: true, hold: '168 hours' } }],
  [{ input: { hooks: [hook] } }, { input: { hooks: [{ timeout: '1800s', ...hook }] } }],
  [
    { maintenanceWindow: window },
    { maintenanceWindow: { ...window, timeZone: 'europe/paris', days: 'sun mon tue wed thu fri sat'.split(' ') } },
  ],
])('%j and %j are one job', (first, second) => {
  expect(digestOf(second)).toBe(digestOf(first));
});
