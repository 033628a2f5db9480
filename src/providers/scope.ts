import type { Cloud } from './cloud';

// A scope is an endpoint and then, after a space, the region that the settings name. Where they name none, or give
// an API a region of its own, the same machines have two scopes.

/** For a freeze or a policy, which must not bind just one of the regions that its author may have meant. */
export function chosenScope({ scope, regionRefusal }: Cloud): string {
  if (regionRefusal) throw regionRefusal;
  return scope;
}

export function mayOverlap(one: Cloud, other: Cloud): boolean {
  const mayCrossRegions = one.regions !== undefined || other.regions !== undefined;
  return mayCrossRegions ? withoutRegion(one.scope) === withoutRegion(other.scope) : one.scope === other.scope;
}

/** Every scope that may have this cloud's machines. Logs in if the settings name no region. */
export async function scopesOver(cloud: Cloud): Promise<string[]> {
  const endpoint = withoutRegion(cloud.scope);
  const regions = (await cloud.regions?.()) ?? [];
  return [...new Set([endpoint, cloud.scope, ...regions.map((region) => `${endpoint} ${region}`)])];
}

function withoutRegion(scope: string): string {
  return scope.replace(/ .*/s, '');
}
