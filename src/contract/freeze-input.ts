import { z } from 'zod';
import { Refusal } from './failures';
import { cloud, durationWithUnit, label, note } from './fields';
import { parseWith } from './parse';

const thawInput = z.strictObject({
  cloud: cloud.optional().describe('Left out, the whole namespace'),
  reason: note.optional(),
  requestedBy: label.optional(),
});

const freezeInput = thawInput.extend({
  reason: note.trim().min(1, 'must not be empty'),
  for: durationWithUnit.optional().describe('Left out, it holds until it is thawed'),
});

export type FreezeInput = z.input<typeof freezeInput>;
export type ThawInput = z.input<typeof thawInput>;
export type ValidFreeze = z.output<typeof freezeInput>;

export function parseFreeze(raw: unknown): ValidFreeze {
  return parseWith(freezeInput, withoutNullCloud(raw, 'freeze'), 'freeze input');
}

export function parseThaw(raw: unknown = {}): ThawInput {
  return parseWith(thawInput, withoutNullCloud(raw, 'thaw'), 'thaw input');
}

/** An unset variable in a template must not stand for the whole namespace. */
function withoutNullCloud(raw: unknown, verb: string): unknown {
  if ((raw as { cloud?: unknown } | null | undefined)?.cloud !== null) return raw;
  throw new Refusal('InvalidInput', `Invalid ${verb} input: cloud: is null; leave it out for the whole namespace.`);
}

interface MayIgnore {
  ignoreFreeze?: unknown;
  reason?: unknown;
}

/** A fleet's reason serves for those of its members that give none. */
export function requireReasonToIgnoreFreeze(
  workflow: string,
  input: MayIgnore & { each?: { input?: MayIgnore }; operations?: { input: MayIgnore }[] },
): void {
  const lacksReason = ({ ignoreFreeze, reason = input.reason }: MayIgnore = {}): boolean =>
    ignoreFreeze === true && !(typeof reason === 'string' && reason.trim());
  if (![input, input.each?.input, ...(input.operations ?? []).map((member) => member.input)].some(lacksReason)) return;
  throw new Refusal('InvalidInput', `Invalid ${workflow} input: ignoreFreeze: needs a reason, for the audit log.`);
}
