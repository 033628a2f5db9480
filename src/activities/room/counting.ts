import { LRUCache } from 'lru-cache';
import { SECOND } from '../../contract/duration';
import type { Ledger } from '../../model/ledger';
import { heldIn, wantsOf } from '../../model/room';
import type { Booking, TallyChange } from '../../model/stored/bookings';
import { claimsIn, keysIn, limitsIn, placementOf, refreshOf, tallyOf } from '../../model/tallies';
import type { Clouds } from '../../providers/registry';
import { takeCensuses } from '../census';
import { Site } from '../census/site';
import type { LedgerWatch } from '../ledger/watch';

const POLL_MS = 200;
const LIST_EVERY_MS = 5 * SECOND;
/** Keeps a message well within the ledger's limit. */
const MAX_PER_MESSAGE = 200;

/** The last listing for each ledger. It outlasts one watch, since a busy ledger starts many. */
const listings = new LRUCache<string, { since: number; isTold: boolean }>({ max: 1000 });

/** Tells the ledger what is unavailable and where its machines stand, until nobody waits. */
export function keepCounting(clouds: Clouds, watch: LedgerWatch): Promise<void> {
  return watch.repeat(
    () => POLL_MS,
    (ledger) => (ledger.bookings.hasWaiters ? count(clouds, watch, ledger) : Promise.resolve('done')),
  );
}

async function count(clouds: Clouds, watch: LedgerWatch, ledger: Ledger): Promise<void> {
  const { entries } = ledger;
  const { all: bookings, tallies } = ledger.bookings;
  const asked = bookings.filter(({ state }) => state === 'asked');
  const last = listings.get(watch.ledgerId) ?? { since: 0, isTold: true };
  const lists =
    Date.now() - last.since >= LIST_EVERY_MS ||
    [...keysIn(asked)].some((key) => !tallies.has(key)) ||
    [...tallies.values()].some(({ machines }) => Object.values(machines).some(({ isStale }) => isStale));
  const listing = lists ? { since: Date.now(), isTold: false } : last;
  if (listing.isTold && asked.length === 0) return;

  listings.set(watch.ledgerId, listing);
  const { since, isTold } = listing;
  const censuses = await takeCensuses(
    new Site(clouds, watch.client, since),
    limitsIn(bookings),
    claimsIn(bookings, entries),
  );
  const now = await watch.read();
  if (!now || watch.signal.aborted) return;
  const held = {
    before: heldIn({ bookings, entries }),
    after: heldIn({ bookings: now.bookings.all, entries: now.entries }),
  };
  const askedIds = asked.flatMap((booking) => wantsOf(booking).map(({ id }) => id));
  const changes = [...keysIn(bookings)].flatMap((key): [string, TallyChange][] => {
    const [census, stored] = [censuses[key], now.bookings.tallies.get(key)];
    if (!census) return [];
    const fresh = tallyOf(census);
    const change = isTold && stored ? placementOf(stored, fresh, askedIds) : refreshOf(stored, fresh, held);
    return change ? [[key, change]] : [];
  });
  await send(watch, changes, asked);
  listing.isTold = true;
}

/** In one message, unless it is long. Requests are placed last, once all that counts against them is there. */
async function send(watch: LedgerWatch, changes: [string, TallyChange][], asked: Booking[]): Promise<void> {
  const sizes = changes.map(([, { machines }]) => Object.keys(machines).length);
  const placed = asked.map(({ by, number }): [string, number] => [by.runId, number]);
  if (sizes.reduce((sum, size) => sum + size, placed.length) <= MAX_PER_MESSAGE) {
    if (changes.length + placed.length > 0)
      await watch.tell({ type: 'census', changes: Object.fromEntries(changes), placed });
    return;
  }
  for (const [key, change] of changes) {
    for (const part of partsOf(Object.entries(change.machines))) {
      const machines = Object.fromEntries(part);
      await watch.tell({ type: 'census', changes: { [key]: { ...change, machines } }, placed: [] });
    }
  }
  for (const part of partsOf(placed)) await watch.tell({ type: 'census', changes: {}, placed: part });
}

/** At least one. */
function partsOf<T>(items: T[]): T[][] {
  const length = Math.max(Math.ceil(items.length / MAX_PER_MESSAGE), 1);
  return Array.from({ length }, (_, index) => items.slice(index * MAX_PER_MESSAGE, (index + 1) * MAX_PER_MESSAGE));
}
