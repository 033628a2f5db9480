import { z } from 'zod';
import type { Query } from '../../config/commands';
import { fillQuery } from '../../config/placeholders';
import type { Call } from '../cloud';
import type { HttpHeaders } from '../http/client';
import { urlOf } from '../http/url';
import { type Machine, valuesOf } from './machine';
import { clientFor } from './monitoring-api';

const sample = z.tuple([z.number(), z.string()]).transform(([, value]) => Number(value.replace('Inf', 'Infinity')));
const success = z.object({
  status: z.literal('success'),
  data: z.discriminatedUnion('resultType', [
    z.object({ resultType: z.literal('scalar'), result: sample }),
    z.object({ resultType: z.literal('vector'), result: z.array(z.object({ value: sample })) }),
    z.object({ resultType: z.literal('matrix'), result: z.array(z.object({ values: z.array(sample) })) }),
  ]),
});
const failure = z.object({ error: z.string() });

/** The values of all samples. No `time` is sent, since the worker's clock may be ahead. */
export async function samplesOf(
  { url, query }: Query,
  headers: HttpHeaders,
  machine: Machine,
  call: Call,
): Promise<number[]> {
  const target = urlOf(url, ['api', 'v1', 'query'], { query: fillQuery(query, valuesOf(machine)) });
  const reply = await clientFor('Prometheus').send({ method: 'GET', url: target, headers }, call);
  if (!reply.ok) throw reply.error(reply.match(failure)?.error);
  const { data } = reply.parse(success);
  if (data.resultType === 'scalar') return [data.result];
  return data.result.flatMap((series) => ('value' in series ? series.value : series.values));
}
