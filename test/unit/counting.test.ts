import { randomUUID } from 'node:crypto';
import { takeCensus } from '../../src/activities/census';
import type { LedgerWatch } from '../../src/activities/ledger/watch';
import { keepCounting } from '../../src/activities/room/counting';
import { Ledger } from '../../src/model/ledger';
import type { Claim, PolicyLimit } from '../../src/model/stored/room';
import type { Clouds } from '../../src/providers/registry';

jest.mock('../../src/activities/census', () => ({ takeCensus: jest.fn() }));

test('a limit whose API hangs holds up only those who ask under it', async () => {
  let answer!: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));
  jest.mocked(takeCensus).mockImplementation(async (_, limit, claims: Claim[]) => {
    if ((limit as PolicyLimit).name === 'hanging') await answered;
    const groups = Object.fromEntries(claims.map(({ machine }) => [machine.id, '']));
    return { groups, allowances: { '': 10 }, unavailable: [] };
  });

  const ledger = new Ledger();
  let round!: () => Promise<unknown>;
  const watch = {
    ledgerId: randomUUID(),
    signal: new AbortController().signal,
    read: async () => ledger,
    tell: async (message: object) => ledger.apply(JSON.parse(JSON.stringify(message))),
    repeat: async (_: unknown, given: (ledger: Ledger) => Promise<unknown>) => void (round = () => given(ledger)),
  };
  await keepCounting({} as Clouds, watch as unknown as LedgerWatch);
  async function ask(...names: string[]) {
    const id = randomUUID();
    const limits = names.map((name) => ({ type: 'policy', name }));
    const claims = [{ machine: { cloud: 'prod', kind: 'server', id }, limits }];
    await watch.tell({
      type: 'ask',
      request: { by: { workflowId: id, runId: id, workflow: 'setPower' }, number: 1, claims },
    });
  }
  const states = () => ledger.bookings.all.map(({ state }) => state);

  await ask('hanging');
  await ask('quick');
  await round();
  await ask('quick', 'hanging');
  await ask('quick');
  await round();
  expect(states()).toEqual(['asked', 'granted', 'asked', 'granted']);

  answer();
  await new Promise(setImmediate);
  await round();
  // That census began before the third had asked.
  expect(states()).toEqual(['granted', 'granted', 'asked', 'granted']);
  await round();
  expect(states()).toEqual(['granted', 'granted', 'granted', 'granted']);
});
