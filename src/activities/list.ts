import type { ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { bareId } from '../contract/ids';
import type { Resource } from '../contract/listing';
import { comparing, differencesIn } from '../model/match';
import { spellingsOf } from '../model/names';
import type { ListActivities, ListResult } from '../model/stored/listing';
import { pack } from '../model/stored/packed';
import type { Listed, Listing } from '../providers/cloud';
import type { Clouds } from '../providers/registry';
import { callingProvider, refusing } from './failed-calls';
import type { Heartbeat } from './heartbeat';
import { safe } from './safe-text';

/** Temporal refuses a payload of 2 MB. */
const MAX_RESULT_BYTES = 1_900_000;
const SECRET_ENTRY = /^([^=]*(pass|pwd|secret|token|key|credential|auth|user.?data)[^=]*)=.*/is;

export function list(
  clouds: Clouds,
  { context }: Heartbeat,
  name: string,
  kind: ResourceKind,
  { zone, allProjects }: Parameters<Listing>[1] = {},
): Promise<Listed[]> {
  const { listings, provider, listsAllProjects = [] } = clouds.get(name);
  const listing = listings?.[kind];
  if (!listing) throw new Refusal('Unsupported', `Cloud "${name}" (${provider}) cannot list ${kind}s.`);
  if (allProjects && !listsAllProjects.includes(kind))
    throw new Refusal('Unsupported', `allProjects is for OpenStack's servers and volumes, not ${provider}'s ${kind}s.`);
  return listing({ purpose: 'act', signal: context.cancellationSignal }, { zone, allProjects });
}

export function listActivities(clouds: Clouds): ListActivities {
  return {
    listResources: async ({ cloud, kinds, match = {}, allProjects, names }) => {
      const { scope } = await refusing(() => clouds.get(cloud));
      return callingProvider(cloud, async (heartbeat) => {
        const result: ListResult = { scope, kinds: [], resources: [] };
        const compare = comparing(match);
        const wanted = names && new Set(names.map(bareId));
        const isWanted = (each: Listed, kind: ResourceKind): boolean =>
          wanted
            ? spellingsOf(each).some((spelling) => wanted.has(spelling))
            : differencesIn(compare(each), `${kind} ${each.id}`).length === 0;
        const refusals: Refusal[] = [];
        for (const kind of kinds) {
          try {
            const listed = await list(clouds, heartbeat, cloud, kind, { zone: match.zone, allProjects });
            for (const each of listed.filter((one) => isWanted(one, kind)).sort(byName))
              result.resources.push(resourceOf(cloud, kind, wanted ? { ...each, tags: undefined } : each));
            result.kinds.push(kind);
          } catch (error) {
            if (!(error instanceof Refusal && ['Unsupported', 'Unauthorized'].includes(error.type))) throw error;
            refusals.push(error);
          }
        }
        const refusal = refusals.find(({ type }) => type === 'Unauthorized') ?? refusals[0];
        if (refusal && result.kinds.length === 0) throw refusal;
        const packed = pack(result);
        if (packed.length <= MAX_RESULT_BYTES) return packed;
        throw new Refusal('InvalidInput', `${result.resources.length} are more than Temporal can carry; add a filter.`);
      });
    },
  };
}

function resourceOf(cloud: string, kind: ResourceKind, listed: Listed): Resource {
  const { id, address = id, name, aliases, zone, power, tags, createdAt, holders } = listed;
  return {
    ...{ cloud, kind, id: address, name: name && safe(name), aliases: aliases?.map(safe) },
    ...{ zone: zone && safe(zone), power, createdAt, attachedTo: holders },
    // Metadata may hold a password, and this enters a history.
    tags: tags?.map((tag) => safe(tag.replace(SECRET_ENTRY, '$1=***'))),
  };
}

const collator = new Intl.Collator('en', { numeric: true });

function byName(a: Listed, b: Listed): number {
  return collator.compare(a.name ?? '', b.name ?? '') || collator.compare(a.id, b.id);
}
