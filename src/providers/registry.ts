import { ConfigError } from '../config/errors';
import type { Protection, Protections } from '../config/protection';
import { type CloudEntry, loadRackhandConfig, type RackhandConfig } from '../config/rackhand-config';
import { scrub } from '../config/redaction';
import { type Secrets, secretsIn } from '../config/secrets';
import { oneLine } from '../contract/text';
import type { Identity } from '../model/stored/observation';
import { LRUCache } from 'lru-cache';
import type { Cloud } from './cloud';
import { equinixMetal } from './equinix-metal';
import { Refusal } from './errors';
import { RateLimiter } from './http/rate-limiter';
import { type CallRecord, HttpClient, type Pacer } from './http/client';
import { maas } from './maas';
import { openstack } from './openstack';
import type { Environment } from '../config/environment';
import type { CloudOpener, Provider } from './provider';
import { scaleway } from './scaleway';

/** When two providers know a name, the earlier one has it. */
const providers: Provider[] = [openstack, scaleway, maas, equinixMetal];

const MAX_NAMES_SHOWN = 20;
/** Callers choose the region in `NAME/REGION`, so there is no end to the names. */
const MAX_OPEN_CLOUDS = 1000;

export interface CloudHooks {
  onCall(cloud: string, call: CallRecord): void;
}

/** The clouds that a worker knows. Making one throws `ConfigError` if rackhand.yaml as a whole is unreadable. */
export class Clouds {
  readonly secrets: Secrets;
  private readonly config: RackhandConfig;
  private readonly opened = new LRUCache<string, Cloud>({ max: MAX_OPEN_CLOUDS });
  private readonly limiters = new LRUCache<string, { budget: RateLimiter; ownRate?: number }>({ max: MAX_OPEN_CLOUDS });

  constructor(
    private readonly env: Environment,
    private readonly hooks: CloudHooks,
  ) {
    this.config = loadRackhandConfig(env);
    this.secrets = secretsIn(env.RACKHAND_SECRETS_DIR);
  }

  /** Throws an `InvalidInput` refusal for a cloud that is unknown or broken. Makes no call. */
  get(name: string): Cloud {
    try {
      const cloud = this.opened.get(name) ?? this.open(name);
      if (cloud) return cloud;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      throw new Refusal('InvalidInput', scrub(`Cloud "${oneLine(name, 100)}" cannot be used: ${error.message}`));
    }
    throw new Refusal(
      'InvalidInput',
      `Unknown cloud "${oneLine(name, 100)}"; this worker knows ${this.describeNames()}.`,
    );
  }

  /** Every configured name, usable or not. */
  names(): string[] {
    return this.survey().names;
  }

  /** One sentence for each broken file or cloud. */
  problems(): string[] {
    const { names, faults } = this.survey();
    for (const name of names) {
      try {
        this.get(name);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        faults.push(error.message);
      }
    }
    return faults;
  }

  isProtected(idOrName: string): boolean {
    return this.protectsId(idOrName);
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

  private open(name: string): Cloud | undefined {
    const entry = this.config.cloud(name);
    const opener = entry?.provider === undefined ? this.find(name) : this.declare(entry);
    if (!opener && entry) throw entry.settings.problem('no cloud of this name exists, so the entry needs a "provider"');
    if (!opener) return undefined;
    const ownRate = entry?.requestsPerSecond ?? this.config.cloud(name.split('/')[0] ?? name)?.requestsPerSecond;
    // The scope, which picks the budget, is known only once the cloud is built. Building makes no call.
    const pacer: Pacer = { admit: (call) => budget.admit(call), throttled: (ms) => budget.throttled(ms) };
    const cloud = opener({
      http: (options) => new HttpClient(options, pacer, (call) => this.hooks.onCall(name, call)),
      secrets: this.secrets,
    });
    const budget: RateLimiter = this.limiterFor(cloud.scope, ownRate);
    this.opened.set(name, cloud);
    return cloud;
  }

  private declare({ provider: providerName, settings }: CloudEntry): CloudOpener {
    const provider = providers.find(({ name }) => name === providerName);
    if (!provider) throw settings.problem(`must be one of ${providers.map(({ name }) => name).join(', ')}`, 'provider');
    return provider.declare(settings, this.env);
  }

  private find(name: string): CloudOpener | undefined {
    const faults: ConfigError[] = [];
    for (const provider of providers) {
      const opener = noting(faults, () => provider.find(name, this.env));
      if (opener) return opener;
    }
    if (faults[0]) throw faults[0];
    return undefined;
  }

  /** Names of one endpoint share a budget, at the lowest rate that any of those in use sets. */
  private limiterFor(scope: string, ownRate: number | undefined): RateLimiter {
    const shared = this.limiters.get(scope) ?? { budget: new RateLimiter(ownRate ?? this.config.requestsPerSecond) };
    if (ownRate !== undefined) {
      shared.ownRate = Math.min(ownRate, shared.ownRate ?? Infinity);
      shared.budget.requestsPerSecond = shared.ownRate;
    }
    this.limiters.set(scope, shared);
    return shared.budget;
  }

  private survey(): { names: string[]; faults: string[] } {
    const faults: ConfigError[] = [];
    const found = providers.flatMap((provider) => noting(faults, () => provider.list(this.env)) ?? []);
    return {
      names: [...new Set([...this.config.cloudNames, ...found])].sort(),
      faults: faults.map(({ message }) => scrub(message)),
    };
  }

  private describeNames(): string {
    const names = this.names();
    const shown = names.slice(0, MAX_NAMES_SHOWN).map((name) => oneLine(name, 60));
    const rest = names.length - shown.length;
    return (shown.join(', ') || 'no clouds') + (rest > 0 ? ` and ${rest} more` : '');
  }
}

/** One provider's broken file must not hide the other providers' clouds. */
function noting<Value>(faults: ConfigError[], read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    faults.push(error);
    return undefined;
  }
}
