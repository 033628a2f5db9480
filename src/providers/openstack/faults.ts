import { z } from 'zod';
import type { CallFailure, Refusal } from '../errors';
import type { Reply } from '../http/reply';

const faultBody = z.record(z.string(), z.object({ code: z.union([z.number(), z.string()]), message: z.string() }));

/** The error format of Nova, Cinder and Keystone: one key that names the kind of fault. */
export function faultOf(reply: Reply): { kind: string; message: string } | undefined {
  const [entry] = Object.entries(reply.match(faultBody) ?? {});
  return entry && { kind: entry[0], message: entry[1].message };
}

/** An unknown route is `itemNotFound` too, so only a message that names the ID says that the resource is gone. */
export function isNotFound(reply: Reply, id: string): boolean {
  const fault = reply.status === 404 ? faultOf(reply) : undefined;
  return fault?.kind === 'itemNotFound' && fault.message.toLowerCase().includes(id.toLowerCase());
}

/** For a reply that is neither a success nor the resource's own not-found. */
export function errorOf(reply: Reply): CallFailure | Refusal {
  const reason = faultOf(reply)?.message;
  return reply.status === 404
    ? reply.busy(reason ?? "the reply is not in the provider's own format")
    : reply.error(reason);
}
