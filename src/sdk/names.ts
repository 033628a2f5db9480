// A name is turned into its ID before a job starts. So the plan, the approval and the run all have the ID.
import type { ResourceKind } from '../contract/effects';
import { bareId, isUuid } from '../contract/ids';
import type { Resource } from '../contract/listing';
import { firstOf } from '../contract/text';
import { addTo } from '../model/lists';
import { calledBy } from '../model/names';
import type { ListRequest, ListResult } from '../model/stored/listing';
import { operationNamed } from '../operations';
import type { Input } from '../operations/schemas';
import { RackhandError, refusal } from './error';
import type { Job } from './job';

const MAX_IDS_NAMED = 10;
const ID_FIELD = /(server|host|volume)(?:Id|s)$/i;

/** Lists on the job's own task queue, unless another is given. */
export type LookUp = (request: ListRequest, taskQueue?: string) => Promise<ListResult>;

export type PowerInput = Omit<Input<'setPower'>, 'serverId' | 'hostId'> & {
  /** The name or ID of a server or host. */
  name: string;
};

interface Place {
  cloud: string;
  kind: ResourceKind;
  allProjects?: boolean;
  taskQueue?: string;
}

interface Mention extends Place {
  given: string;
  replace(id: string): void;
}

/** The job with IDs in place of names, and the resources that it named. */
export async function withIds(given: Job, lookUp: LookUp): Promise<{ job: Job; named: Resource[] }> {
  const job = structuredClone(given);
  const byPlace = new Map<string, Mention[]>();
  for (const mention of mentionsIn(job)) {
    const { cloud, kind, allProjects, taskQueue } = mention;
    if (!isUuid(bareId(mention.given))) addTo(byPlace, JSON.stringify([cloud, kind, allProjects, taskQueue]), mention);
  }
  const named = new Set<Resource>();
  for (const mentions of byPlace.values()) {
    const [{ cloud, kind, allProjects, taskQueue }] = mentions as [Mention];
    const names = [...new Set(mentions.map((mention) => mention.given))];
    const listing = await lookUp({ cloud, kinds: [kind], names, allProjects }, taskQueue).catch(unlessUnlistable);
    for (const mention of listing ? mentions : []) {
      const found = theOne(mention.given, listing?.resources ?? []);
      // A host's ID can look like a name, and one that is gone or hidden is for its operation to explain.
      if (!found && kind !== 'host') throw unknown(mention.given, cloud, [kind]);
      if (!found || found.id === mention.given) continue;
      mention.replace(found.id);
      named.add(found);
    }
  }
  return { job, named: [...named] };
}

export async function powerInput({ name, ...input }: PowerInput, lookUp: LookUp): Promise<Input<'setPower'>> {
  const { cloud } = input;
  const listing = await lookUp({ cloud, kinds: ['server', 'host'], names: [name] }).catch(unlessUnlistable);
  const found = theOne(name, listing?.resources ?? []);
  if (found) return { ...input, [`${found.kind}Id`]: found.id };
  // An ID also reaches what no listing has, such as another project's server.
  if (listing && !isUuid(bareId(name))) throw unknown(name, cloud, listing.kinds);
  return listing?.kinds.includes('server') ? { ...input, serverId: name } : { ...input, hostId: name };
}

function unlessUnlistable(error: unknown): undefined {
  if (error instanceof RackhandError && error.type === 'Unsupported') return undefined;
  throw error;
}

function theOne(given: string, resources: Resource[]): Resource | undefined {
  const found = calledBy(given, resources);
  if (!found[1]) return found[0];
  const choices = firstOf(
    found.map(({ kind, id, zone }) => `${kind} ${id}${zone ? ` in ${zone}` : ''}`),
    MAX_IDS_NAMED,
  );
  throw refusal(
    'Conflict',
    `The name "${given}" is not unique on ${found[1].cloud}. Give an ID: ${choices.join(', ')}.`,
  );
}

function unknown(given: string, cloud: string, kinds: ResourceKind[]): RackhandError {
  return refusal(
    'NotFound',
    `Cloud ${cloud} has no ${kinds.join(' or ')} named "${given}"; "rackhand get" lists them.`,
  );
}

function mentionsIn(job: Job): Mention[] {
  const { select, each, operations = [] } = job.workflow === 'runFleet' ? job.input : { ...noFleet, operations: [job] };
  const mentions: Mention[] = [];
  const newHosts = new Set<string | undefined>();
  for (const { workflow, input, taskQueue } of operations as NonNullable<Input<'runFleet'>['operations']>) {
    const { isNew, id } = operationNamed(workflow).target(input);
    if (isNew) newHosts.add(id);
    // The job itself gives a host that it registers its ID.
    mentions.push(
      ...inInput(input, input.cloud, taskQueue).filter(({ kind, given }) => kind !== 'host' || !newHosts.has(given)),
    );
  }
  if (!select || !each) return mentions;
  const { kind, allProjects } = select;
  const place = { cloud: select.cloud.trim(), kind, allProjects, taskQueue: each.taskQueue };
  const listed = [select.ids, select.except?.ids].flatMap((ids) => inList(ids ?? [], place));
  return [...listed, ...inInput(each.input ?? {}, select.cloud, each.taskQueue)];
}

const noFleet = { select: undefined, each: undefined };

/** A field's name tells its kind, as with `toServerId` and `deleteVolumes`. */
function inInput(input: Record<string, unknown>, cloud: string, taskQueue: string | undefined): Mention[] {
  return Object.entries(input).flatMap(([field, value]) => {
    const kind = ID_FIELD.exec(field)?.[1]?.toLowerCase() as ResourceKind | undefined;
    if (!kind) return [];
    const place = { cloud: cloud.trim(), kind, taskQueue };
    if (typeof value === 'string')
      return { ...place, given: value.trim(), replace: (id: string) => (input[field] = id) };
    return Array.isArray(value) ? inList(value as string[], place) : [];
  });
}

function inList(ids: string[], place: Place): Mention[] {
  return ids.map((given, index) => ({ ...place, given: given.trim(), replace: (id) => (ids[index] = id) }));
}
