import { z } from 'zod';
import { AttemptFailure } from '../errors';
import type { Reply } from '../http/reply';

const words = z.string().optional().catch(undefined);

const errorBody = z.object({
  type: z.string().regex(/^[a-z_]+$/),
  message: words,
  help_message: words,
  reason: words,
  precondition: words,
  current_state: words,
  resource: words,
  resource_id: words,
  details: z
    .array(z.object({ argument_name: words, help_message: words, action: words, resource: words }))
    .optional()
    .catch(undefined),
});

type ErrorBody = z.output<typeof errorBody>;

/** We write only from the right state, so being told otherwise means that the server is moving or our read was stale. */
const BUSY = /being stopped or rebooted|server should be (running|stopped)/i;
const UNSETTLED = ['resource_still_in_use', 'resource_not_usable'];

/** Whether this is Scaleway's own not-found for this very ID. It may also name something else, or be a proxy's. */
export function isNotFound(reply: Reply, id: string): boolean {
  const body = reply.status === 404 || reply.status === 410 ? reply.match(errorBody) : undefined;
  if (body?.type === 'unknown_resource') return body.message?.toLowerCase().includes(id) ?? false;
  return (body?.type === 'not_found' || body?.type === 'expired') && body.resource_id?.toLowerCase() === id;
}

export function reasonOf(reply: Reply): string | undefined {
  const body = reply.match(errorBody);
  return body && describe(body);
}

export function readError(reply: Reply): Error {
  const isBusy = reply.match(errorBody)?.type === 'transient_state';
  return isBusy ? reply.busy(reasonOf(reply)) : reply.error(reasonOf(reply));
}

/** With `settles`, a resource that is still in use or not yet usable is expected to come free. */
export function writeError(reply: Reply, { settles }: { settles: boolean }): Error {
  const body = reply.match(errorBody);
  if (!body) return reply.error(undefined);
  const reason = describe(body);
  if (body.type === 'out_of_stock' || body.type === 'quotas_exceeded' || /quota exceeded/i.test(reason)) {
    return new AttemptFailure('NoCapacity', reply.describe(reason), reply.requestId);
  }
  if (reply.status >= 500) return reply.callFailure(reason);
  if (body.type === 'locked' || /\bprotect/i.test(reason)) return reply.refusal('Protected', reason);
  const isUnsettled = settles && UNSETTLED.includes(body.precondition ?? '');
  if (body.type === 'transient_state' || BUSY.test(reason) || isUnsettled) return reply.busy(reason);
  return reply.error(reason);
}

function describe(body: ErrorBody): string {
  const details = (body.details ?? [])
    .slice(0, 5)
    .map((detail) =>
      [detail.argument_name, detail.help_message, detail.action, detail.resource].filter(Boolean).join(' '),
    );
  const subject = [body.resource, body.resource_id, body.current_state && `is ${body.current_state}`]
    .filter(Boolean)
    .join(' ');
  const extras = [body.help_message, body.reason, body.precondition, subject, ...details].filter(Boolean);
  const summary = body.message ?? body.type.replaceAll('_', ' ');
  return extras.length > 0 ? `${summary} (${extras.join('; ')})` : summary;
}
