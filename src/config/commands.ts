import { z } from 'zod';
import { DAY, MINUTE, parseDuration, SECOND } from '../contract/duration';
import { entriesIn, type Entry } from './entries';
import type { ConfigNode } from './file';
import { fill, fillQuery, hasPlaceholder } from './placeholders';
import { pathOf } from './secret-reference';
import { bool, flag, httpUrl, text } from './values';

const MAX_ENTRIES = 200;
const MAX_SCRIPT_LENGTH = 16_384;
const MAX_VALUE_LENGTH = 4096;
const MAX_ITEMS = 64;
const tooMany = `must have at most ${MAX_ITEMS} items`;

const upTo = (length: number): z.ZodString =>
  z
    .string()
    .max(length, `must be at most ${length} characters`)
    .refine((value) => !value.includes('\0'), 'must not hold a NUL');
export const script = upTo(MAX_SCRIPT_LENGTH).regex(/\S/, 'must not be empty');
/** The loader sees only text, and an editor also numbers and booleans. */
const scalar = z.union([upTo(MAX_VALUE_LENGTH), z.number(), z.boolean()], 'must be text');
const variable = z
  .string()
  .regex(/^(?!RACKHAND_)[A-Za-z_]\w*$/, 'must name a variable that does not start with RACKHAND_');

const program = {
  ssh: script.optional().describe('A script for `sh` on the machine'),
  exec: z
    .array(scalar)
    .min(1, 'must name a program')
    .max(MAX_ITEMS, tooMany)
    .optional()
    .describe('A program on the worker, and its arguments'),
  env: z
    .record(variable, scalar, {
      error: (issue) => (issue.code === 'invalid_key' ? issue.issues[0]?.message : undefined),
    })
    .refine((env) => Object.keys(env).length <= MAX_ITEMS, tooMany)
    .optional()
    .describe('Variables for the script or program'),
  passEnv: z.array(variable).max(MAX_ITEMS, tooMany).optional().describe("Which of the worker's variables it gets too"),
};
const bearerToken = {
  tokenEnv: text.optional().describe('The variable that holds a bearer token'),
  tokenFile: text.optional().describe('The file that holds a bearer token'),
};

const commandSchema = z.strictObject({
  ...program,
  ansible: text.optional().describe('A playbook, which is run for the one machine'),
  inventory: text.optional().describe("The playbook's inventory"),
  timeout: text.optional().describe('30 minutes by default'),
  repeatable: flag.optional().describe('Run it again if its outcome cannot be known'),
});

const checkSchema = z.strictObject({
  ...program,
  prometheus: text.optional().describe('The URL of a Prometheus'),
  query: script.optional().describe('Yes if it has samples, and none is 0 or NaN'),
  ...bearerToken,
  timeout: text.optional().describe('1 minute by default'),
});

const matcherSchema = z.strictObject({ name: text, value: upTo(MAX_VALUE_LENGTH), isRegex: flag.optional() });

const alertmanagerSchema = z.strictObject({
  url: text,
  matchers: z.array(matcherSchema).max(MAX_ITEMS, tooMany).optional().describe('If the label `instance` will not do'),
  ...bearerToken,
});

/** The top-level keys of rackhand.yaml that this file reads. */
export const commandKeys = {
  commands: z.record(z.string(), commandSchema).nullish().describe('What operations and hooks may run, by name'),
  checks: z.record(z.string(), checkSchema).nullish().describe('Questions about a machine, which only read'),
  alertmanagers: z.record(z.string(), alertmanagerSchema).nullish().describe('Where hooks may silence alerts'),
  ssh: z.strictObject({ config: text.optional().describe("A config file for the worker's ssh") }).nullish(),
};

export const sshHost = text
  .refine(hasPlaceholder, 'must hold {name}, {id} or {address}')
  .refine(
    (host) => /^\w[\w.-]*$/.test(fill(host, () => 'x')),
    'must be a host name; a user or port goes in the ssh config',
  );

export interface ProgramEntry extends Entry {
  env: Record<string, string>;
  passEnv: string[];
  timeoutMs: number;
}

type Ssh = { kind: 'ssh'; script: string };
type Exec = { kind: 'exec'; argv: string[] };
export type Playbook = { kind: 'ansible'; playbook: string; inventory?: string };
export type Query = { kind: 'prometheus'; url: URL; query: string };

export type CommandEntry = ProgramEntry & { how: Ssh | Exec | Playbook; repeatable: boolean };
export type CheckEntry = ProgramEntry & { how: Ssh | Exec | Query };

export interface AlertmanagerEntry extends Entry {
  url: URL;
  matchers: { name: string; value: string; isRegex: boolean }[];
}

export interface CommandSettings {
  commands: Map<string, CommandEntry>;
  checks: Map<string, CheckEntry>;
  alertmanagers: Map<string, AlertmanagerEntry>;
  sshConfig?: string;
}

