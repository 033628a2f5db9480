import { randomUUID } from 'node:crypto';
import { pack, unpack } from '../../src/model/stored/packed';
import { newMember, packPlanned } from '../../src/operations/fleet/members';
import { addToPlan, finishPlan, newPlan, noteFound, stepsOf } from '../../src/operations/fleet/plan';
import { parseInput } from '../../src/operations/schemas';
import { areTwoPeople } from '../../src/workflows/fleet/controls';
import { newScoreboard, Scoreboard } from '../../src/workflows/fleet/scoreboard';

const select = { cloud: 'a', kind: 'server', name: 'web-*' };
const each = (input: object, workflow = 'terminateServer') => ({ select, each: { workflow, input } });
const window = { from: '02:00', to: '05:00', timeZone: 'Europe/Paris' };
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
    [{}, /operations: give operations, or else both select and each/],
    [{ select }, /both select and each/],
    [{ operations: [], ...each({}) }, /give operations, or else/],
    [{ ...each({}), select: { cloud: 'a', kind: 'server' } }, /select: give at least one of name/],
    [{ ...each({}), select: { ...select, tag: ['a'] } }, /select: unknown field "tag"/],
    [{ ...each({}), select: { ...select, max: 10_001 } }, /select.max: must be from 1 to 10000/],
    [{ ...each({}), select: { ...select, unattached: true } }, /select.unattached: is for volumes/],
    [each({}, 'deleteVolume'), /each.workflow: for a server, must be one of terminateServer/],
    [each({}, 'setPower'), /each.input.power: /],
    [each({ keepVolume: true }), /each.input: unknown field "keepVolume"/],
    [each({ serverId: 'a' }), /each.input.serverId: would name the same thing for every match/],
    [each({ deleteVolumes: ['a'] }), /each.input.deleteVolumes: would name the same/],
    [each({ hooks: [{ type: 'kubernetes', context: 'a', node: 'n' }] }), /each.input.hooks\[0\].node: /],
    [each({ hooks: [{ type: 'hypervisor', cloud: 'a', host: 'h' }] }), /each.input.hooks\[0\].host: /],
    [{ ...each({ hold: '1h' }), maintenanceWindow: window }, /maintenanceWindow: cannot go with hold/],
    [{ ...each({}), concurrentGroups: 1 }, /concurrentGroups: needs groupBy/],
    [{ ...each({}), groupBy: 'tag:' }, /groupBy: must be "zone" or "tag:KEY"/],
  ])('is refused briefly, with the cause (%#)', (input, message) => {
    expect(() => parseInput('runFleet', input)).toThrow(message);
  });
});

describe('the largest fleet', () => {
  function planned(volumesEach: number) {
    const given = teardowns(10_000, 'c'.repeat(19));
    const members = given.map(({ workflow, input }, index) => newMember(index, index, workflow, input));
    const [scoreboard, plan] = [new Scoreboard(newScoreboard(10_000)), newPlan('job')];
    for (const member of members) {
      const [name, tenancy] = [`rack-${randomUUID().slice(0, 8)}`, randomUUID()];
      const host = { kind: 'host', id: member.id!, name } as const;
      const effects = [{ action: 'stop', ...host } as const, { action: 'wipe', ...host, tenancy } as const];
      const volumes = Array.from(
        { length: volumesEach },
        (_, place) => ({ action: 'delete', kind: 'volume', id: randomUUID(), name: `${name}-${place}` }) as const,
      );
      const dryRun = {
        outcome: 'planned',
        steps: [`Tear down ${member.id}.`],
        dataLoss: true,
        name,
        tenancy,
        effects: [...effects, ...volumes],
      };
      noteFound(member, member.input, dryRun);
      addToPlan(plan, member, dryRun);
      scoreboard.record(member, { errorType: 'OperationFailed', errorMessage: '界'.repeat(1000) });
    }
    finishPlan(plan, members, Date.now());
    return { members, plan, ledger: scoreboard.state };
  }

  test('is carried in under 2 MB, each member with its tenancy and effects', () => {
    const state = planned(2);
    const children = state.members.slice(-1500).map(({ index }) => ({ index, runId: randomUUID() }));
    expect(unpack(packPlanned(state)).members[9999]!.planned!.effects).toHaveLength(4);
    expect(pack({ ...state, children }).length).toBeLessThan(2_000_000);
    expect(state.plan.lines).toHaveLength(1000);
    expect(stepsOf(state.plan, 10_000).at(-1)).toMatch(/^And 9800 more/);
  });

  test('is refused if its effects would not fit', () => {
    expect(() => packPlanned(planned(6))).toThrow(/split the fleet/);
  });
});

test('results are cut with failures first, and the unfinished are never cut', () => {
  const scoreboard = new Scoreboard(newScoreboard(3000));
  for (let index = 0; index < 3000; index++) {
    scoreboard.record(
      { index, workflow: 'setPower' },
      index >= 2000 && index % 2 ? { errorType: 'Conflict' } : { outcome: 'changed' },
    );
  }
  const { entries, unfinished } = new Scoreboard(JSON.parse(JSON.stringify(scoreboard.state)));
  expect(entries.map(({ errorType }) => errorType)).toEqual([...Array(500).fill('Conflict'), ...Array(500)]);
  expect(unfinished).toHaveLength(500);
});

test('a member that found nothing is in the results, however many others succeeded first', () => {
  const scoreboard = new Scoreboard(newScoreboard(1001));
  for (let index = 0; index < 1000; index++)
    scoreboard.record({ index, workflow: 'deleteVolume' }, { outcome: 'deleted' });
  scoreboard.record({ index: 1000, workflow: 'deleteVolume' }, { outcome: 'already-gone', warning: 'There is none.' });
  expect(scoreboard.entries.slice(999)).toMatchObject([{ index: 1000, warning: 'There is none.' }]);
});

test.each([
  ['Ada', 'Grace', true],
  ['Ada Byron', ' ada\u00a0 byron\u200b', false],
  ['Ada', ' ', false],
  [undefined, 'Grace', false],
])('%j and %j are two people: %j', (first, second, expected) => {
  expect(areTwoPeople(first, second)).toBe(expected);
});
