import type { z } from 'zod';
import { json, Refusal } from '../core';

export function refusal(status: number, type: string, message: string, more: object = {}): Refusal {
  return new Refusal(json(status, { type, message, ...more }));
}

export function notFound(resource: string, id: string): Refusal {
  return refusal(404, 'not_found', 'resource is not found', { resource, resource_id: id });
}

export function invalidArgument(name: string, help: string, reason = 'constraint'): Refusal {
  const details = [{ argument_name: name, reason, help_message: help }];
  return refusal(400, 'invalid_arguments', 'invalid argument(s)', { details });
}

export function invalidRequest(message: string): Refusal {
  return refusal(400, 'invalid_request_error', message);
}

export function transientState(resource: string, id: string, state: string): Refusal {
  const more = { resource, resource_id: id, current_state: state };
  return refusal(409, 'transient_state', 'resource is in a transient state', more);
}

export function preconditionFailed(precondition: string, help: string): Refusal {
  return refusal(412, 'precondition_failed', 'precondition is not respected', { precondition, help_message: help });
}

export function parseArguments<T>(schema: z.ZodType<T>, input: unknown): T {
  const parsed = schema.safeParse(input ?? {}, { reportInput: true });
  if (parsed.success) return parsed.data;
  const details = parsed.error.issues.map(({ path, input: given, message }) => ({
    argument_name: path.join('.'),
    reason: given === undefined ? 'required' : 'constraint',
    help_message: given === undefined ? 'required key not provided' : message,
  }));
  throw refusal(400, 'invalid_arguments', 'invalid argument(s)', { details });
}
