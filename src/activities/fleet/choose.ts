import { Refusal } from '../../contract/failures';
import type { Selection } from '../../contract/fleet-input';
import { bareId, isUuid } from '../../contract/ids';
import type { Match } from '../../contract/match';
import { oneLine } from '../../contract/text';
import { comparing, differencesIn } from '../../model/match';
import { calledBy } from '../../model/names';
import type { Listed } from '../../providers/cloud';

export function matching({ kind, ...match }: Match & Pick<Selection, 'kind'>): (listed: Listed) => boolean {
  const compare = comparing(match);
  return (listed) => differencesIn(compare(listed), `${kind} ${listed.id}`).length === 0;
}

/** What a selection takes from a listing, in the order in which it runs. */
export function chosen(listed: Listed[], select: Selection): Listed[] {
  const { kind, max, except, oldest } = select;
  refuseStrangers(select, listed);
  const isExcepted = except ? matching({ ...except, kind }) : (): boolean => false;
  const matches = listed
    .filter(matching(select))
    .filter((each) => !isExcepted(each))
    .sort((a, b) => order(a.name ?? '', b.name ?? '') || order(a.id, b.id));
  const taken = oldest ? byAge(matches, kind).slice(0, oldest) : matches;
  if (taken.length <= max) return taken;
  throw new Refusal('Conflict', `Nothing was started, as ${taken.length} ${kind}s match, and select.max is ${max}.`);
}

/** A name or a mistyped ID would leave out nothing. A listing of one zone may lack the UUIDs of another. */
function refuseStrangers({ except, kind, zone }: Selection, listed: Listed[]): void {
  const ids = new Set(listed.map(({ id }) => bareId(id)));
  const stranger = except?.ids?.find((id) => !ids.has(bareId(id)) && !(zone && isUuid(bareId(id))));
  if (stranger === undefined) return;
  const [named] = calledBy(stranger, listed);
  const hint = named ? ` The ${kind} of that name is ${named.id}.` : '';
  throw new Refusal(
    'InvalidInput',
    `select.except.ids has "${oneLine(stranger, 100)}", which is no ${kind}'s ID.${hint}`,
  );
}

function byAge(matches: Listed[], kind: string): Listed[] {
  const created = ({ createdAt = '' }: Listed): number => Date.parse(createdAt);
  const ageless = matches.find((each) => Number.isNaN(created(each)));
  if (!ageless) return matches.toSorted((a, b) => created(a) - created(b));
  throw new Refusal('Unsupported', `select.oldest needs ages, and the provider tells none for ${kind} ${ageless.id}.`);
}

function order(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
