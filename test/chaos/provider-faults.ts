import { isUuid } from '../../src/contract/ids';
import type { Fault, RequestRecord, Sandbox } from '../../src/sandbox';
import { Gate } from '../../src/sandbox/core/gate';
import { ALERTMANAGER } from './alertmanager';
import { GUEST } from './guests';
import type { Random } from './random';
import { Tally } from './tally';

/** How far a replica may be behind. */
export const MAX_LAG_MS = 300;
const MAX_SLOWNESS_MS = 1500;
const FAULTY_READS = 0.05;
const FAULTY_WRITES = 0.25;
const STALE_READS = 0.25;
const FAILED_AFTER_ACCEPTANCE = 0.08;
const MAX_FAILURES_PER_RESOURCE = 2;
/** Simulated steps that cannot fail, or whose failure only the provider's staff can mend. */
const SPARED = ['unlock', 'purge', 'linger', 'softDelete', 'wipe'];

/** These have no replicas that lag. */
const CONSISTENT = ['kubernetes', ALERTMANAGER];

/** Everything that goes wrong at the providers and on the way to them, until `stop`. */
export class ProviderFaults {
  private active = true;
  private readonly lastFreshRead = new Map<string, number>();
  private readonly failures = new Tally();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly random: Random,
    private readonly tally: Tally,
  ) {
    sandbox.faults.setHook((request) => this.meet(request));
    sandbox.core.failureHook = (resource, operation) => this.fails(resource, operation);
  }

  stop() {
    this.active = false;
  }

  private meet(request: RequestRecord): Fault | undefined {
    this.markPlace(request);
    if (!this.active || request.service === GUEST) return undefined;
    const url = `${request.service} ${request.path} ${JSON.stringify(request.query)}`;
    const isRecent = Date.now() - (this.lastFreshRead.get(url) ?? 0) <= MAX_LAG_MS;
    if (isRecent && !CONSISTENT.includes(request.service) && this.random.chance(STALE_READS)) {
      this.tally.add('stale read');
      return { kind: 'stale' };
    }
    if (this.random.chance(request.write ? FAULTY_WRITES : FAULTY_READS)) return this.strike(request);
    if (request.method === 'GET') this.lastFreshRead.set(url, Date.now());
    return undefined;
  }

  private strike(request: RequestRecord): Fault | undefined {
    const { random } = this;
    const when = random.pick(['before', 'after']);
    const lost = request.write ? 'reply lost after the write' : 'connection cut';
    const [name, fault] = random.weighted<[string, () => Fault | undefined]>([
      [5, [lost, () => ({ kind: 'drop', when: 'after' })]],
      [1, ['connection cut', () => ({ kind: 'drop' })]],
      [4, ['5xx', () => ({ kind: 'status', status: random.pick([500, 502, 503, 504]), when })]],
      [0.7, ['429', () => ({ kind: 'status', status: 429, headers: { 'retry-after': random.pick(['0', '1']) } })]],
      [1.5, ['proxy page', () => ({ kind: 'html', status: random.pick([502, 504]), when })]],
      [1.5, ['proxy page', () => ({ kind: 'html', status: random.pick([403, 404]) })]],
      [2, ['truncated body', () => ({ kind: 'truncate' })]],
      [2, ['malformed body', () => ({ kind: 'malformed' })]],
      [1.5, ['echoed credentials', () => ({ kind: 'echo-credentials' })]],
      [4, ['slow call', () => this.slow(request, when)]],
      [0.3, ['expired tokens', () => void this.sandbox.openstack.keystone.expireTokens()]],
    ]);
    this.tally.add(name);
    return fault();
  }

  private slow(request: RequestRecord, when: 'before' | 'after'): Fault {
    const gate = new Gate();
    this.sandbox.core.scheduler.after(this.random.between(100, MAX_SLOWNESS_MS), () => {
      if (when === 'before') this.markPlace(request);
      gate.release();
    });
    return { kind: 'hold', gate, when };
  }

  /** Times can tie, so the checkers are told which records were there when the simulator took the request. */
  private markPlace(request: RequestRecord) {
    request.notes.handledAfter = this.sandbox.journal.records.at(-1)?.sequence;
  }

  private fails(resource: string, operation: string) {
    const sticksInCinder = operation === 'release' && isUuid(resource);
    if (!this.active || sticksInCinder || SPARED.includes(operation)) return false;
    if ((this.failures.get(resource) ?? 0) >= MAX_FAILURES_PER_RESOURCE) return false;
    if (!this.random.chance(FAILED_AFTER_ACCEPTANCE)) return false;
    this.failures.add(resource);
    this.tally.add('failure after acceptance');
    const change = { service: 'chaos', resource, field: 'failure', from: null, to: operation, cause: 'injected' };
    this.sandbox.journal.recordChange(change);
    return true;
  }
}
