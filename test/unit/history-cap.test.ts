import type { Context } from '../../src/workflows/engine/context';
import { EXEMPT } from '../../src/workflows/engine/gate';
import { Reconciler } from '../../src/workflows/engine/reconciler';

const mockRun = { historyLength: 0 };
const mockFlapping = () => ({
  state: `state ${mockRun.historyLength}`,
  stamp: '',
  facts: { exists: true },
  next: { kind: 'wait' as const, for: 'the server to settle' },
});

jest.mock('@temporalio/workflow', () => ({
  ...jest.requireActual('@temporalio/workflow'),
  workflowInfo: () => mockRun,
}));
jest.mock('../../src/workflows/engine/activities', () => ({
  isLock: () => false,
  provider: () => ({
    async awaitChange() {
      if ((mockRun.historyLength += 6) > 51_200) throw new Error('Temporal has terminated the workflow');
      return { reading: mockFlapping(), changed: true };
    },
  }),
}));

test('a resource that keeps changing, with no failed attempt, ends the run before its history is full', async () => {
  const context = {
    progress: { set: () => undefined, named: (text: string) => text },
    locks: {},
    has: () => true,
    caller: { cloud: 'sandbox' },
    saw: (observation: unknown) => observation,
  } as unknown as Context;
  const goal = { kind: 'serverPower', serverId: 'a', power: 'on' } as const;
  const reconciler = new Reconciler(context, goal, { phase: 'powering-on', from: mockFlapping(), gate: EXEMPT });
  await expect(reconciler.attempt()).rejects.toThrow('server a keeps changing and never gets there');
});
