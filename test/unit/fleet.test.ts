import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { parseInput } from '../../src/contract/parse';
import { jsonBytes } from '../../src/contract/text';
import { Ledger, newLedger } from '../../src/workflows/fleet/ledger';
import { nextGroups } from '../../src/workflows/fleet/next-groups';
import { type Operation, pack } from '../../src/workflows/fleet/operations';
import { addToPlan, newPlan, stepsOf } from '../../src/workflows/fleet/plan';

const teardowns = (count: number, cloud: string) =>
  Array.from({ length: count }, () => ({
    workflow: 'deprovisionHost' as const,
    input: { cloud, hostId: randomUUID() },
  }));

describe("a fleet's input", () => {
  test.each([
    [{ operations: teardowns(10_001, 'a') }, /10001 entries, and at most 10000/],
    [{ operations: teardowns(5000, 'a'.repeat(200)) }, /at most 1.2 MB/],
    [{ operations: [], concurrency: 1001 }, /concurrency: must be from 1 to 1000/],
    [{ operations: teardowns(10_000, '') }, /^.{0,300}operations\[3\]\.input\.cloud.{0,100}and 9996 more\.$/],
  ])('is refused briefly when it breaks a limit (%#)', (input, message) => {
    expect(() => parseInput('runFleet', input)).toThrow(message);
  });
});

test('the largest fleet carries under 2 MB when every operation has a tenancy and a long failure', () => {
  const given = teardowns(10_000, 'c'.repeat(19));
  expect(jsonBytes(given)).toBeGreaterThan(1_150_000);
  const operations = given.map((each, index): Operation => ({ ...each, index, server: index, taskQueue: '' }));
  const [ledger, plan] = [new Ledger(newLedger(10_000)), newPlan()];
  const long = '界'.repeat(1000);
  for (const operation of operations) {
    addToPlan(plan, operation, { outcome: 'planned', steps: [long], dataLoss: true, tenancy: randomUUID() });
    ledger.record(operation.index, operation.workflow, { errorType: 'OperationFailed', errorMessage: long });
  }
  const children = operations
    .slice(-1100)
    .map(({ index, server, workflow }) => ({ index, server, workflow, runId: randomUUID() }));
  expect(jsonBytes({ operations: operations.map(pack), children, ledger: ledger.state, plan })).toBeLessThan(2_000_000);
  expect(ledger.unfinished).toEqual([[0, 9999]]);
  expect(stepsOf(plan, 10_000).at(-1)).toMatch(/^And 9800 more/);
});

test('results are cut with failures first, and the unfinished are never cut', () => {
  const ledger = new Ledger(newLedger(3000));
  for (let index = 0; index < 3000; index++) {
    ledger.record(index, 'setPower', index >= 2000 && index % 2 ? { errorType: 'Conflict' } : { outcome: 'changed' });
  }
  const { entries, unfinished } = new Ledger(JSON.parse(JSON.stringify(ledger.state)));
  expect(entries.map(({ errorType }) => errorType)).toEqual([...Array(500).fill('Conflict'), ...Array(500)]);
  expect(unfinished).toHaveLength(500);
});

test("each server's operations start in order, and together only if they are on different volumes", () => {
  const anyOperation = fc.record({ server: fc.nat(3), volumeId: fc.constantFrom(undefined, 'a', 'A', 'b', 'c') });
  const property = fc.property(fc.array(anyOperation, { maxLength: 30 }), fc.nat(4), (specs, extraSlots) => {
    const operations = specs.map(({ server, volumeId }, index): Operation => {
      return { index, server, workflow: 'attachVolume', input: { cloud: 'c', volumeId }, taskQueue: '' };
    });
    const started: Operation[] = [];
    while (started.length < operations.length) {
      const room = { slots: 1 + extraSlots, groups: 40, busyServers: new Set<number>() };
      const groups = nextGroups(operations, (index) => !started.includes(operations[index]!), room);
      expect(new Set(groups.map(([first]) => first!.server)).size).toBe(groups.length);
      expect(groups.slice(0, -1).flat().length).toBeLessThan(room.slots);
      for (const group of groups.filter(({ length }) => length > 1)) {
        expect(new Set(group.flatMap(({ input }) => input.volumeId?.toLowerCase() ?? [])).size).toBe(group.length);
      }
      started.push(...groups.flat());
    }
    const byServer = (list: Operation[]) => list.toSorted((a, b) => a.server - b.server);
    expect(byServer(started)).toEqual(byServer(operations));
  });
  fc.assert(property, { seed: 7 });
});
