import type { Sandbox } from '../../src/sandbox';
import type { Random } from './random';
import { WEBHOOKS } from './stage';
import { stories, type StoryKind } from './stories';
import { type Provocation, provocations } from './stories/provocations';
import { type Input, type Request, RETRY, type Story } from './stories/story';

export interface Mishap {
  kind:
    | 'cancel'
    | 'terminate'
    | 'terminate lock'
    | 'terminate lock and users'
    | 'terminate ledger'
    | 'reset ledger'
    | 'unknown state'
    | 'malformed signals'
    | 'reset';
  /** Counted from the operation's start or end, or from the next write to its server, where races are likeliest. */
  after: 'start' | 'write' | 'end';
  delayMs: number;
  /** How much of its history a reset keeps. */
  share?: number;
}

export interface PlannedOperation extends Request {
  workflowId: string;
  /** Since the operation before it. */
  gapMs: number;
  /** With this, it also has a Temporal retry policy. */
  runTimeoutMs?: number;
  /** For a fleet that asks. */
  decision?: 'approve' | 'reject';
}

export interface PlannedStory extends Story {
  /** Its workflows' IDs begin with this and a full stop. */
  name: string;
  operations: PlannedOperation[];
  breakdowns: Breakdown[];
}

/** A machine of a site breaks by itself: one that has not had its turn, or the first that has. */
export interface Breakdown {
  when: 'before' | 'after';
  /** For `before`. */
  id: string;
  delayMs: number;
  lastsMs: number;
}

export interface Outage {
  kind: 'kill worker' | 'freeze worker' | 'restart Temporal' | 'freeze';
  /** A freeze of the namespace has none. */
  cloud?: string;
  /** The share of the round's workflows that have ended by then. */
  at: number;
}

export interface Plan {
  stories: PlannedStory[];
  outages: Outage[];
}

/** A random mix of this size, or these fixed stories with no random fault. */
export type Scope = { operations: number } | { provocations: Provocation[] };

const DECISIONS = ['approve', 'approve', 'approve', 'approve', 'approve', 'reject'] as const;

/** Fills the sandbox, and decides what is asked of it and what befalls each request. */
export function makePlan(sandbox: Sandbox, random: Random, scope: Scope): Plan {
  if ('provocations' in scope) {
    const stories = scope.provocations.map((name) => {
      const story: Story = provocations[name](sandbox, random.fork(name));
      const operations = story.requests!.map((request, place) => ({
        ...identify(name, request, place),
        gapMs: 0,
        decision: request.input.requireApproval ? ('approve' as const) : undefined,
      }));
      return { ...story, name, operations, breakdowns: [] };
    });
    return { stories, outages: [] };
  }
  const kinds = Object.keys(stories) as StoryKind[];
  // Every kind once, from a random one on, so that even small rounds meet them all.
  const first = random.between(0, kinds.length - 1);
  const opening = [...kinds.slice(first), ...kinds.slice(0, first)];
  const planned: PlannedStory[] = [];
  for (let left = scope.operations; left > 0;) {
    const index = planned.length;
    const kind = opening[index] ?? random.weighted(kinds.map((each) => [stories[each][0], each] as const));
    const [own, name] = [random.fork(index), `${kind}-${index}`];
    const story = stories[kind][1](sandbox, own);
    const count = story.next ? Math.min(left, own.between(3, 7)) : leastOperationsOf(story);
    left -= count;
    const operations = (story.requests ?? requestsOf(story, own, count)).map((request, place) => ({
      ...identify(name, request, place),
      gapMs: own.pick([0, 0, 50, 300, 1000]),
      decision: request.input.requireApproval ? own.pick(DECISIONS) : undefined,
      ...(!request.mishap && own.chance(story.site ? 0.45 : 0.3) && troubleFor(story, request, own)),
    }));
    planned.push({ ...story, name, operations, breakdowns: story.site ? breakdownsFor(story, own) : [] });
  }
  // A site takes longest, so none is left for the end of the round.
  const startOf = ({ site }: PlannedStory, place: number) => place * (site ? 0.6 : 1);
  const ordered = planned.map((story, place) => ({ story, at: startOf(story, place) })).sort((a, b) => a.at - b.at);
  return { stories: ordered.map(({ story }) => story), outages: outagesFor(random, scope.operations) };
}

function identify(story: string, request: Request, place: number) {
  return { ...request, workflowId: `${story}.${place}-${request.workflow}` };
}

