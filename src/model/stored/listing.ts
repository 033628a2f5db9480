import type { ResourceKind } from '../../contract/effects';
import type { Resource } from '../../contract/listing';
import type { Match } from '../../contract/match';
import type { Packed } from './packed';

// Everything here is in histories: only add to it.

export const LIST_WORKFLOW = 'listResources';

export interface ListRequest {
  cloud: string;
  /** Of several, those that the cloud or its account cannot list are passed over. */
  kinds: ResourceKind[];
  match?: Match;
  allProjects?: boolean;
  /** Only those that have one of these as their ID or name, and without their tags. */
  names?: string[];
}

export interface ListResult {
  scope: string;
  /** Those that were listed. */
  kinds: ResourceKind[];
  resources: Resource[];
}

export interface ListActivities {
  listResources(request: ListRequest): Promise<Packed<ListResult>>;
}
