import { Patrol } from '../../src/activities/attention/patrol';

jest.mock('../../src/activities/search-attributes', () => ({ registeredSearchAttributes: async () => [] }));

test('a run that cannot be read is tried again, without listing all that have ever closed', async () => {
  const runs = ['unreadable', 'sound'].map((runId) => ({ workflowId: runId, runId, type: 'setPower' }));
  const list = jest.fn(({ query }: { query: string }) => (query.includes('1970') ? runs : []));
  const getHandle = jest.fn((id: string) => ({
    describe: () => (id === 'sound' ? Promise.resolve({}) : Promise.reject(new Error('Undecodable'))),
  }));
  const patrol = new Patrol({ workflow: { list, getHandle } } as never, {} as never, 'rackhand', () => undefined);
  await patrol.findLooseEnds(Date.now());
  await patrol.findLooseEnds(Date.now());
  expect(list.mock.calls.map(([{ query }]) => query.includes('1970'))).toEqual([true, false]);
  expect(getHandle.mock.calls.map(([id]) => id)).toEqual(['unreadable', 'sound', 'unreadable']);
});
