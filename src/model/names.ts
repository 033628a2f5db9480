import { bareId, isUuid } from '../contract/ids';

interface Named {
  id: string;
  name?: string;
  aliases?: string[];
}

/** All that a person may call it, in the form that `bareId` gives. */
export function spellingsOf({ id, name, aliases = [] }: Named): string[] {
  return [id, ...(name ? [name] : []), ...aliases].map(bareId);
}

/**
 * Those with this ID, or else with this name in any letter case.
 * Tenants choose names, so an ID comes first, and a UUID is never a name.
 */
export function calledBy<T extends Named>(given: string, candidates: T[]): T[] {
  const wanted = bareId(given);
  const byId = candidates.filter(({ id }) => bareId(id) === wanted);
  return byId.length > 0 || isUuid(wanted) ? byId : candidates.filter((each) => spellingsOf(each).includes(wanted));
}
