import { LRUCache } from 'lru-cache';
import type { Environment } from '../config/environment';
import { ConfigError } from '../config/errors';
import type { Protection, Protections } from '../config/protection';
import { loadRackhandConfig, type RackhandConfig } from '../config/rackhand-config';
import { scrub } from '../config/redaction';
import { type Secrets, secretsIn } from '../config/secrets';
import { Watched } from '../config/watched';
import type { NotifyEvent } from '../contract/notify';
import { oneLine } from '../contract/text';
import type { Identity } from '../model/stored/observation';
import type { Cloud } from './cloud';
import { Refusal } from './errors';
import { type CallRecord, HttpClient, type Pacer } from './http/client';
import { dispatchersFor } from './http/dispatcher';
import { DEFAULT_REQUESTS_PER_SECOND, RateLimiter } from './http/rate-limiter';
import { openerOf, survey } from './known-clouds';
import { openWebhook, type Webhook } from './webhook';

const MAX_NAMES_SHOWN = 20;
/** Callers choose the region in `NAME/REGION`, so there is no end to the names. */
const MAX_OPEN_CLOUDS = 1000;

export interface CloudHooks {
  onCall(cloud: string, call: CallRecord): void;
  /** Settings have changed on disk: the new ones are in force, or else the message says why not. */
  onReload?(succeeded: boolean, message: string): void;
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

/**
 * The clouds, protections and webhooks that a worker knows, as its files say at each use. Making one throws
 * `ConfigError` if rackhand.yaml as a whole is unreadable.
 */
export class Clouds {
  readonly secrets: Secrets;
  private readonly file: Watched<RackhandConfig>;
  private readonly opened = new LRUCache<string, OpenCloud>({ max: MAX_OPEN_CLOUDS });
  private readonly limiters = new LRUCache<string, SharedLimiter>({ max: MAX_OPEN_CLOUDS });
  private webhookDispatchers?: ReturnType<typeof dispatchersFor>;

  constructor(
    private readonly env: Environment,
    private readonly hooks: CloudHooks,
  ) {
    this.file = new Watched((previous) => loadRackhandConfig(env, previous));
    this.secrets = secretsIn(env.RACKHAND_SECRETS_DIR);
  }

  /** Throws an `InvalidInput` refusal for a cloud that is unknown or broken. Makes no call. Ask again for each use. */
  get(name: string): Cloud {
    const cloud = usable('Cloud', name, () => this.current(name));
    if (!cloud) throw unknown('cloud', name, this.names());
    return cloud;
  }

  /** Every configured name, usable or not. */
  names(): string[] {
    return survey(this.config, this.env).names;
  }

  /** Throws an `InvalidInput` refusal for a webhook that is unknown or broken. Makes no call. */
  webhook(name: string): Webhook {
    const { entries } = this.config.webhooks;
    const entry = entries.get(name);
    if (!entry) throw unknown('webhook', name, [...entries.keys()]);
    return usable('Webhook', name, () =>
      openWebhook(name, entry, this.env, (this.webhookDispatchers ??= dispatchersFor())),
    );
  }

  /** The webhooks to tell of this event. */
  notified(event: NotifyEvent): string[] {
    const rules = this.config.webhooks.notify.filter(({ on }) => on.includes(event));
    return [...new Set(rules.map(({ webhook }) => webhook))];
  }

  /** `protected` wins over `protectedUnlessApproved`. A value that the provider withholds counts as a match. */
  protectionOf(resource: Identity): Protection | undefined {
    return this.protections.of(resource);
  }

  /** For the check before any call: whether `protected` certainly covers what a caller spelt this way. */
  protectsId(idOrName: string): boolean {
    return this.protections.hasId(idOrName);
  }

  get protections(): Protections {
    return this.config.protections;
  }

  /** One sentence for each broken file, cloud or webhook. */
  problems(): string[] {
    const { names, faults } = survey(this.config, this.env);
    const uses = [
      ...names.map((name) => () => this.get(name)),
      ...[...this.config.webhooks.entries.keys()].map((name) => () => this.webhook(name)),
    ];
    return [...faults.map(({ message }) => scrub(message)), ...uses.flatMap(refusalOf), ...this.unappliedChanges()];
  }

  /** Reads what has changed on disk, and gives one sentence for each change that is not in force. */
  unappliedChanges(): string[] {
    this.refreshFile();
    const clouds = [...this.opened.keys()].flatMap((name) => {
      this.current(name);
      return unapplied(`cloud "${name}"`, this.opened.peek(name)?.watched);
    });
    return [...unapplied('rackhand.yaml', this.file), ...clouds];
  }

  private get config(): RackhandConfig {
    this.refreshFile();
    return this.file.value;
  }

  private refreshFile(): void {
    if (this.file.refresh()) this.report('rackhand.yaml', this.file);
  }

  private current(name: string): Cloud | undefined {
    const { config } = this;
    let open = this.opened.get(name);
    if (!open) open = { config, watched: new Watched((previous) => this.open(name, previous)) };
    else if (open.watched.refresh(open.config !== config)) this.report(`cloud "${name}"`, open.watched);
    open.config = config;
    if (open.watched.value) this.opened.set(name, open);
    else this.opened.delete(name);
    return open.watched.value;
  }

  private open(name: string, previous: Cloud | undefined): Cloud | undefined {
    const config = this.file.value;
    const opener = openerOf(name, config, this.env);
    if (!opener) return undefined;
    const ownRate = config.cloud(name)?.requestsPerSecond ?? config.cloud(name.split('/')[0] ?? '')?.requestsPerSecond;
    // The scope, which picks the limiter, is known only once the cloud is built. Building makes no call.
    const pacer: Pacer = { admit: (call) => limiter.admit(call), throttled: (ms) => limiter.throttled(ms) };
    const isReplaced = (): boolean => this.opened.has(name) && this.current(name) !== cloud;
    const cloud: Cloud = opener({
      http: (options) => new HttpClient({ ...options, isReplaced }, pacer, (call) => this.record(name, call)),
      secrets: this.secrets,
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
    this.hooks.onCall(name, call);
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

  private report(subject: string, watched: { problem?: string }): void {
    const [problem] = unapplied(subject, watched);
    this.hooks.onReload?.(!problem, problem ?? `Read the settings of ${subject} again`);
  }
}

function unapplied(subject: string, { problem }: { problem?: string } = {}): string[] {
  return problem ? [scrub(`A change to ${subject} is not in force, and the last good settings stay. ${problem}`)] : [];
}

function usable<Value>(kind: string, name: string, open: () => Value): Value {
  try {
    return open();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw new Refusal('InvalidInput', scrub(`${kind} "${oneLine(name, 100)}" cannot be used: ${error.message}`));
  }
}

function unknown(kind: string, name: string, names: string[]): Refusal {
  const shown = names.slice(0, MAX_NAMES_SHOWN).map((known) => oneLine(known, 60));
  const rest = names.length - shown.length;
  const known = (shown.join(', ') || `no ${kind}s`) + (rest > 0 ? ` and ${rest} more` : '');
  return new Refusal('InvalidInput', `Unknown ${kind} "${oneLine(name, 100)}"; this worker knows ${known}.`);
}

function refusalOf(use: () => unknown): string[] {
  try {
    use();
    return [];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [error.message];
  }
}