/** Throws `ConfigError`. */
export function commandSettingsIn(root: ConfigNode | undefined): CommandSettings {
  const sshConfig = root?.at('ssh').parse(commandKeys.ssh)?.config;
  return {
    commands: entriesOf(root?.at('commands'), commandOf),
    checks: entriesOf(root?.at('checks'), checkOf),
    alertmanagers: entriesOf(root?.at('alertmanagers'), alertmanagerOf),
    sshConfig: root && sshConfig && pathOf(root, sshConfig),
  };
}

function entriesOf<Value>(section: ConfigNode | undefined, read: (entry: Entry) => Value): Map<string, Value> {
  return new Map(section && entriesIn(section, MAX_ENTRIES).map((entry) => [entry.name, read(entry)]));
}

function commandOf({ name, node }: Entry): CommandEntry {
  const { ansible, inventory, ...keys } = node.parse(commandSchema);
  requireOneOf(node, { ssh: [], exec: [], ansible: ['inventory'] });
  return {
    ...programOf({ name, node }, keys, 30 * MINUTE),
    how: ansible === undefined ? sshOrExec(node, keys) : { kind: 'ansible', playbook: ansible, inventory },
    repeatable: node.at('repeatable').parse(bool.default(false)),
  };
}

function checkOf({ name, node }: Entry): CheckEntry {
  const keys = node.parse(checkSchema);
  const variables = ['env', 'passEnv'];
  requireOneOf(node, { ssh: variables, exec: variables, prometheus: ['query', 'tokenEnv', 'tokenFile'] });
  const how = keys.prometheus === undefined ? sshOrExec(node, keys) : queryOf(node);
  return { ...programOf({ name, node }, keys, MINUTE), how };
}

/** Each kind lists the keys that the other kinds do not all take. */
function requireOneOf(node: ConfigNode, kinds: Record<string, string[]>): void {
  const has = (key: string): boolean => node.at(key).value !== undefined;
  const [kind, ...others] = Object.keys(kinds).filter(has);
  if (!kind || others.length > 0) throw node.problem(`must have exactly one of ${Object.keys(kinds).join(', ')}`);
  const stray = Object.values(kinds)
    .flat()
    .find((key) => has(key) && !kinds[kind]?.includes(key));
  if (stray) throw node.at(stray).problem(`cannot be used with "${kind}"`);
}

type ProgramKeys = z.output<z.ZodObject<typeof program>> & { timeout?: string };

function programOf(entry: Entry, { env = {}, passEnv = [], timeout }: ProgramKeys, defaultMs: number): ProgramEntry {
  const timeoutMs = timeout === undefined ? defaultMs : (parseDuration(timeout) ?? 0);
  if (timeoutMs < SECOND || timeoutMs > DAY) {
    throw entry.node.at('timeout').problem('must be a duration with its unit, from 1s to 24h');
  }
  const texts = Object.entries(env).map(([key, value]) => [key, String(value)] as const);
  return { ...entry, env: Object.fromEntries(texts), passEnv, timeoutMs };
}

function sshOrExec(node: ConfigNode, { ssh, exec = [] }: ProgramKeys): Ssh | Exec {
  if (ssh !== undefined) {
    if (!hasPlaceholder(ssh)) return { kind: 'ssh', script: ssh };
    throw node
      .at('ssh')
      .problem(
        'is a script, where {name}, {id} and {address} are not filled in; use "$RACKHAND_NAME" or "$RACKHAND_ID"',
      );
  }
  if (node.at('exec').hasEmptyItem)
    throw node.at('exec').problem('has an item with no value; "~" and "null" need quotes');
  const argv = exec.map(String);
  if (!argv[0] || hasPlaceholder(argv[0])) throw node.at('exec').problem("must start with a program's fixed name");
  return { kind: 'exec', argv };
}

function queryOf(node: ConfigNode): Query {
  const query = node.at('query').parse(script);
  if (hasPlaceholder(fillQuery(query, () => 'x'))) {
    throw node.at('query').problem('may hold {name}, {id} and {address} only in the quoted value of a label');
  }
  return { kind: 'prometheus', url: node.at('prometheus').parse(httpUrl), query };
}

function alertmanagerOf({ name, node }: Entry): AlertmanagerEntry {
  const matchers = node.parse(alertmanagerSchema).matchers?.map((matcher, index) => ({
    ...matcher,
    isRegex: node.at('matchers', index, 'isRegex').parse(bool.default(false)),
  })) ?? [{ name: 'instance', value: '{name}([.][^:]+)?(:[0-9]+)?', isRegex: true }];
  if (!matchers.some(({ value }) => hasPlaceholder(value))) {
    throw node.at('matchers').problem('must hold {name}, {id} or {address}, so that a silence covers one machine');
  }
  return { name, node, url: node.at('url').parse(httpUrl), matchers };
}
