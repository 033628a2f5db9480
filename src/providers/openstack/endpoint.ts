import { oneLine } from '../../contract/text';
import { Refusal } from '../errors';
import { urlOf } from '../http/url';
import type { Route } from './access';
import type { Api } from './apis';
import type { Session } from './identity';

const VERSION_SEGMENT = /\/v\d+(\.\d+)?(?=\/[^/]*\/*$|$)/;
const PROJECT_TEMPLATE = /[%$]\((project|tenant)_id\)s/;

export interface Endpoint {
  /** Where resources are, with the version and perhaps the project. */
  base: URL;
  /** Where the version document is. */
  versionRoot: URL;
  region: string | undefined;
}

export function endpointOf(api: Api, route: Route, session: Session): Endpoint {
  const { url, region } = route.override ? { url: route.override, region: route.region } : lookUp(api, route, session);
  const project = session.project?.id;
  const base = new URL(url);
  if (project) base.pathname = base.pathname.replace(PROJECT_TEMPLATE, () => encodeURIComponent(project));
  const version = VERSION_SEGMENT.exec(base.pathname);
  if (!version) {
    const versionRoot = urlOf(base, [api.version]);
    return { base: api.projectInPath && project ? urlOf(versionRoot, [project]) : versionRoot, versionRoot, region };
  }
  // One given endpoint stands for every API of a standalone cloud, but its version shows which one it is.
  if (route.override && version[0] === '/v1' && api.version !== 'v1') {
    throw new Refusal('Unsupported', `This cloud has no ${api.name}: its endpoint is a version 1 API.`);
  }
  const versionRoot = new URL(base);
  versionRoot.pathname = base.pathname.slice(0, version.index + version[0].length);
  return { base, versionRoot, region };
}

export function regionsIn({ catalog = [] }: Session): string[] {
  const endpoints = catalog.flatMap((entry) => entry.endpoints ?? []);
  return endpoints.flatMap(({ region, region_id }) => region_id ?? region ?? []);
}

function lookUp(api: Api, route: Route, { catalog }: Session): { url: URL; region: string | undefined } {
  if (!catalog) {
    throw new Refusal(
      'Unsupported',
      `This cloud has no ${api.name} endpoint, and no catalog: set a project or an endpoint.`,
    );
  }
  const offered = api.types
    .flatMap((type) => catalog.filter((entry) => entry.type === type))
    .flatMap((entry) => entry.endpoints ?? [])
    .flatMap(({ url, region, region_id, interface: kind }) =>
      url && /^https?:/i.test(url) && URL.canParse(url)
        ? [{ url: new URL(url), region: region_id ?? region ?? undefined, kind }]
        : [],
    );
  const matching = offered.filter(
    ({ kind, region }) => kind === route.interface && (route.region === undefined || region === route.region),
  );
  const regions = [...new Set(matching.map(({ region }) => region))];
  if (regions.length > 1) {
    // In the wrong region, every server looks deleted.
    const names = oneLine(regions.join(', '));
    throw new Refusal(
      'InvalidInput',
      `This cloud has ${api.name} in several regions (${names}): name one, as CLOUD/REGION.`,
    );
  }
  const isCurrent = (url: URL): boolean =>
    [undefined, `/${api.version}`].includes(VERSION_SEGMENT.exec(url.pathname)?.[0]);
  const chosen = matching.find(({ url }) => isCurrent(url)) ?? matching[0];
  if (chosen) return chosen;
  const where = route.region === undefined ? '' : ` in region ${route.region}`;
  const others = [...new Set(offered.map(({ kind, region }) => `${kind} in ${region}`))].join(', ');
  const hint = others && `; it has ${oneLine(others)}`;
  throw new Refusal('Unsupported', `The catalog has no ${route.interface} ${api.name} endpoint${where}${hint}.`);
}