/** A fleet may skip its members, so at most half of them count. */
function leastOperationsOf({ requests, ids }: Story) {
  const members = Math.floor(ids.length / 2);
  return requests?.reduce((sum, { workflow }) => sum + (workflow === 'runFleet' ? members : 1), 0) ?? members;
}

function breakdownsFor({ ids }: Story, random: Random): Breakdown[] {
  return (['before', 'after'] as const)
    .filter(() => random.chance(0.5))
    .map((when) => ({
      when,
      id: random.pick(ids),
      delayMs: random.pick([0, 1000, 3000]),
      lastsMs: random.between(3000, 9000),
    }));
}

function requestsOf(story: Story, random: Random, count: number): Request[] {
  const { cloud, next, manager, fleet } = story;
  if (!next) {
    const { workflow, input } = fleet!.each as Request;
    const each = { workflow, input: { ...input, ...optionsFor(random, 0.4) } };
    return [{ workflow: 'runFleet', input: { ...fleet, each } }];
  }
  const operation = (): Request => {
    const { input, ...request } = next();
    const approvedEffects = random.chance(0.1) ? (story.effects?.slice(0, random.between(0, 2)) ?? []) : undefined;
    const options = { ...optionsFor(random, story.hooked ?? 0.1), approvedEffects, dryRun: random.chance(0.04) };
    return { ...request, input: { cloud, ...input, ...options } };
  };
  const requests = Array.from({ length: count }, operation);
  if (manager) requests[0] = { workflow: 'manageHost', input: { cloud, ...manager.input, retry: RETRY } };
  if (random.chance(0.12)) {
    const operations = [operation(), operation(), operation()].map(({ workflow, input }) => ({ workflow, input }));
    const settings = { concurrency: random.between(1, 3), maxFailures: 2, requireApproval: random.chance(0.4) };
    requests.push({ workflow: 'runFleet', input: { operations, ...settings } });
  }
  return requests;
}

function optionsFor(random: Random, hookedShare: number): Input {
  const hooks = WEBHOOKS.slice(0, random.between(1, 2)).map((name) => ({ type: 'webhook', name }));
  return {
    retry: { ...RETRY, maximumAttempts: random.pick([1, 4, 4, 4]) },
    timeout: random.chance(0.07) ? random.between(200, 5000) : undefined,
    hooks: random.chance(hookedShare) ? hooks : undefined,
  };
}

function troubleFor({ site }: Story, { workflow }: Request, random: Random): Partial<PlannedOperation> {
  const isFleet = workflow === 'runFleet';
  const repeats = workflow === 'manageHost' ? 0 : 1;
  const kind = random.weighted<Mishap['kind'] | 'retry policy'>([
    [6, 'cancel'],
    [4, 'terminate'],
    [3, 'terminate lock'],
    [0.5, 'terminate lock and users'],
    [site ? 5 : 0.3, 'terminate ledger'],
    [site ? 2 : 0, 'reset ledger'],
    [site ? 0 : 3, 'unknown state'],
    [2, 'malformed signals'],
    [isFleet ? 8 : 4 * repeats, 'reset'],
    [isFleet ? 0 : 3 * repeats, 'retry policy'],
  ]);
  if (kind === 'retry policy') return { runTimeoutMs: random.pick([1000, 3000, 6000]) };
  const share = random.pick([0, random.fraction(), random.fraction(), 1]);
  if (kind === 'reset' && !isFleet && random.chance(0.4)) return { mishap: { kind, share, after: 'end', delayMs: 0 } };
  return {
    mishap: random.chance(0.7)
      ? { kind, share, after: 'write', delayMs: random.pick(site ? [0, 300, 1500, 4000] : [0, 0, 100, 500]) }
      : { kind, share, after: 'start', delayMs: random.between(0, 2000) },
  };
}

function outagesFor(random: Random, operations: number): Outage[] {
  const ofWorkers = Array.from(
    { length: Math.ceil(operations / 250) },
    () => ['kill worker', 'freeze worker', 'freeze'] as const,
  );
  const kinds = [...ofWorkers.flat(), 'restart Temporal' as const];
  const cloud = () => random.pick([undefined, undefined, 'sandbox', 'scaleway']);
  return kinds
    .map((kind) => ({ kind, cloud: cloud(), at: 0.1 + random.fraction() * 0.5 }))
    .sort((one, other) => one.at - other.at);
}
