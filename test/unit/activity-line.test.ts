import { showingActivity } from '../../src/activities/activity-line';
import type { Heartbeat } from '../../src/activities/heartbeat';

afterEach(() => jest.useRealTimers());

test('a command that prints for an hour signals its first lines promptly, and then one in five minutes', async () => {
  jest.useFakeTimers();
  const lines: string[] = [];
  const signal = async (_name: string, line: string) => lines.push(line);
  const context = { client: { workflow: { getHandle: () => ({ signal }) } }, info: { workflowExecution: {} } };
  await showingActivity({ context, notes: {} } as unknown as Heartbeat, async (show) => {
    for (let second = 0; second < 3600; second++) {
      show(String(second));
      await jest.advanceTimersByTimeAsync(1000);
    }
  });
  expect(lines.slice(0, 4)).toEqual(['0', '1', '3', '7']);
  expect(Number(lines.at(-1)) - Number(lines.at(-2))).toBe(300);
  // Its 24 heartbeats and its ledger's 12 come on top. Any other wait has 60.
  expect(lines.length).toBeLessThanOrEqual(60 - 24 - 12);
});
