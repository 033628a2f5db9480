import { setCurrentDetails } from '@temporalio/workflow';
import { endingOfUnstarted } from '../../src/sdk/report/unrecorded';
import { display } from '../../src/workflows/fleet/display';
import { rollPage } from '../../src/workflows/fleet/roll';
import { Scoreboard } from '../../src/workflows/fleet/scoreboard';

jest.mock('@temporalio/workflow', () => ({
  ...jest.requireActual('@temporalio/workflow'),
  getCurrentDetails: () => '',
  setCurrentDetails: jest.fn(),
}));
jest.mock('../../src/workflows/fleet/plan-words', () => ({ rolloutOf: () => [] }));
jest.mock('../../src/workflows/replay/changes', () => ({ fleetHas: () => true }));

/** `standings` has the scoreboard's letter for each member. */
function endedFleet(standings: string, members: object[], select?: object) {
  return {
    state: {
      ...{ stage: 'running', select, plan: { lines: [] }, settings: {}, steering: {}, rollout: {} },
      members: members.map((more, index) => ({
        index,
        id: `${index}`,
        name: `m${index}`,
        resources: [index],
        ...more,
      })),
    },
    scoreboard: new Scoreboard({ standings, failures: [], successes: [] }),
    context: { progress: { status: { phase: 'done' }, set: jest.fn() } },
    ...{ controls: {}, calendar: {}, groups: new Map(), children: new Map(), line: [], waiters: [] },
    childId: ({ index }: { index: number }) => `fleet-${index}`,
    inputOf: () => ({ cloud: 'site' }),
  };
}

const reported = (fleet: object, outcome: string) =>
  rollPage(fleet).members.map((entry) => endingOfUnstarted(entry, false, { outcome, endedAt: 'then' }));

test('a report says why each member was skipped', () => {
  const fleet = endedFleet('fkkkk', [{}, { resources: [0, 'v'] }, { resources: [2, 'v'] }, {}, { notRunning: true }]);
  expect(reported(fleet, 'halted').slice(1)).toEqual([
    { outcome: 'skipped', message: 'It was to follow fleet-0, which failed.' },
    { outcome: 'skipped', message: 'It was to follow fleet-0, which failed.' },
    { outcome: 'skipped', message: 'The fleet halted before its turn.' },
    { outcome: 'not-running' },
  ]);
});

test("a report blames no selected member's skip on another", () => {
  expect(reported(endedFleet('fk', [{}, { resources: [0] }], {}), 'cancelled')[1]).toEqual({
    outcome: 'skipped',
    message: 'The fleet was cancelled before its turn.',
  });
});

test("a fleet's page tells started members from unstarted, and names none that needs no work", () => {
  const fleet = endedFleet('sfkkk', [{}, {}, {}, { notRunning: true }, { refusedAs: 'Protected' }], {});
  display(fleet);
  fleet.context.progress.onChange();
  expect(setCurrentDetails).toHaveBeenLastCalledWith(
    expect.stringContaining('Started, and not finished: `m1`\n\nNot started: `m2`\n'),
  );
});
