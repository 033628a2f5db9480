import { resolve } from 'node:path';
import { z } from 'zod';
import { commandKeys, type CommandSettings, commandSettingsIn, sshHost } from './commands';
import type { Environment } from './environment';
import { ConfigError } from './errors';
import { type ConfigNode, readConfigFile } from './file';
import { policiesIn, policiesKey, type PolicyEntry } from './policies';
import { protectionLists, protectionMatch, Protections } from './protection';
import { pathOf, secretOf } from './secret-reference';
import { positiveNumber, text } from './values';
import { notifySchema, type Webhooks, webhookSchema, webhooksIn } from './webhooks';

const MIN_RATE = 0.1;

/** A provider's own keys of an entry under `clouds:`. `parse` and `secret` throw `ConfigError`. */
export interface CloudSettings {
  name: string;
  parse<Schema extends z.ZodType>(schema: Schema): z.output<Schema>;
  /** The variable named by `<key>Env` or the file named by `<key>File`; undefined if the entry has neither. */
  secret(key: string, env: Environment): string | undefined;
  /** A file that the entry names, which is relative to rackhand.yaml. */
  path(file: string): string;
  /** An error that points at the entry, or at one of its keys. */
  problem(message: string, key?: string): ConfigError;
}

export interface CloudEntry {
  /** Without one, the entry only tunes a cloud that exists anyway. */
  provider?: string;
  requestsPerSecond?: number;
  sshHost?: string;
  settings: CloudSettings;
}

export interface RackhandConfig {
  requestsPerSecond?: number;
  cloudNames: string[];
  /** Throws `ConfigError` for a broken entry, which leaves the other entries usable. */
  cloud(name: string): CloudEntry | undefined;
  protections: Protections;
  policies: PolicyEntry[];
  webhooks: Webhooks;
  commandSettings: CommandSettings;
  /** There is no file, or nothing in it. */
  isBlank: boolean;
}

const editorRate = z.number().min(MIN_RATE).optional();
const editorProtection = z.array(z.union([z.string().min(1), z.number(), protectionMatch])).nullish();

/** The file as an editor sees it, for `z.toJSONSchema`. The loader below reads the same keys from text. */
export const rackhandConfigSchema = z
  .strictObject({
    version: z.literal(1).optional().describe('The version of this format'),
    requestsPerSecond: editorRate.describe('The request rate of each cloud that sets none; 50 by default'),
    clouds: z
      .record(
        z.string(),
        z.looseObject({
          provider: z.string().optional().describe('Declares a new cloud. Leave it out to tune one that exists anyway'),
          requestsPerSecond: editorRate.describe("One worker's request rate to this cloud"),
          sshHost: sshHost.optional().describe('Where ssh finds a machine, such as {name}.prod.example or {address}'),
        }),
      )
      .nullish()
      .describe("Clouds by name, with their provider's own keys"),
    protected: editorProtection.describe('IDs, names, patterns and matches that are never deleted or wiped'),
    protectedUnlessApproved: editorProtection.describe('The same, except by a fleet that a second person approves'),
    policies: policiesKey(),
    webhooks: z.record(z.string(), webhookSchema).nullish().describe('Receivers that hooks and `notify` may name'),
    notify: z.array(notifySchema).nullish().describe('Which webhooks are told of which events'),
    ...commandKeys,
  })
  .meta({ title: 'rackhand.yaml' });

const rate = positiveNumber.refine((value) => value >= MIN_RATE, `must be at least ${MIN_RATE}`).optional();
const version = z.literal('1', 'must be 1; a later version needs a later Rackhand').optional();

const fileSchema = z.strictObject({
  version,
  requestsPerSecond: rate,
  clouds: z.record(z.string(), z.unknown()).optional(),
  protected: z.unknown().optional(),
  protectedUnlessApproved: z.unknown().optional(),
  policies: z.record(z.string(), z.unknown()).optional(),
  webhooks: z.record(z.string(), z.unknown()).optional(),
  notify: z.unknown().optional(),
  commands: z.record(z.string(), z.unknown()).optional(),
  checks: z.record(z.string(), z.unknown()).optional(),
  alertmanagers: z.record(z.string(), z.unknown()).optional(),
  ssh: z.record(z.string(), z.unknown()).optional(),
} satisfies Record<keyof typeof rackhandConfigSchema.shape, z.ZodType>);

const entrySchema = z.object({ provider: text.optional(), requestsPerSecond: rate, sshHost: sshHost.optional() });

/** Throws `ConfigError` for any fault outside a cloud's entry: a file that is half understood may protect too little. */
export function loadRackhandConfig(env: Environment, previous?: RackhandConfig): RackhandConfig {
  const named = env.RACKHAND_CONFIG?.trim();
  const path = resolve(named || 'rackhand.yaml');
  const root = readConfigFile(path, { uniqueKeys: true });
  if (named && !root) throw new ConfigError(`RACKHAND_CONFIG names ${named}, which does not exist.`);
  const isBlank = root?.value === undefined;
  // A file that is being replaced must not switch protection off for that moment.
  if (isBlank && previous?.isBlank === false) {
    throw new ConfigError(`${path} is missing or has no keys. To drop every setting, leave "version: 1" in it.`);
  }
  root?.at('version').parse(version);
  const file = root?.parse(fileSchema.optional());
  const clouds = root?.at('clouds');
  const cloudNames = clouds?.keys ?? [];
  for (const name of cloudNames) {
    // One indentation too many must not switch protection off.
    for (const list of protectionLists) {
      const misplaced = name === list ? clouds?.at(name) : clouds?.at(name, list);
      if (misplaced?.value !== undefined) throw misplaced.problem('belongs at the top level of the file');
    }
  }
  return {
    requestsPerSecond: file?.requestsPerSecond,
    cloudNames,
    cloud: (name) => (clouds && cloudNames.includes(name) ? entryOf(name, clouds.at(name)) : undefined),
    protections: new Protections(root),
    policies: policiesIn(root),
    webhooks: webhooksIn(root),
    commandSettings: commandSettingsIn(root),
    isBlank,
  };
}

function entryOf(name: string, node: ConfigNode): CloudEntry {
  const entry = node.parse(entrySchema.optional());
  const own = node.without(...Object.keys(entrySchema.shape));
  const [stray] = own.keys;
  if (entry?.provider === undefined && stray !== undefined) {
    throw own
      .at(stray)
      .problem('is not a known key; an entry without "provider" takes only requestsPerSecond and sshHost');
  }
  if (entry?.provider === 'ssh' && entry.sshHost)
    throw node.at('sshHost').problem("is for other providers; here ssh gets each host's name");
  const settings: CloudSettings = {
    name,
    parse: (schema) => own.parse(schema),
    secret: (key, env) => secretOf(own, key, env),
    path: (file) => pathOf(node, file),
    problem: (message, key) => (key === undefined ? node : node.at(key)).problem(message),
  };
  return { ...entry, settings };
}
