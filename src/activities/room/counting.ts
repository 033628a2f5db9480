import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { SECOND } from '../../contract/duration';
import type { Ledger } from '../../model/ledger';
import { hasStale, heldIn, wantsOf } from '../../model/room';
import type { Booking, Tally, TallyChange } from '../../model/stored/bookings';
import { type Census, limitKey } from '../../model/stored/room';
import { claimsIn, keysIn, limitsIn, placementOf, refreshOf, tallyOf } from '../../model/tallies';
import type { Clouds } from '../../providers/registry';
import { takeCensus } from '../census';
import { Site } from '../census/site';
import type { LedgerWatch } from '../ledger/watch';

const POLL_MS = 200;
const LIST_EVERY_MS = 5 * SECOND;
/** Censuses that end within this go in one message. */
const TOGETHER_MS = SECOND;
/** Keeps a message well within the ledger's limit. */
const MAX_PER_MESSAGE = 200;

interface Listing {
  since: number;
  /** The machines that some run had out at that time. */
  held: Set<string>;
  /** The keys of the limits whose census from it the ledger has. */
  told: Set<string>;
}

/** The last listing for each ledger. It outlasts one watch, since a busy ledger starts many. */
const listings = new LRUCache<string, Listing>({ max: 1000 });

/** One limit's census, until the ledger has been told of it. */
interface Count {
  listing: Listing;
  heldBefore: Set<string>;
  asked: Booking[];
  census?: Census;
}

const requestOf = ({ by, number }: Booking): string => `${by.runId} ${number}`;

/** Tells the ledger what is unavailable and where its machines stand, until nobody waits. */
export function keepCounting(clouds: Clouds, watch: LedgerWatch): Promise<void> {
  const counter = new Counter(clouds, watch);
  return watch.repeat(
    () => POLL_MS,
    (ledger) => (ledger.bookings.hasWaiters ? counter.round(ledger) : Promise.resolve('done')),
  );
}

/** Counts each limit by itself, so that one whose API hangs holds up only those who ask under it. */
class Counter {
  /** Both go by the limit's key. */
  private readonly underWay = new Map<string, Count>();
  private readonly countedRequests = new Map<string, Set<string>>();

  constructor(
    private readonly clouds: Clouds,
    private readonly watch: LedgerWatch,
  ) {}

  async round(ledger: Ledger): Promise<void> {
    const begun = this.begin(ledger);
    if (begun.length > 0) await Promise.race([Promise.all(begun), sleep(TOGETHER_MS, undefined, { ref: false })]);
    await this.tell();
  }

  private begin({ entries, bookings: { all: bookings, tallies } }: Ledger): Promise<void>[] {
    const limits = new Map(limitsIn(bookings).map((limit) => [limitKey(limit), limit]));
    for (const key of this.underWay.keys()) limits.delete(key);
    const held = heldIn({ bookings, entries });
    const stored = [...limits.keys()].map((key) => tallies.get(key));
    const listing = this.listingFor(stored, held);
    const asked = bookings.filter(({ state }) => state === 'asked');
    const due = [...limits].filter(([key]) => !listing.told.has(key) || !asked.every((one) => this.counts(key, one)));
    if (due.length === 0) return [];

    const site = new Site(this.clouds, this.watch.client, listing.since);
    const [claims, heldBefore] = [claimsIn(bookings, entries), new Set([...listing.held, ...held])];
    return due.map(async ([key, limit]) => {
      const count: Count = { listing, heldBefore, asked };
      this.underWay.set(key, count);
      count.census = await takeCensus(site, limit, claims);
    });
  }

  /** The last one, unless it is old or cannot serve these tallies. */
  private listingFor(tallies: (Tally | undefined)[], held: Set<string>): Listing {
    const last = listings.get(this.watch.ledgerId);
    if (last && Date.now() - last.since < LIST_EVERY_MS && tallies.every((one) => one && !hasStale(one))) return last;
    const listing = { since: Date.now(), held, told: new Set<string>() };
    listings.set(this.watch.ledgerId, listing);
    return listing;
  }

  private counts(key: string, booking: Booking): boolean {
    return this.countedRequests.get(key)?.has(requestOf(booking)) ?? false;
  }

  /** Sends the censuses that are ready, and places each request that all its own limits have counted. */
  private async tell(): Promise<void> {
    const ready = [...this.underWay].flatMap(([key, { census, ...count }]) =>
      census ? { key, census, ...count } : [],
    );
    const now = ready.length > 0 && (await this.watch.read());
    if (!now || this.watch.signal.aborted) return;
    const { all: bookings, tallies } = now.bookings;
    const after = heldIn({ bookings, entries: now.entries });
    const changes: [string, TallyChange][] = [];
    for (const { key, census, listing, heldBefore, asked } of ready) {
      const [stored, fresh] = [tallies.get(key), tallyOf(census)];
      const askedIds = asked.flatMap((booking) => wantsOf(booking).map(({ id }) => id));
      const change =
        stored && listing.told.has(key)
          ? placementOf(stored, fresh, askedIds)
          : refreshOf(stored, fresh, { before: heldBefore, after });
      if (change) changes.push([key, change]);
      this.countedRequests.set(key, new Set(asked.map(requestOf)));
      this.underWay.delete(key);
    }
    const isCounted = (one: Booking): boolean => [...keysIn([one])].every((key) => this.counts(key, one));
    const placed = bookings.filter((one) => one.state === 'asked' && isCounted(one));
    await send(this.watch, changes, placed);
    for (const { key, listing } of ready) listing.told.add(key);
  }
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
