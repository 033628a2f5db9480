import { z } from 'zod';
import { cloud } from '../contract/fields';
import { groupBy } from '../contract/group-by';
import { filters, type Match } from '../contract/match';
import { entriesIn, type Entry, ENTRY_NAME } from './entries';
import type { ConfigNode } from './file';
import { bool, flag } from './values';

const MAX_POLICIES = 100;
const MAX_COUNT = 100_000;
const COUNT = /^[1-9]\d{0,4}$/;
const COUNT_OR_PERCENTAGE = /^([1-9]\d{0,4}|([1-9]\d?|100)%)$/;

/** A limit on how many of some machines may be unavailable, and the hooks that go around any work on them. */
export interface PolicyEntry {
  name: string;
  select: { cloud: string; kind: 'server' | 'host' } & Pick<Match, 'name' | 'tags' | 'zone' | 'ids'>;
  groupBy?: string;
  /** For each group: a count such as `2`, or a percentage such as `10%`. */
  maxUnavailable: string;
  maxUnavailableGroups?: number;
  /** Its `select`, or some of its `ids`, may rightly match no machine. */
  allowUnmatched: boolean;
  /** For its hooks, and for errors. */
  node: ConfigNode;
}

/** The loader sees only text, and an editor also numbers and booleans. */
function count(pattern: RegExp, message: string): z.ZodType<string | number> {
  return z.union([z.string().regex(pattern, message), z.int().min(1).lt(MAX_COUNT)], message);
}

const { name, tags, zone, ids } = filters;

/** The worker's activities know the types of hook, and read `hooks`. */
export const policySchema = z.strictObject({
  select: z
    .strictObject({ cloud, kind: z.enum(['server', 'host']), name, tags, zone, ids })
    .describe('The machines that it covers'),
  hooks: z.array(z.unknown()).optional(),
  groupBy: groupBy.optional(),
  maxUnavailable: count(COUNT_OR_PERCENTAGE, 'must be a count from 1, or a percentage from 1% to 100%')
    .optional()
    .describe('In each group: a count, or a percentage that rounds up; 1 by default'),
  maxUnavailableGroups: count(COUNT, 'must be a count from 1')
    .optional()
    .describe('How many groups may have an unavailable machine'),
  allowUnmatched: flag.optional().describe('Its select, or some of its ids, may match no machine'),
});

export function policiesKey(policy: z.ZodType = policySchema): z.ZodType {
  return z
    .record(z.string().regex(ENTRY_NAME), policy)
    .nullish()
    .describe('How many machines may be unavailable, whoever takes them down');
}

/** Throws `ConfigError` for any fault, since a policy that is half understood may limit too little. */
export function policiesIn(root: ConfigNode | undefined): PolicyEntry[] {
  if (!root) return [];
  for (const key of root.keys) if (key !== 'policies') refuseMisplaced(root.at(key));
  return entriesIn(root.at('policies'), MAX_POLICIES).map(policyOf);
}

function policyOf({ name, node }: Entry): PolicyEntry {
  refuseEmpty(node);
  const { select, groupBy, maxUnavailable = 1, maxUnavailableGroups: groups } = node.parse(policySchema);
  if (groups && !groupBy) throw node.at('maxUnavailableGroups').problem('needs groupBy');
  const maxUnavailableGroups = groups === undefined ? undefined : Number(groups);
  const allowUnmatched = node.at('allowUnmatched').parse(bool.default(false));
  return { name, select, groupBy, maxUnavailable: String(maxUnavailable), maxUnavailableGroups, allowUnmatched, node };
}

function refuseEmpty(node: ConfigNode): void {
  if (node.value === undefined) throw node.problem('has no value');
  if (node.hasEmptyItem) throw node.problem('has an item with no value');
  for (const key of node.keys) refuseEmpty(node.at(key));
}

/** One indentation too many must not switch a limit off. */
function refuseMisplaced(node: ConfigNode): void {
  if (node.at('select').keys.length > 0)
    throw node.problem('looks like a policy, and belongs under a top-level "policies"');
  for (const key of node.keys) refuseMisplaced(node.at(key));
}
