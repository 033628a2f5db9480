import fc from 'fast-check';
import type { LockRequest } from '../../src/model/stored/lock';
import { LockQueue } from '../../src/workflows/engine/lock/lock-queue';

const seeded = { seed: 7, numRuns: 300 };
const USERS = 6;
const WANTS = ['turn', 'server-down', 'release'] as const;

function request(user: number, wants: (typeof WANTS)[number] = 'turn'): LockRequest {
  const names = { ticket: `t${user}`, workflowId: `w${user}`, runId: `r${user}`, operation: 'attachVolume' };
  const awaitsRestart = wants === 'release' && user % 2 === 0;
  return { ...names, intent: 'volume', since: user, wants, sequence: WANTS.indexOf(wants) + 1, awaitsRestart };
}

/** What the lock workflow does with its queue between two requests. */
function serve(queue: LockQueue) {
  if (queue.holder?.wants === 'release') queue.dismiss(queue.holder);
  if (!queue.holder) queue.promote();
}

function continueAsNew({ holder, waiting, restartWaiters, dismissed }: LockQueue) {
  return new LockQueue(holder, waiting, restartWaiters, dismissed);
}

const user = fc.nat(USERS - 1);
const anyRequest = fc.tuple(user, fc.constantFrom(...WANTS)).map(([who, wants]) => request(who, wants));
const traffic = fc.array(fc.oneof({ arbitrary: anyRequest, weight: 4 }, fc.constantFrom('serve', 'continue as new')), {
  maxLength: 60,
  size: 'max',
});

function play(events: (LockRequest | string)[], check?: (queue: LockQueue, event: LockRequest | string) => void) {
  let queue = new LockQueue();
  for (const event of events) {
    if (event === 'serve') serve(queue);
    else if (typeof event === 'string') queue = continueAsNew(queue);
    else queue.receive(event);
    check?.(queue, event);
  }
  return queue;
}

const places = ({ holder, waiting, restartWaiters }: LockQueue) => ({ holder, waiting, restartWaiters });
const tickets = (requests: (LockRequest | undefined)[]) => requests.flatMap((each) => each?.ticket ?? []);

test('waiters stand in the order in which they began, however their requests arrive', () => {
  fc.assert(
    fc.property(fc.array(user), (arrivals) => {
      const { waiting } = play(arrivals.map((who) => request(who)));
      expect(waiting).toEqual([...new Set(arrivals)].sort().map((who) => request(who)));
    }),
    seeded,
  );
});

test('a ticket has one place at most, and never comes back once it has let go', () => {
  fc.assert(
    fc.property(traffic, (events) => {
      const released = new Set<string>();
      play(events, ({ holder, waiting, restartWaiters }, event) => {
        if (typeof event !== 'string' && event.wants === 'release') released.add(event.ticket);
        const placed = tickets([holder, ...waiting, ...restartWaiters]);
        expect(placed).toEqual([...new Set(placed)]);
        const wanting = tickets([holder, ...waiting].filter((each) => each?.wants !== 'release'));
        expect(wanting.filter((ticket) => released.has(ticket))).toEqual([]);
      });
    }),
    seeded,
  );
});

test('a holder keeps the lock until it lets go, and a late request never undoes its newer one', () => {
  fc.assert(
    fc.property(traffic, (events) => {
      let before: LockRequest | undefined;
      play(events, ({ holder }) => {
        const kept = before?.wants === 'release' ? undefined : before;
        before = holder;
        if (!kept) return;
        expect(holder?.ticket).toBe(kept.ticket);
        expect(holder?.sequence).toBeGreaterThanOrEqual(kept.sequence);
      });
    }),
    seeded,
  );
});

test('delivering every request twice changes nothing', () => {
  fc.assert(
    fc.property(traffic, (events) => {
      const twice = events.flatMap<LockRequest | string>((event) =>
        typeof event === 'string' ? event : [event, event],
      );
      expect(places(play(twice))).toEqual(places(play(events)));
    }),
    seeded,
  );
});

test('the queue empties once everybody has let go, and rerestartWaiters who awaits the restart', () => {
  const releases = Array.from({ length: USERS }, (_, who) => request(who, 'release'));
  fc.assert(
    fc.property(traffic, traffic, (before, late) => {
      const queue = play([...before, ...releases, ...late, 'serve']);
      expect(queue.view()).toEqual({ holder: null, waiting: [] });
      expect(tickets(queue.takeRestartWaiters()).sort()).toEqual(['t0', 't2', 't4']);
    }),
    seeded,
  );
});

test('a teardown passes the work that waits for a stuck start, but never a detach', () => {
  const teardown: LockRequest = { ...request(5), intent: 'teardown' };
  const behind = (kind: 'volumeAttached' | 'volumeDetached') =>
    play([{ ...request(1), looseEnd: { cloud: 'c', goal: { kind, serverId: 's', volumeId: 'v' } } }, teardown]);
  expect(behind('volumeDetached').nextTeardown).toBeUndefined();
  const queue = behind('volumeAttached');
  queue.moveToFront(queue.nextTeardown!);
  expect(tickets(queue.waiting)).toEqual(['t5', 't1']);
});
