import { z } from 'zod';
import type { FailureType } from '../../../contract/failures';
import { withoutCredentials } from '../../../model/url-credentials';
import type { CallFailure, Refusal } from '../../errors';
import type { Reply } from '../../http/reply';

const fault = z
  .object({ faultstring: z.string().nullish(), description: z.string().nullish() })
  .transform(({ faultstring, description }) => faultstring ?? description ?? undefined);
const errorBody = z.union([
  z.object({ error_message: z.unknown().refine(Boolean) }),
  z.object({ faultstring: z.string() }),
]);
const keystoneErrorBody = z.object({ error: z.object({ message: z.string() }) });

const BUSY = /is locked by host|state transition is in progress/i;
/** After these words Ironic quotes the request, re-encoded in ways that scrubbing would miss. */
const QUOTED_REQUEST = /(Invalid configdrive format|Couldn't apply patch).*/is;

/** Only the text tells these from other replies with the same status. */
const refusals: [status: number, text: RegExp, type: FailureType][] = [
  [400, /can not be performed on node|is retired/i, 'Conflict'],
  [400, /in maintenance mode/i, 'Protected'],
  [400, /does not support/i, 'Unsupported'],
  [400, /./, 'InvalidInput'],
  [403, /is protected/i, 'Protected'],
  [404, /No valid host|following driver/i, 'InvalidInput'],
];

/** Ironic's own words from an error reply. Without them the reply may be a proxy's. */
export function reasonOf(reply: Reply): string | undefined {
  const body = reply.match(errorBody);
  const reason = body ? unwrap('error_message' in body ? body.error_message : body) : undefined;
  if (reason) return withoutCredentials(reason.replace(QUOTED_REQUEST, '$1'));
  return reply.status === 401 ? reply.match(keystoneErrorBody)?.error.message : undefined;
}

/** The message is usually JSON inside a JSON string. */
function unwrap(message: unknown): string | undefined {
  if (typeof message !== 'string') return fault.safeParse(message).data;
  try {
    return fault.safeParse(JSON.parse(message)).data;
  } catch {
    return message;
  }
}

export function errorOf(reply: Reply): CallFailure | Refusal {
  const reason = reasonOf(reply);
  if (reason === undefined) return reply.error(undefined);
  if (reply.status === 503 || (reply.status === 409 && BUSY.test(reason))) return reply.busy(reason);
  const known = refusals.find(([status, text]) => status === reply.status && text.test(reason));
  return known ? reply.refusal(known[2], reason) : reply.error(reason);
}

export function isNodeNotFound(reply: Reply, id: string): boolean {
  return (
    reply.status === 404 && !!reasonOf(reply)?.toLowerCase().includes(`node ${id.toLowerCase()} could not be found`)
  );
}
