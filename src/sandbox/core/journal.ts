import type { Fields } from './body';

export interface RequestRecord {
  kind: 'request';
  /** The order of all records; times can tie. */
  sequence: number;
  receivedAt: number;
  /** Absent while the request is open. */
  answeredAt?: number;
  service: string;
  method: string;
  path: string;
  query: Fields;
  body: unknown;
  userAgent?: string;
  write: boolean;
  resource?: string;
  /** Whether the simulator saw the request, or a fault stopped it before. */
  handled: boolean;
  handledAt?: number;
  /** What the simulator answered, which a fault may have kept from the caller. */
  handlerStatus?: number;
  /** What the caller got. Absent if the connection was cut. */
  status?: number;
  fault?: string;
  notes: Record<string, unknown>;
}

export interface Change {
  service: string;
  resource: string;
  /** `state` unless said otherwise; `power`, for example. */
  field?: string;
  from: string | null;
  to: string | null;
  cause: string;
}

export interface ChangeRecord extends Change {
  kind: 'change';
  sequence: number;
  at: number;
  field: string;
}

export type JournalRecord = RequestRecord | ChangeRecord;

export interface RequestFilter {
  service?: string;
  method?: string;
  /** A string matches any path that contains it. */
  path?: string | RegExp;
  resource?: string;
  write?: boolean;
  where?: (request: RequestRecord) => boolean;
}

export function matches(filter: RequestFilter, request: RequestRecord): boolean {
  const { service, method, path, resource, write, where } = filter;
  return (
    (service === undefined || service === request.service) &&
    (method === undefined || method === request.method) &&
    (resource === undefined || resource === request.resource) &&
    (write === undefined || write === request.write) &&
    (path === undefined || (typeof path === 'string' ? request.path.includes(path) : request.path.search(path) >= 0)) &&
    (where === undefined || where(request))
  );
}

/** The sandbox's own record of what was asked and what happened, as plain data. */
export class Journal {
  private entries: JournalRecord[] = [];
  private sequence = 0;
  private readonly listeners = new Set<(record: JournalRecord) => void>();

  /** With a `limit`, the oldest records are dropped: for a sandbox that runs for days. */
  constructor(private readonly limit = Infinity) {}

  get records(): readonly JournalRecord[] {
    return this.entries;
  }

  requests(filter: RequestFilter = {}): RequestRecord[] {
    return this.entries.filter(
      (record): record is RequestRecord => record.kind === 'request' && matches(filter, record),
    );
  }

  /** Every write that was sent, whether or not it was accepted. */
  writes(resource?: string): RequestRecord[] {
    return this.requests({ resource, write: true });
  }

  /** The writes that took effect, whatever the caller was told. */
  acceptedWrites(resource?: string): RequestRecord[] {
    return this.writes(resource).filter(({ handlerStatus }) => handlerStatus !== undefined && handlerStatus < 300);
  }

  changes(resource?: string, field?: string): ChangeRecord[] {
    return this.timeline(resource).filter(
      (record): record is ChangeRecord => record.kind === 'change' && (field === undefined || record.field === field),
    );
  }

  /** The values that a resource's field took, in order. */
  states(resource: string, field = 'state'): (string | null)[] {
    return this.changes(resource, field).map(({ to }) => to);
  }

  timeline(resource?: string): JournalRecord[] {
    return this.entries.filter((record) => resource === undefined || record.resource === resource);
  }

  /** Hears each change, and each request once it has ended. Returns the way to stop. */
  listen(listener: (record: JournalRecord) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Resolves once the condition holds, testing it now and after every record. */
  until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const check = (): void => {
        if (!condition()) return;
        stop();
        resolve();
      };
      // Deferred, so that the condition never sees a change that is half made.
      const stop = this.listen(() => queueMicrotask(check));
      check();
    });
  }

  clear(): void {
    this.entries = [];
  }

  recordChange(change: Change): void {
    if (change.from === change.to) return;
    const field = change.field ?? 'state';
    this.announce(this.append({ ...change, field, kind: 'change', sequence: ++this.sequence, at: Date.now() }));
  }

  openRequest(request: Omit<RequestRecord, 'kind' | 'sequence' | 'receivedAt' | 'handled'>): RequestRecord {
    return this.append({
      ...request,
      kind: 'request',
      sequence: ++this.sequence,
      receivedAt: Date.now(),
      handled: false,
    });
  }

  closeRequest(record: RequestRecord, status: number | undefined): void {
    record.status = status;
    record.answeredAt = Date.now();
    this.announce(record);
  }

  private append<T extends JournalRecord>(record: T): T {
    if (this.entries.length >= this.limit) this.entries = this.entries.slice(Math.ceil(this.limit / 2));
    this.entries.push(record);
    return record;
  }

  private announce(record: JournalRecord): void {
    for (const listener of [...this.listeners]) listener(record);
  }
}
