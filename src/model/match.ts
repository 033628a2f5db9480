import { formatDuration } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { bareId } from '../contract/ids';
import type { Match } from '../contract/match';
import { oneLine } from '../contract/text';
import type { Identity } from './stored/observation';

type Filter = keyof Match;

/** Each list has one entry for each filter that does not hold. */
export interface Comparison {
  /** What the resource is instead, such as `its zone is "b"`. */
  differences: string[];
  /** Filters whose value the provider withholds or does not keep. */
  unknown: Filter[];
}

const UNKNOWN = Symbol('unknown');
type Test = (resource: Identity, now: number) => string | false | typeof UNKNOWN;

const tests: { [F in Filter]-?: (wanted: NonNullable<Match[F]>, match: Match) => Test } = {
  name:
    (pattern) =>
    ({ name, aliases = [] }) =>
      name === undefined
        ? UNKNOWN
        : ![name, ...aliases].some((text) => text !== '' && fits(pattern, text)) && `its name is ${quoted(name)}`,
  tags:
    (wanted) =>
    ({ tags, tagsIncomplete }) => {
      const missing = wanted.filter((tag) => !tags?.includes(tag));
      if (missing.length === 0) return false;
      return !tags || tagsIncomplete ? UNKNOWN : `it has no tag ${missing.map(quoted).join(', ')}`;
    },
  zone:
    (wanted) =>
    ({ zone }) =>
      zone === undefined ? UNKNOWN : zone.toLowerCase() !== wanted.toLowerCase() && `its zone is ${quoted(zone)}`,
  ids: (wanted) => {
    const ids = new Set(wanted.map(bareId));
    return ({ id }) => (id === undefined ? UNKNOWN : !ids.has(bareId(id)) && `its ID is ${id}`);
  },
  power:
    (wanted) =>
    ({ power }) =>
      power === undefined ? UNKNOWN : power !== wanted && `its power is ${power}`,
  unattached:
    () =>
    ({ holders }) =>
      holders === undefined ? UNKNOWN : holders.length > 0 && `it is attached to ${holders.join(', ')}`,
  olderThan:
    (ms, { unattached }) =>
    ({ createdAt, changedAt }, now) => {
      const age = now - Date.parse(createdAt ?? '');
      if (age < ms) return `it is only ${formatDuration(Math.max(age, 0))} old`;
      // An old volume that has only just been detached is not an abandoned one.
      const idle = unattached ? now - Date.parse(changedAt ?? '') : age;
      if (idle < ms) return `it was detached or changed only ${formatDuration(Math.max(idle, 0))} ago`;
      return Number.isNaN(age + idle) && UNKNOWN;
    },
};

/** The one matcher, for `select`, `expect` and protection. They differ only in what they make of `unknown`. */
export function comparing(match: Match): (resource: Identity, now?: number) => Comparison {
  const given = (Object.keys(tests) as Filter[]).filter((filter) => match[filter] !== undefined);
  const prepared = given.map((filter) => [filter, tests[filter](match[filter] as never, match)] as const);
  // eslint-disable-next-line no-restricted-syntax -- Only activities compare resources.
  return (resource, now = Date.now()) => {
    const comparison: Comparison = { differences: [], unknown: [] };
    for (const [filter, test] of prepared) {
      const difference = test(resource, now);
      if (difference === UNKNOWN) comparison.unknown.push(filter);
      else if (difference) comparison.differences.push(difference);
    }
    return comparison;
  };
}

/** For `select` and `expect`, where a filter that cannot be answered is never a match. */
export function differencesIn({ differences, unknown }: Comparison, noun: string): string[] {
  if (differences.length > 0 || unknown.length === 0) return differences;
  throw new Refusal('Unsupported', `The provider does not answer the filter ${unknown.join(' or ')} for ${noun}.`);
}

/** No regular expression, so that no pattern can take more than its length times the name's. */
function fits(pattern: string, name: string): boolean {
  const [wanted, text] = [folded(pattern), folded(name)];
  let [p, t, star, resumeAt] = [0, 0, -1, 0];
  while (t < text.length) {
    if (wanted[p] === '*') [star, resumeAt] = [p++, t];
    else if (wanted[p] === '?' || wanted[p] === text[t]) [p, t] = [p + 1, t + 1];
    else if (star >= 0) [p, t] = [star + 1, ++resumeAt];
    else return false;
  }
  return wanted.slice(p).every((character) => character === '*');
}

function folded(text: string): string[] {
  return [...text.normalize('NFC').toLowerCase()];
}

function quoted(text: string): string {
  return `"${oneLine(text, 100)}"`;
}
