import type { CommandSettings } from '../config/commands';
import type { Environment } from '../config/environment';
import { ConfigError } from '../config/errors';
import type { PolicyEntry } from '../config/policies';
import type { Protections } from '../config/protection';
import { loadRackhandConfig, type RackhandConfig } from '../config/rackhand-config';
import { scrub } from '../config/redaction';
import { type Secrets, secretsIn } from '../config/secrets';
import { Watched } from '../config/watched';
import { SECOND } from '../contract/duration';
import type { NotifyEvent } from '../contract/notify';
import { oneLine } from '../contract/text';
import type { WorkPlan, WorkRequest } from '../model/stored/commands';
import type { Facts } from '../model/stored/observation';
import type { Call, Cloud } from './cloud';
import { Alertmanager } from './commands/alertmanager';
import { Check } from './commands/check';
import { Command } from './commands/command';
import { type Machine, machineOf } from './commands/machine';
import { reach } from './commands/reach';
import { Ssh, Unreachable } from './commands/ssh';
import { planWork } from './commands/work';
import { Refusal } from './errors';
import type { CallRecord } from './http/client';
import { dispatchersFor } from './http/dispatcher';
import { survey } from './known-clouds';
import { OpenClouds } from './open-clouds';
import { openWebhook, type Webhook } from './webhook';

const MAX_NAMES_SHOWN = 20;
/** A survey reads every file, which is too slow for each write. */
const SURVEY_EVERY_MS = 5 * SECOND;

export interface CloudHooks {
  onCall(cloud: string, call: CallRecord): void;
  /** Settings have changed on disk: the new ones are in force, or else the message says why not. */
  onReload?(succeeded: boolean, message: string): void;
  /** Throws `ConfigError` if the settings that these clouds have must not come into force. */
  vet?(clouds: Clouds): void;
}

/**
 * The clouds, protections and webhooks that a worker knows, as its files say at each use. Making one throws
 * `ConfigError` if rackhand.yaml as a whole is unreadable.
 */
export class Clouds {
  readonly secrets: Secrets;
  private readonly file: Watched<RackhandConfig>;
  private readonly opened: OpenClouds;
  private surveyedAt = 0;
  private webhookDispatchers?: ReturnType<typeof dispatchersFor>;

  constructor(
    private readonly env: Environment,
    private readonly hooks: CloudHooks,
    /** In place of rackhand.yaml. */
    candidate?: RackhandConfig,
  ) {
    this.file = new Watched((previous) => candidate ?? this.load(previous));
    this.secrets = secretsIn(env.RACKHAND_SECRETS_DIR);
    this.opened = new OpenClouds({
      env,
      secrets: this.secrets,
      config: () => this.config,
      onCall: (name, call) => hooks.onCall(name, call),
      onReload: (name, watched) => this.report(`cloud "${name}"`, watched),
    });
  }

  /** Throws an `InvalidInput` refusal for a cloud that is unknown or broken. Makes no call. Ask again for each use. */
  get(name: string): Cloud {
    const cloud = usable('Cloud', name, () => this.opened.current(name));
    if (!cloud) throw unknown('cloud', name, this.names());
    return cloud;
  }

  has(name: string): boolean {
    return usable('Cloud', name, () => this.opened.current(name)) !== undefined;
  }

  /** Every configured name, usable or not. */
  names(): string[] {
    return survey(this.config, this.env).names;
  }

  /** Every cloud that is configured or in use, with its last good settings. */
  all(): Cloud[] {
    if (Date.now() - this.surveyedAt > SURVEY_EVERY_MS) {
      this.surveyedAt = Date.now();
      for (const name of this.names()) refusalOf(() => this.get(name));
    }
    return this.opened.all;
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

  /** These three throw an `InvalidInput` refusal for an entry that is unknown or broken, and make no call. */
  command(name: string): Command {
    return named('Command', name, this.commandSettings.commands, (entry) => new Command(entry, this.ssh));
  }

  check(name: string): Check {
    return named('Check', name, this.commandSettings.checks, (entry) => new Check(entry, this.ssh));
  }

  alertmanager(name: string): Alertmanager {
    return named(
      'Alertmanager',
      name,
      this.commandSettings.alertmanagers,
      (entry) => new Alertmanager(entry, this.env),
    );
  }

  /** What those three take, for a machine that was observed or listed. Refuses a name that could lead elsewhere. */
  async machine(cloud: string, facts: Omit<Facts, 'exists'>): Promise<Machine> {
    return (await this.get(cloud).machine?.(facts.id ?? '')) ?? machineOf(cloud, facts, this.sshHostOf(cloud));
  }

  planWork(request: WorkRequest, signal: AbortSignal): Promise<WorkPlan> {
    return planWork(this, request, { purpose: 'act', signal });
  }

  /** False for a machine that has no login. */
  async isUnreachable(machine: Machine, call: Call): Promise<boolean> {
    return !!machine.login && (await reach(this.ssh, machine, call)) instanceof Unreachable;
  }

  /** `NAME/REGION` does not take that of `NAME`, where the same name is another machine. */
  sshHostOf(cloud: string): string | undefined {
    return usable('Cloud', cloud, () => this.config.cloud(cloud)?.sshHost);
  }

  get ssh(): Ssh {
    return new Ssh(this.env, this.commandSettings.sshConfig);
  }

  get commandSettings(): CommandSettings {
    return this.config.commandSettings;
  }

  /** The webhooks to tell of this event. Whoever asks for failures also hears when a person is needed. */
  notified(event: NotifyEvent): string[] {
    const covers = (asked: NotifyEvent): boolean =>
      asked === event || (asked === 'failed' && event === 'needs-attention');
    const rules = this.config.webhooks.notify.filter(({ on }) => on.some(covers));
    return [...new Set(rules.map(({ webhook }) => webhook))];
  }

  get policies(): PolicyEntry[] {
    return this.config.policies;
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
    const clouds = this.opened.refreshAll().flatMap(([name, watched]) => unapplied(`cloud "${name}"`, watched));
    return [...unapplied('rackhand.yaml', this.file), ...clouds];
  }

  private load(previous: RackhandConfig | undefined): RackhandConfig {
    const config = loadRackhandConfig(this.env, previous);
    this.hooks.vet?.(new Clouds(this.env, { onCall: () => undefined }, config));
    return config;
  }

  private get config(): RackhandConfig {
    this.refreshFile();
    return this.file.value;
  }

  private refreshFile(): void {
    if (this.file.refresh()) this.report('rackhand.yaml', this.file);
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

function named<Entry, Value>(
  kind: string,
  name: string,
  entries: Map<string, Entry>,
  open: (entry: Entry) => Value,
): Value {
  const entry = entries.get(name);
  if (!entry) throw unknown(kind.toLowerCase(), name, [...entries.keys()]);
  return usable(kind, name, () => open(entry));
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
