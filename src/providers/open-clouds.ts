import { LRUCache } from 'lru-cache';
import type { Environment } from '../config/environment';
import { ConfigError } from '../config/errors';
import type { RackhandConfig } from '../config/rackhand-config';
import type { Secrets } from '../config/secrets';
import { Watched } from '../config/watched';
import type { Cloud } from './cloud';
import { Ssh } from './commands/ssh';
import { type CallRecord, HttpClient, type Pacer } from './http/client';
import { DEFAULT_REQUESTS_PER_SECOND, RateLimiter } from './http/rate-limiter';
import { openerOf } from './known-clouds';

/** Callers choose the region in `NAME/REGION`, so there is no end to the names. */
const MAX_OPEN_CLOUDS = 1000;

interface Owner {
  env: Environment;
  secrets: Secrets;
  config(): RackhandConfig;
  onCall(name: string, call: CallRecord): void;
  onReload(name: string, outcome: { problem?: string }): void;
}

interface OpenCloud {
  watched: Watched<Cloud | undefined>;
  /** What rackhand.yaml said when it was last opened. */
  config: RackhandConfig;
  hasAnswered?: boolean;
}

interface SharedLimiter {
  limiter: RateLimiter;
  config: RackhandConfig;
  ownRate: number;
}

/** Keeps each cloud's client and rate limiter, and opens a cloud again when its settings change. */
export class OpenClouds {
  private readonly opened = new LRUCache<string, OpenCloud>({ max: MAX_OPEN_CLOUDS });
  private readonly limiters = new LRUCache<string, SharedLimiter>({ max: MAX_OPEN_CLOUDS });
  private config: RackhandConfig;

  constructor(private readonly owner: Owner) {
    this.config = owner.config();
  }

  get all(): Cloud[] {
    return [...this.opened.values()].flatMap(({ watched }) => watched.value ?? []);
  }

  refreshAll(): [name: string, outcome?: { problem?: string }][] {
    return [...this.opened.keys()].map((name) => {
      this.current(name);
      return [name, this.opened.peek(name)?.watched];
    });
  }

  current(name: string): Cloud | undefined {
    const config = (this.config = this.owner.config());
    let open = this.opened.get(name);
    if (!open) open = { config, watched: new Watched((previous) => this.open(name, previous)) };
    else if (open.watched.refresh(open.config !== config)) this.owner.onReload(name, open.watched);
    open.config = config;
    if (open.watched.value) this.opened.set(name, open);
    else this.opened.delete(name);
    return open.watched.value;
  }

  private open(name: string, previous: Cloud | undefined): Cloud | undefined {
    const { config } = this;
    const opener = openerOf(name, config, this.owner.env);
    if (!opener) return undefined;
    const ownRate = config.cloud(name)?.requestsPerSecond ?? config.cloud(name.split('/')[0] ?? '')?.requestsPerSecond;
    // The scope, which picks the limiter, is known only once the cloud is built. Building makes no call.
    const pacer: Pacer = { admit: (call) => limiter.admit(call), throttled: (ms) => limiter.throttled(ms) };
    const isReplaced = (): boolean => this.opened.has(name) && this.current(name) !== cloud;
    const cloud: Cloud = opener({
      http: (options) => new HttpClient({ ...options, isReplaced }, pacer, (call) => this.record(name, call)),
      secrets: this.owner.secrets,
      ssh: new Ssh(this.owner.env, config.commandSettings.sshConfig),
    });
    const hasMoved = previous && (previous.scope !== cloud.scope || previous.partition !== cloud.partition);
    if (hasMoved && this.opened.peek(name)?.hasAnswered) {
      throw new ConfigError(
        'It now has another address, region, zone or project, where running operations would find their servers gone. ' +
          'Restart the worker once they have ended.',
      );
    }
    const limiter: RateLimiter = this.limiterFor(cloud.scope, config, ownRate);
    return cloud;
  }

  private record(name: string, call: CallRecord): void {
    const open = this.opened.peek(name);
    if (open && call.status !== 'error' && call.status < 300) open.hasAnswered = true;
    this.owner.onCall(name, call);
  }

  /** Names of one endpoint share a limiter, at the lowest rate that any of those in use sets. */
  private limiterFor(scope: string, config: RackhandConfig, rate = Infinity): RateLimiter {
    const shared = this.limiters.get(scope);
    const ownRate = Math.min(rate, shared?.config === config ? shared.ownRate : Infinity);
    const inForce = ownRate < Infinity ? ownRate : (config.requestsPerSecond ?? DEFAULT_REQUESTS_PER_SECOND);
    const limiter = shared?.limiter ?? new RateLimiter(inForce);
    limiter.requestsPerSecond = inForce;
    this.limiters.set(scope, { limiter, config, ownRate });
    return limiter;
  }
}
