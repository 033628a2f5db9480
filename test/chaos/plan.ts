import type { Sandbox } from '../../src/sandbox';
import type { Random } from './random';
import { WEBHOOKS } from './stage';
import { stories, type StoryKind } from './stories';
import type { Input, Request, Story } from './stories/story';

export interface Mishap {
  kind:
    | 'cancel'
    | 'terminate'
    | 'terminate lock'
    | 'terminate lock and users'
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
  kind: StoryKind;
  operations: PlannedOperation[];
}

export interface Outage {
  kind: 'kill worker' | 'freeze worker' | 'restart Temporal';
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
const DECISIONS = ['approve', 'approve', 'approve', 'approve', 'approve', 'reject'] as const;

/** Fills the sandbox, and decides what is asked of it and what befalls each request. */
export function makePlan(sandbox: Sandbox, random: Random, scope: Scope): Plan {
  const kinds = scope.stories ?? (Object.keys(stories) as StoryKind[]);
  const planned: PlannedStory[] = [];
  for (let left = scope.operations; left > 0;) {
    const index = planned.length;
    // Every kind once, so that even a small round meets every provider.
    const kind = kinds[index] ?? random.weighted(kinds.map((each) => [stories[each][0], each] as const));
    const own = random.fork(index);
    const story = stories[kind][1](sandbox, own);
    // A fleet may skip its members, so at most half of them count.
    const count = story.next ? Math.min(left, own.between(3, 7)) : Math.floor(story.ids.length / 2);
    left -= count;
    const operations = requestsOf(story, own, count).map((request, place) => ({
      workflowId: `${kind}-${index}.${place}-${request.workflow}`,
      gapMs: own.pick([0, 0, 50, 300, 1000]),
      decision: request.input.requireApproval ? own.pick(DECISIONS) : undefined,
      ...request,
      ...(!request.mishap && own.chance(0.3) && troubleFor(request, own, scope)),
    }));
    planned.push({ ...story, kind, operations });
  }
  return { stories: planned, outages: scope.brief ? [] : outagesFor(random, scope.operations) };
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

function troubleFor({ workflow }: Request, random: Random, { brief }: Scope): Partial<PlannedOperation> {
  const slow = brief ? 0 : 1;
  const repeats = workflow === 'runFleet' || workflow === 'manageHost' ? 0 : slow;
  const kind = random.weighted<Mishap['kind'] | 'retry policy'>([
    [6, 'cancel'],
    [4 * slow, 'terminate'],
    [3 * slow, 'terminate lock'],
    [0.5 * slow, 'terminate lock and users'],
    [3, 'unknown state'],
    [2, 'malformed signals'],
    [4 * repeats, 'reset'],
    [3 * repeats, 'retry policy'],
  ]);
  if (kind === 'retry policy') return { runTimeoutMs: random.pick([1000, 3000, 6000]) };
  const share = random.pick([0, random.fraction(), random.fraction(), 1]);
  if (kind === 'reset' && random.chance(0.4)) return { mishap: { kind, share, after: 'end', delayMs: 0 } };
  return {
    mishap: random.chance(0.7)
      ? { kind, share, after: 'write', delayMs: random.pick([0, 0, 100, 500]) }
      : { kind, share, after: 'start', delayMs: random.between(0, 2000) },
  };
}

function outagesFor(random: Random, operations: number): Outage[] {
  const ofWorkers = Array.from(
    { length: Math.ceil(operations / 250) },
    () => ['kill worker', 'freeze worker'] as const,
  );
  const kinds = [...ofWorkers.flat(), 'restart Temporal' as const];
  return kinds.map((kind) => ({ kind, at: 0.1 + random.fraction() * 0.5 })).sort((one, other) => one.at - other.at);
}
