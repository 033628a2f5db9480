import type { Cloud } from './cloud';

// A scope is an endpoint and then, after a space, the region that the settings name. Where they name none, or give
// an API a region of its own, the same machines have two scopes.

/** For a freeze or a policy, which must not bind just one of the regions that its author may have meant. */
export function chosenScope({ scope, regionRefusal }: Cloud): string {
  if (regionRefusal) throw regionRefusal;
  return scope;
}

export function mayOverlap(one: Cloud, other: Cloud): boolean {
  const mayCrossRegions = [one, other].some((cloud) => hasNoRegion(cloud) || cloud.pinsRegion);
  return mayCrossRegions ? withoutRegion(one.scope) === withoutRegion(other.scope) : one.scope === other.scope;
}

/** Every scope that may have this cloud's machines, given the worker's `known` clouds. */
export async function scopesOver(cloud: Cloud, known: Cloud[]): Promise<string[]> {
  const endpoint = withoutRegion(cloud.scope);
  const isPinned = [cloud, ...known].some((other) => other.pinsRegion && mayOverlap(cloud, other));
  const regions = (hasNoRegion(cloud) || isPinned ? await cloud.regions?.() : undefined) ?? [];
  return [...new Set([endpoint, cloud.scope, ...regions.map((region) => `${endpoint} ${region}`)])];
}

function hasNoRegion(cloud: Cloud): boolean {
  return cloud.regions !== undefined && cloud.scope === withoutRegion(cloud.scope);
}

function withoutRegion(scope: string): string {
  return scope.replace(/ .*/s, '');
}
