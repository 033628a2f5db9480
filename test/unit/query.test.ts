import { queryRun, RAN_AHEAD } from '../../src/model/query';

function handleFailing(...messages: string[]) {
  const ask = jest.fn().mockResolvedValue('answer');
  for (const message of messages) ask.mockRejectedValueOnce(new Error(message));
  return { query: ask };
}

test('a query is asked again if it meets a copy of the run that a worker drops', async () => {
  expect(await queryRun(handleFailing(RAN_AHEAD, RAN_AHEAD), 'status')).toBe('answer');
});

test('a query fails for any other error, and if that one keeps coming', async () => {
  await expect(queryRun(handleFailing('No such query'), 'status')).rejects.toThrow('No such query');
  await expect(queryRun(handleFailing(...Array(5).fill(RAN_AHEAD)), 'status')).rejects.toThrow(RAN_AHEAD);
});
