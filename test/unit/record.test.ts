import { log } from '@temporalio/workflow';
import { reportLines } from '../../src/cli/report-text';
import { fromListing } from '../../src/model/plans';
import { setPower } from '../../src/operations/set-power';
import { auditFleetPlan } from '../../src/workflows/fleet/record';

jest.mock('@temporalio/workflow', () => ({ ...jest.requireActual('@temporalio/workflow'), log: { info: jest.fn() } }));
jest.mock('../../src/workflows/fleet/plan-words');

test('the plan of 10,000 members is audited whole, in lines of less than 16 KiB', () => {
  const members = Array.from({ length: 10_000 }, (_, index) => ({
    ...{ index, workflow: 'terminateServer', id: `id-${index}`, name: `web-${index}` },
    planned: { effects: Array(index === 7 ? 1000 : 2).fill({ action: 'delete', kind: 'volume', id: 'v'.repeat(36) }) },
  }));
  auditFleetPlan({ state: { plan: { id: 'p' }, settings: {}, members } });
  const [head, ...parts] = log.info.mock.calls.map(([, fields]) => fields);
  expect(head).toMatchObject({ audit: true, total: 10_000, parts: parts.length });
  expect(Math.max(...parts.map((part) => JSON.stringify(part).length))).toBeLessThan(15_000);
  const entries = parts.flatMap((part) => part.members);
  expect(new Set(entries.map(({ name }) => name)).size).toBe(10_000);
  expect(entries.flatMap(({ effects }) => effects)).toHaveLength(9999 * 2 + 1000);
});

test("a tenant's text stays text in a report", () => {
  const name = '` | [a](http://b) <img>\n# c ``\x1b';
  const lines = reportLines({
    ...{ workflowId: 'w', workflow: 'runFleet', outcome: 'halted', gaps: [], actions: [], input: { name } },
    operations: [{ index: 0, workflow: 'setPower', name, outcome: 'skipped' }],
  });
  expect(lines.at(-1)).toBe('| 0 | ``` ` ¦ [a](http://b) <img> # c `` ``` |  | `setPower` |  |  | `skipped` |  |');
  expect(lines.filter((line) => line.includes('\n') || line.includes('\x1b'))).toEqual([]);
});

test('a report tells a reboot from a power-off', () => {
  const members = ['reboot', 'off'].map((power, index) => ({
    index,
    workflow: 'setPower',
    input: { power },
    effects: [],
  }));
  const lines = reportLines({
    ...{ workflowId: 'w', workflow: 'runFleet', outcome: 'completed', gaps: [], actions: [] },
    plan: { planId: 'p', hooks: [], rollout: [], members },
    operations: members.map(({ index, workflow }) => ({ index, workflow, outcome: 'changed' })),
  });
  expect(lines.join('\n').match(/reboot|power off/g)).toEqual(['reboot', 'power off', 'reboot', 'power off']);
});

test('the plan of a reboot warns that it starts a machine that is off', () => {
  const warningFor = (power) =>
    setPower.plan({ serverId: 's', power: 'reboot' }, { target: fromListing({ exists: true, power }) }).warning;
  expect([warningFor('off'), warningFor('on')]).toEqual([expect.stringContaining('starts it'), undefined]);
});
