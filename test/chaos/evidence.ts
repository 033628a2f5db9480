import type { ChangeRecord, JournalRecord, RequestRecord } from '../../src/sandbox';
import { ALERTMANAGER } from './alertmanager';
import type { Approval } from './director';
import { GUEST } from './guests';
import type { Activity, Fields, Run, Task } from './histories';
import type { Operator } from './operator';
import { MAX_LAG_MS } from './provider-faults';
import { groupBy } from './tally';
import type { AnsweredDelivery } from './webhook-faults';

/** A request, with the try of the activity that sent it. */
export interface Sent extends RequestRecord {
  run: Run;
  activity: Task;
  attempt: number;
  resource: string;
  /** When the simulator took it, or else when it arrived. */
  at: number;
  /** The last journal record before that. */
  place: number;
  accepted: boolean;
}

/** One to a provider or a cluster. */
export interface Call extends Sent {
  activity: Activity;
}

/** What was true of a resource after one change. `volume ID` is set while Nova has that volume attached. */
export type Truth = Record<string, string | null | undefined>;

export interface Moment {
  change: ChangeRecord;
  truth: Truth;
}

const scalewayPower: Truth = { running: 'on', stopped: 'off' };

/** The sandbox's journal, the receiver's record and Temporal's histories, joined. Checkers see nothing else. */
export class Evidence {
  readonly calls: Call[] = [];
  /** Those that the simulator saw, in the order in which it took them. */
  readonly writes: Call[];
  /** Those that began on a machine. */
  readonly commands: Sent[] = [];
  /** The calls that made or renewed one. */
  readonly silences: Sent[] = [];
  /** Writes that no activity in any history accounts for. */
  readonly strays: RequestRecord[] = [];
  readonly moments = new Map<string, Moment[]>();
  /** Each workflow's runs, in order. */
  readonly workflows: Map<string, Run[]>;
  private readonly writesByRun: Map<string, Call[]>;

  constructor(
    readonly runs: Run[],
    readonly journal: readonly JournalRecord[],
    readonly workers: { logs: string; secrets: string[]; crashes: string[]; outages: boolean },
    readonly deliveries: AnsweredDelivery[],
    readonly approvals: Map<string, Approval>,
    readonly operator: Pick<Operator, 'listings' | 'freezes'>,
  ) {
    this.workflows = groupBy(runs, ({ workflowId }) => workflowId);
    const runsById = new Map(runs.map((run) => [run.runId, run]));
    for (const record of journal) {
      if (record.kind === 'change') this.fold(record);
      else if (record.service !== 'keystone') this.attribute(record, runsById);
    }
    this.writes = this.calls.filter(({ write, handled }) => write && handled).sort((a, b) => a.place - b.place);
    this.writesByRun = groupBy(this.writes, ({ run }) => run.runId);
  }

  writesOf(run: Run) {
    return this.writesByRun.get(run.runId) ?? [];
  }

  commandsOf(run: Run) {
    return this.commands.filter((command) => command.run === run);
  }

  /** The run, and those that it repeats or that repeat it. */
  runsOf({ workflowId }: Run) {
    return this.workflows.get(workflowId)!;
  }

  fleetOf({ parentId = '' }: Run) {
    return this.workflows.get(parentId)?.find(({ type }) => type === 'runFleet');
  }

  /** Its real members, and not their dry runs. */
  membersOf(fleet: Run) {
    return this.runs.filter(
      ({ parentId, workflowId }) => parentId === fleet.workflowId && !workflowId.endsWith('-plan'),
    );
  }

  /** Whether this was so for every read that can have led to the write. */
  wasPlain({ run, activity, resource, at, place }: Call, test: (truth: Truth) => unknown) {
    const { from } = run.activities[run.activities.indexOf(activity) - 1] ?? activity;
    const moments = this.momentsOf(resource).filter(({ change }) => change.sequence <= place && change.at <= at);
    const first = moments.findLastIndex(({ change }) => change.at < from - MAX_LAG_MS);
    return moments.length > 0 && moments.slice(Math.max(first, 0)).every(({ truth }) => test(truth));
  }

  momentsOf(resource: string) {
    return this.moments.get(resource) ?? [];
  }

  /** What a write met. */
  before({ resource, place }: Call): Truth {
    return this.momentsOf(resource).findLast(({ change }) => change.sequence <= place)?.truth ?? {};
  }

  at(resource: string, time: number): Truth {
    return this.momentsOf(resource).findLast(({ change }) => change.at <= time)?.truth ?? {};
  }

  /** Everything that was true at some moment between two times. */
  during(resource: string, from: number, to: number): Truth[] {
    const within = this.momentsOf(resource).filter(({ change }) => change.at >= from && change.at <= to);
    return [this.at(resource, from - 1), ...within.map(({ truth }) => truth)];
  }

  private fold(change: ChangeRecord) {
    const { resource, service, field, from, to } = change;
    const moments = this.momentsOf(resource);
    const truth = { ...moments.at(-1)?.truth };
    if (field === 'volume') truth[`volume ${to ?? from}`] = to;
    else truth[field === 'tenancy' ? 'tenant' : field] = to;
    if (service === 'scaleway' && field === 'state') truth.power = scalewayPower[to ?? ''];
    moments.push({ change, truth });
    this.moments.set(resource, moments);
  }

  private attribute(record: RequestRecord, runs: Map<string, Run>) {
    const [runId = '', activityId, attempt] = record.userAgent?.split(' ') ?? [];
    const run = runs.get(runId);
    const isProviders = record.service !== GUEST && record.service !== ALERTMANAGER;
    const activity = (isProviders ? run?.activities : run?.tasks)?.find(({ id }) => id === activityId);
    if (!run || !activity) return void (record.write && this.strays.push(record));
    const sent = {
      ...record,
      run,
      activity,
      attempt: Number(attempt),
      resource: record.resource ?? targetOf((activity as Activity).goal ?? {}),
      at: record.handledAt ?? record.receivedAt,
      place: Number(record.notes.handledAfter),
      accepted: (record.handlerStatus ?? Infinity) < 300,
    };
    if (isProviders) this.calls.push(sent as Call);
    else if (record.method === 'POST' && record.handled)
      (record.service === GUEST ? this.commands : this.silences).push(sent);
  }
}

/** The earliest that the try which sent it can have begun. */
export function triedAt({ activity: { from, lastTry }, attempt }: Sent) {
  return lastTry?.attempt === attempt ? lastTry.at : from;
}

/** The sandbox's name for the server, host or else volume that an input or a goal is about. */
export function targetOf(subject: object) {
  const { serverId, hostId, volumeId } = subject as Fields;
  return (serverId ?? hostId ?? volumeId ?? '').toLowerCase().replace(/^.*\//, '');
}

export function clock(time: number) {
  return new Date(time).toISOString().slice(11, 23);
}

export function describeCall({ run, method, path, notes, at, attempt }: Omit<Sent, 'resource'>) {
  return `${method} ${path} ${notes.action ?? ''} by ${run.workflowId} (try ${attempt}) at ${clock(at)}`;
}
