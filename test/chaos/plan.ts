import type { Sandbox } from '../../src/sandbox';
import type { Random } from './random';
import { type Request, stories, type Story, type StoryKind } from './stories';

export interface Mishap {
  kind: 'cancel' | 'terminate' | 'terminate lock' | 'terminate lock and users' | 'unknown state';
  /** Counted from the operation's start, or from the next write to its server, where races are likeliest. */
  after: 'start' | 'write';
  delayMs: number;
}

export interface PlannedOperation extends Request {
  workflowId: string;
  /** Since the operation before it. */
  gapMs: number;
  mishap?: Mishap;
}

export interface PlannedStory extends Omit<Story, 'next' | 'manager'> {
  kind: StoryKind;
  operations: PlannedOperation[];
}

export interface Outage {
  kind: 'kill worker' | 'restart Temporal';
  /** The share of the round's workflows that have ended by then. */
  at: number;
}

export interface Plan {
  stories: PlannedStory[];
  outages: Outage[];
}

export interface Scope {
  operations: number;
  /** All kinds by default. */
  stories?: StoryKind[];
  /** Leaves out the faults that take seconds to recover from. */
  brief?: boolean;
}

const RETRY = { initialInterval: 50, maximumInterval: 400 };

/** Fills the sandbox, and decides what is asked of it and what befalls each request. */
export function makePlan(sandbox: Sandbox, random: Random, scope: Scope): Plan {
  const kinds = scope.stories ?? (Object.keys(stories) as StoryKind[]);
  const planned: PlannedStory[] = [];
  for (let left = scope.operations; left > 0;) {
    const index = planned.length;
    // Every kind once, so that even a small round meets every provider.
    const kind = kinds[index] ?? random.weighted(kinds.map((each) => [stories[each][0], each] as const));
    const own = random.fork(index);
    const { next, manager, ...story } = stories[kind][1](sandbox, own);
    const count = Math.min(left, own.between(3, 7));
    left -= count;
    const requests = Array.from({ length: count }, (_, place) => (place === 0 && manager ? manager : next()));
    const asked = requests.map((request) => withOptions(own, story.cloud, request));
    // A fleet may skip its members, so they come on top of the count.
    const member = () => withOptions(own, story.cloud, next());
    if (own.chance(0.1)) asked.push(fleetOf(own, [member(), member(), member()]));
    const operations = asked.map((request, place) => ({
      ...request,
      workflowId: `${kind}-${index}.${place}-${request.workflow}`,
      gapMs: own.pick([0, 0, 50, 300, 1000]),
      mishap: own.chance(0.25) ? mishapFor(own, scope) : undefined,
    }));
    planned.push({ ...story, kind, operations });
  }
  return { stories: planned, outages: scope.brief ? [] : outagesFor(random, scope.operations) };
}

function withOptions(random: Random, cloud: string, { workflow, input }: Request): Request {
  if (workflow === 'manageHost') return { workflow, input: { cloud, ...input, retry: RETRY } };
  const retry = { ...RETRY, maximumAttempts: random.pick([1, 4, 4, 4]) };
  const timeout = random.chance(0.07) ? random.between(200, 5000) : undefined;
  return { workflow, input: { cloud, ...input, retry, timeout, dryRun: random.chance(0.04) } };
}

function fleetOf(random: Random, operations: Request[]): Request {
  return { workflow: 'runFleet', input: { operations, concurrency: random.between(1, 3), maxFailures: 2 } };
}

function mishapFor(random: Random, { brief }: Scope): Mishap {
  const kind = random.weighted<Mishap['kind']>([
    [6, 'cancel'],
    [brief ? 0 : 5, 'terminate'],
    [brief ? 0 : 3, 'terminate lock'],
    [brief ? 0 : 0.5, 'terminate lock and users'],
    [4, 'unknown state'],
  ]);
  return random.chance(0.7)
    ? { kind, after: 'write', delayMs: random.pick([0, 0, 100, 500]) }
    : { kind, after: 'start', delayMs: random.between(0, 2000) };
}

function outagesFor(random: Random, operations: number): Outage[] {
  const kills = Array.from({ length: Math.ceil(operations / 200) }, () => 'kill worker' as const);
  const outages = [...kills, 'restart Temporal' as const].map((kind) => ({ kind, at: 0.1 + random.fraction() * 0.5 }));
  return outages.sort((one, other) => one.at - other.at);
}
