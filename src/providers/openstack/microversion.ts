import { z } from 'zod';
import type { Reply } from '../http/reply';

const described = z.object({ version: z.string(), min_version: z.string().nullish() });
const versionDocument = z.union([
  z.object({ version: described }).transform(({ version }) => [version]),
  z.object({ versions: z.array(described) }).transform(({ versions }) => versions),
]);
/** How Nova, Cinder and Ironic word a 406. */
const REFUSED_RANGE = /(?:Minimum is |range is: \[)(\d+\.\d+)(?: and maximum is |, )(\d+\.\d+)/;

/** The minor version nearest to `preferred` in the range that a reply offers, if it names one. */
export function offeredVersion(reply: Reply, preferred: number): number | undefined {
  const [min, max] = rangeOf(reply).map((version) => /^\d+\.(\d{1,4})$/.exec(version?.trim() ?? '')?.[1]);
  return max === undefined ? undefined : Math.max(Number(min ?? 0), Math.min(Number(max), preferred));
}

function rangeOf(reply: Reply): (string | null | undefined)[] {
  const max = reply.header('x-openstack-ironic-api-maximum-version');
  if (max) return [reply.header('x-openstack-ironic-api-minimum-version'), max];
  if (reply.status === 406) return REFUSED_RANGE.exec(reply.text)?.slice(1) ?? [];
  const current = reply.match(versionDocument)?.findLast(({ version }) => version !== '');
  return [current?.min_version, current?.version];
}
