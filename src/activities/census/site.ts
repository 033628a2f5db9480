import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { MINUTE } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import { bareId } from '../../contract/ids';
import { type HookSpec, hookDefinition } from '../../hooks';
import type { MarkOwner, Read } from '../../hooks/definition';
import { whyDown } from '../../model/census';
import { observingOf } from '../../model/goals';
import type { Ledger } from '../../model/ledger';
import { oncePer } from '../../model/once';
import type { ControlPlaneNode } from '../../model/stored/kubernetes';
import { ledgerIdFor, type LedgerMachine } from '../../model/stored/ledger';
import { lockIdFor } from '../../model/stored/lock';
import type { Call, Cloud, Listed, LiveObservation } from '../../providers/cloud';
import type { Clouds } from '../../providers/registry';
import { inParallel } from '../in-parallel';
import { isMarked } from '../markers';
import { plannerFor } from '../observe';
import { readLedger } from '../ledger/read';
import { LatestRead } from './latest-read';

const READ_LIMIT_MS = 2 * MINUTE;
const KEPT = { max: 20_000, ttl: 10 * MINUTE, updateAgeOnGet: true };

type Kind = LedgerMachine['kind'];

/** A cloud whose settings change is opened anew, so nothing that was read under the old ones is used again. */
const latest = new WeakMap<Cloud, LRUCache<string, LatestRead<unknown>>>();

/** The clouds as they have been at some time since `since`. All who ask on one worker share their reads. */
export class Site {
  /** Each `get` checks the settings' files, which is too slow to do for each machine. */
  private readonly cloud = oncePer((name: string) => this.clouds.get(name));

  constructor(
    readonly clouds: Clouds,
    /** Without it, holds and ledgers are not seen. */
    readonly client: Client | undefined,
    /** In epoch milliseconds. */
    readonly since: number,
    /** The run that asks. Its own cordon, or the like, does not make a machine unavailable. */
    private readonly asker?: MarkOwner,
  ) {}

  /** By bare ID. */
  listing(name: string, kind: Kind, allProjects = false): Promise<Map<string, Listed>> {
    return this.shared(name, `list ${kind} ${allProjects}`, async (cloud, call) => {
      const listing = cloud.listings?.[kind];
      if (!listing) throw new Refusal('Unsupported', `Cloud "${name}" (${cloud.provider}) cannot list ${kind}s.`);
      return new Map(
        (await listing(call, { allProjects, withoutVolumes: true })).map((each) => [bareId(each.id), each]),
      );
    });
  }

  /** Those of these machines that exist, by the ID or name that was given. */
  async find(name: string, kind: Kind, ids: string[], allProjects?: boolean): Promise<Map<string, Listed>> {
    const listed = this.cloud(name).listings?.[kind]
      ? await this.listing(name, kind, allProjects)
      : new Map<string, Listed>();
    const byName = new Map(kind === 'host' ? [...listed.values()].map((each) => [each.name, each]) : []);
    const found = new Map<string, Listed>();
    await inParallel(ids, async (id) => {
      // An admin reaches other projects' servers by ID, though no listing has them.
      const machine = listed.get(bareId(id)) ?? byName.get(id) ?? (await this.unlisted(name, kind, id));
      if (machine) found.set(id, machine);
    });
    return found;
  }

  observation(name: string, kind: Kind, id: string): Promise<LiveObservation> {
    const goal = observingOf(kind, id);
    return this.shared(name, `read ${kind} ${id}`, (cloud, call) =>
      plannerFor(cloud, name, goal)(goal, { ...call, sentSteps: [] }),
    );
  }

  /** Why the machine's provider, or one of these hooks, shows it as unavailable. */
  async whyUnavailable(name: string, machine: Listed, hooks: HookSpec[]): Promise<string | undefined> {
    const { id, aliases, tenancy } = machine;
    const identity = { id, name: machine.name, aliases, tenancy };
    let why = this.cloud(name).machine ? await this.whyUnreachable(name, id) : whyDown(machine);
    for (const spec of hooks)
      why ??= await hookDefinition(spec).whyUnavailable?.(spec, identity, this.read, this.asker).catch(ambiguity);
    return why;
  }

  async controlPlane(name: string): Promise<ControlPlaneNode[]> {
    return (await this.read(name, { kind: 'controlPlaneObserved' })).facts.controlPlane ?? [];
  }

  async isHeld(name: string, { id, address = id }: Listed): Promise<boolean> {
    const { client } = this;
    if (!client) return false;
    return this.shared(name, `hold ${id}`, async (cloud) => {
      const markerId = lockIdFor('hold', cloud.scope, cloud.canonicalId?.(address) ?? id);
      return isMarked(client, markerId);
    });
  }

  async ledger(name: string): Promise<Ledger | undefined> {
    const { client } = this;
    return client && this.shared(name, 'ledger', ({ scope }) => readLedger(client, ledgerIdFor(scope)));
  }

  /** One listing of each kind answers for all machines. */
  private readonly read: Read = async (name, goal) => {
    const snapshot = await this.shared(name, 'snapshot', (cloud) =>
      Promise.resolve({ ...cloud, goals: { ...cloud.goals, ...cloud.snapshot?.() } }),
    );
    return plannerFor(snapshot, name, goal)(goal, { ...newCall(), sentSteps: [] });
  };

  /** Only a login shows how a plain host is. */
  private async whyUnreachable(name: string, id: string): Promise<string | undefined> {
    try {
      return (await this.observation(name, 'host', id)).facts.power === 'on' ? undefined : 'ssh does not reach it';
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return `ssh cannot log in to it: ${error.message}`;
    }
  }

  /** What was gone once is not asked for again at each census. */
  private async unlisted(name: string, kind: Kind, id: string): Promise<Listed | undefined> {
    const earlier = await new Site(this.clouds, this.client, 0).observation(name, kind, id).catch(() => undefined);
    if (earlier && !earlier.facts.exists) return undefined;
    const { facts } = await this.observation(name, kind, id);
    return facts.exists ? { ...facts, id: facts.id ?? id, address: id } : undefined;
  }

  private shared<Value>(name: string, key: string, read: (cloud: Cloud, call: Call) => Promise<Value>): Promise<Value> {
    const cloud = this.cloud(name);
    const reads = latest.get(cloud) ?? new LRUCache(KEPT);
    latest.set(cloud, reads);
    if (!reads.has(key)) reads.set(key, new LatestRead(() => read(cloud, newCall())));
    return (reads.get(key) as LatestRead<Value>).since(this.since);
  }
}

/** For a `catch`. A machine that a hook cannot tell from another counts, and the rest can still be read. */
function ambiguity(error: unknown): string {
  if (error instanceof Refusal && error.type === 'Conflict') return error.message;
  throw error;
}

/** Others wait for the same read, so nobody's cancellation may abort it. */
function newCall(): Call {
  return { purpose: 'act', signal: AbortSignal.timeout(READ_LIMIT_MS) };
}
