import { z } from 'zod';
import { isUuid } from '../contract/ids';
import { filters, hasFilter, type Match } from '../contract/match';
import { oneLine } from '../contract/text';
import { comparing } from '../model/match';
import type { Identity } from '../model/stored/observation';
import type { ConfigNode } from './file';
import { text } from './values';

/** The stricter list comes first. */
export const protectionLists = ['protected', 'protectedUnlessApproved'] as const;

export type ProtectionList = (typeof protectionLists)[number];

export interface Protection {
  list: ProtectionList;
  /** One sentence, which names the resource and the entry. */
  reason: string;
}

const UUIDS = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/gi;
const REMARK = /\s+\(.*\)$/;
const ZONE_PREFIX = /^([a-z]{2}-[a-z]{3}-\d+)\/(.+)$/i;

export const protectionMatch = z
  .strictObject({ name: filters.name, tags: filters.tags, zone: filters.zone, ids: filters.ids })
  .refine(hasFilter, 'must give at least one of name, tags, zone, ids');

// An entry that can match nothing would silently protect nothing.
const plainEntry = text.refine(
  (entry) => !/[,\n]|\s-\s|^-\s/.test(entry) && keyOf(entry) !== '',
  'must be one ID or host name; give each its own list item',
);

/** True if it matches, or else the filters that cannot be tested, as the provider withholds their values. */
type Verdict = boolean | (keyof Match)[];

interface Entry {
  list: ProtectionList;
  /** As a message shows it. */
  shown: string;
  line: number;
  /** Of the IDs and names that it spells out. */
  keys: string[];
  matches: ReturnType<typeof comparing>[];
  /** It may be the name of a resource whose name is withheld. */
  mayBeName: boolean;
}

/** The two lists of protection in rackhand.yaml. */
export class Protections {
  private readonly entries: Entry[];

  /** Throws `ConfigError`. */
  constructor(root: ConfigNode | undefined) {
    this.entries = protectionLists.flatMap((list) => root?.at(list).items.map((node) => entryOf(list, node)) ?? []);
  }

  count(list: ProtectionList): number {
    return this.entries.filter((entry) => entry.list === list).length;
  }

  /** `protected` wins over `protectedUnlessApproved`. A value that the provider withholds counts as a match. */
  of(resource: Identity): Protection | undefined {
    const judge = judging(resource);
    for (const list of protectionLists) {
      let doubt: Protection | undefined;
      for (const entry of this.entries) {
        const verdict = entry.list === list && judge(entry);
        if (verdict === true) return { list, reason: reasonFor(resource, entry) };
        if (verdict) doubt ??= { list, reason: reasonFor(resource, entry, verdict) };
      }
      if (doubt) return doubt;
    }
    return undefined;
  }

  /** Whether `protected` spells this out. A pattern is not tried, since the text may be an ID that fits by chance. */
  hasId(idOrName: string): boolean {
    const key = keyOf(idOrName);
    return this.entries.some(({ list, keys }) => list === 'protected' && keys.includes(key));
  }

  /** The entries that none of these resources is known to match. */
  unmatched(resources: Identity[]): Pick<Entry, 'list' | 'shown' | 'line'>[] {
    const judges = resources.map(judging);
    return this.entries.filter((entry) => !judges.some((judge) => judge(entry) === true));
  }
}

function entryOf(list: ProtectionList, node: ConfigNode): Entry {
  const { line } = node;
  if (typeof node.value !== 'string') {
    const match = node.parse(protectionMatch);
    const keys = Object.keys(match).length === 1 ? (match.ids?.map(keyOf) ?? []) : [];
    const shown = oneLine(JSON.stringify(match), 200);
    return { list, line, shown, keys, matches: [comparing(match)], mayBeName: false };
  }
  const whole = node.parse(plainEntry);
  // A forgotten dash folds two lines into one string.
  const parts = [...new Set([whole, ...node.lines].flatMap((part) => [part, part.replace(REMARK, '')]))];
  const uuids = whole.match(UUIDS) ?? [];
  const words = whole.split(/\s+/);
  // The IDs of MAAS look like any other word.
  const byId: Match[] = words.length > 1 ? [{ ids: words }] : [];
  return {
    list,
    line,
    shown: `"${oneLine(whole, 200)}"`,
    keys: [...parts, ...uuids].map(keyOf).filter(Boolean),
    matches: [...parts.flatMap(patternsIn), ...byId].map(comparing),
    mayBeName: parts.some((part) => !part.match(UUIDS) && !isUuid(keyOf(part))),
  };
}

function patternsIn(part: string): Match[] {
  if (!/[*?]/.test(part)) return [];
  const pattern = part.replace(/\p{Cf}/gu, '');
  const [, zone, name] = ZONE_PREFIX.exec(pattern) ?? [];
  return [zone ? { zone, name } : { name: pattern }];
}

function judging(resource: Identity): (entry: Entry) => Verdict {
  const { id, name, aliases = [] } = resource;
  const spellings = new Set([id ?? '', name ?? '', ...aliases].map(keyOf));
  return ({ keys, matches, mayBeName }) => {
    if (keys.some((key) => spellings.has(key))) return true;
    const possible = matches.map((compare) => compare(resource)).filter(({ differences }) => differences.length === 0);
    if (possible.some(({ unknown }) => unknown.length === 0)) return true;
    return possible[0]?.unknown ?? (mayBeName && name === undefined && ['name']);
  };
}

function reasonFor({ id, name }: Identity, { list, shown }: Entry, withheld?: (keyof Match)[]): string {
  const resource = oneLine(name && id && name !== id ? `${name} (${id})` : name || id || 'The resource', 300);
  if (!withheld) return `${resource} is listed as ${list} in rackhand.yaml, by the entry ${shown}.`;
  const values = withheld.map((filter) => (filter === 'ids' ? 'ID' : filter)).join(' and ');
  return `${resource} counts as ${list} in rackhand.yaml, by the entry ${shown}, since the provider withholds its ${values}.`;
}

/** Equal for an ID or name however it was pasted: in any case, with spaces, or after a zone. */
function keyOf(idOrName: string): string {
  const bare = idOrName.normalize('NFKC').replace(/[\s\p{Cf}]/gu, '');
  return bare.slice(bare.lastIndexOf('/') + 1).toLowerCase();
}
