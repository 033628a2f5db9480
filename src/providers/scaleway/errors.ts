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
  /** The older form of `details`. */
  fields: z
    .record(z.string(), z.union([z.string(), z.array(z.string())]))
    .optional()
    .catch(undefined),
});

type ErrorBody = z.output<typeof errorBody>;

const bareMessage = z
  .object({ message: z.string().min(1) })
  .transform(({ message }): ErrorBody => ({ type: '', message }));

/** How the Instance and Block APIs name each kind in `resource`. */
const RESOURCE_NAMES = { server: /^(instance_)?server$/, volume: /^(instance_|block_)?volume$/ };

export type Kind = keyof typeof RESOURCE_NAMES;

/** We write only from the right state, so being told otherwise means that the server is moving or our read was stale. */
const BUSY = /being stopped or rebooted|server should be (running|stopped)/i;
const UNSETTLED = ['resource_still_in_use', 'resource_not_usable'];

/** Whether this is Scaleway's own not-found for this very ID. It may also name something else, or be a proxy's. */
export function isNotFound(reply: Reply, kind: Kind, id: string): boolean {
  const body = reply.status === 404 || reply.status === 410 ? reply.match(errorBody) : undefined;
  if (!body || !['not_found', 'expired', 'unknown_resource'].includes(body.type)) return false;
  if (body.resource_id) return body.resource_id.toLowerCase() === id;
  if (body.resource) return RESOURCE_NAMES[kind].test(body.resource);
  return body.type === 'unknown_resource' && !!body.message?.toLowerCase().includes(id);
}

/** Some refusals have no `type`. A 404 without one is an unknown route's, or a proxy's. */
function errorIn(reply: Reply): ErrorBody | undefined {
  return reply.match(errorBody) ?? ([400, 403].includes(reply.status) ? reply.match(bareMessage) : undefined);
}

export function reasonOf(reply: Reply): string | undefined {
  const body = errorIn(reply);
  return body && describe(body);
}

export function readError(reply: Reply): Error {
  const isBusy = reply.match(errorBody)?.type === 'transient_state';
  return isBusy ? reply.busy(reasonOf(reply)) : reply.error(reasonOf(reply));
}

/** With `settles`, a resource that is still in use or not yet usable is expected to come free. */
export function writeError(reply: Reply, { settles }: { settles: boolean }): Error {
  const body = errorIn(reply);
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
  const fields = Object.entries(body.fields ?? {})
    .slice(0, 5)
    .map(([name, problems]) => `${name}: ${[problems].flat().join(', ')}`);
  const subject = [body.resource, body.resource_id, body.current_state && `is ${body.current_state}`]
    .filter(Boolean)
    .join(' ');
  const extras = [body.help_message, body.reason, body.precondition, subject, ...details, ...fields].filter(Boolean);
  const summary = body.message ?? body.type.replaceAll('_', ' ');
  return extras.length > 0 ? `${summary} (${extras.join('; ')})` : summary;
}
