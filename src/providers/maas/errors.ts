import { z } from 'zod';
import { withoutFullStop } from '../../model/ui-text';
import { AttemptFailure, type CallFailure, type Refusal } from '../errors';
import type { Reply } from '../http/reply';

export const STILL_HELD = 'the machine is not released: it may still be running, and its disks are not wiped';
const STOCK_PHRASE =
  /^(\d{3}:? )?(not found|forbidden|bad gateway|service unavailable|gateway time-?out|internal server error)\.?$/i;
const ABOUT_THE_BMC = /\b(BMC|power|IPMI|Redfish|ExitError|exit status)/i;
const HOSTS_VMS = /VM hosts must be removed/i;
const fieldErrors = z.record(z.string(), z.array(z.string()));

/** MAAS words its errors in plain text, or lists them by field. A web page or a stock phrase may be a proxy's. */
export function reasonOf(reply: Reply): string | undefined {
  const fields = Object.entries(reply.match(fieldErrors) ?? {});
  if (fields.length > 0) {
    return fields.map(([field, faults]) => `${field === '__all__' ? '' : `${field}: `}${faults.join(' ')}`).join(' ');
  }
  const text = reply.text.trim();
  return text === '' || /^[<{[]/.test(text) || STOCK_PHRASE.test(text) ? undefined : text;
}

export function isMachineNotFound(reply: Reply): boolean {
  return reply.status === 404 && /^No (Machine|Node) matches the given query/i.test(reasonOf(reply) ?? '');
}

/** MAAS's own 403 usually has no body at all. */
export function isForbidden(reply: Reply): boolean {
  return reply.status === 403 && !/^\s*[<{]/.test(reply.text);
}

export function errorOf(reply: Reply): CallFailure | Refusal {
  const reason = reasonOf(reply);
  if (reply.status === 409 && reply.retryAfterMs !== undefined) return reply.busy(reason ?? 'a database conflict');
  if (reply.status === 401 && /nonce already used/i.test(reason ?? '')) return reply.busy(reason);
  if (reply.status === 404 && !isMachineNotFound(reply)) return reply.busy(reason);
  if (reply.status === 400 && HOSTS_VMS.test(reason ?? '')) return reply.refusal('Conflict', reason);
  if (isForbidden(reply)) {
    return reply.refusal(
      'Unauthorized',
      reason ?? "this needs an administrator's key, or another user holds the machine",
    );
  }
  return reply.error(reason);
}

/** For calls whose fields come from the caller. */
export function inputErrorOf(reply: Reply): CallFailure | Refusal {
  const reason = reasonOf(reply);
  return reply.status === 400 && reason ? reply.refusal('InvalidInput', reason) : errorOf(reply);
}

/**
 * For calls that do little but talk to the BMC. MAAS passes its errors on as 5xx; retried as failed calls, they would
 * try a wrong password until the account locks. Only a 5xx with `Retry-After` is about MAAS itself.
 */
export function bmcErrorOf(reply: Reply): Error {
  const reason = reasonOf(reply) ?? (reply.status === 504 && reply.text === '' ? 'the BMC did not answer' : undefined);
  if (![500, 503, 504].includes(reply.status) || reply.retryAfterMs !== undefined || !reason) return errorOf(reply);
  return new AttemptFailure('OperationFailed', reply.describe(reason), reply.requestId);
}

/** For calls that also talk to the BMC, such as deploy and release. */
export function lifecycleErrorOf(reply: Reply): Error {
  const reason = reasonOf(reply) ?? '';
  if (/address exhaustion/i.test(reason))
    return new AttemptFailure('NoCapacity', reply.describe(reason), reply.requestId);
  if (reply.status === 400 && /distro_series|osystem/.test(reason)) return inputErrorOf(reply);
  return ABOUT_THE_BMC.test(reason) ? bmcErrorOf(reply) : errorOf(reply);
}

export function releaseErrorOf(reply: Reply): Error {
  const reason = reasonOf(reply) ?? '';
  const failure = (cause: string): Error =>
    new AttemptFailure('OperationFailed', `${withoutFullStop(cause)}; ${STILL_HELD}`, reply.requestId);
  // MAAS could not boot the machine to erase it, and then tripped over its own rollback.
  if (reply.status === 409 && /^Invalid transition: Disk erasing/i.test(reason))
    return failure(reply.describe(`the erasure could not be started, so check the BMC (${withoutFullStop(reason)})`));
  // In spite of its `Retry-After`, this comes once the release has begun and been taken back.
  if (reply.status === 503 && /^Unable to connect to rack controller/i.test(reason))
    return failure(reply.describe(reason));
  const error = lifecycleErrorOf(reply);
  return error instanceof AttemptFailure ? failure(error.message) : error;
}
