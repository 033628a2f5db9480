import { z } from 'zod';
import { explain } from './explain';
import { Refusal } from './failures';
import { inputs, type Parsed, type WorkflowName } from './inputs';
import { fleetLimits } from './limits';
import { NEEDS_A_VALUE, needsValue } from './nulls';
import { jsonBytes, oneLine } from './text';

const MAX_DEPTH = 8;
const MAX_PROBLEMS_SHOWN = 4;

/** Validates a workflow's input, or throws an `InvalidInput` refusal that names the field and what would be accepted. */
export function parseInput<Name extends WorkflowName>(workflow: Name, raw: unknown): Parsed<Name> {
  if (workflow === 'runFleet') checkFleetSize(raw);
  refuseHarmfulNulls(raw, `${workflow} input`);
  return parseWith(inputs[workflow], raw, `${workflow} input`) as Parsed<Name>;
}

function checkFleetSize(raw: unknown): void {
  const refuse = (problem: string): never => {
    throw new Refusal('InvalidInput', `Invalid runFleet input: ${problem}; split it into several fleets.`);
  };
  const { operations } = (raw ?? {}) as { operations?: unknown };
  if (Array.isArray(operations) && operations.length > fleetLimits.operations) {
    refuse(`operations: has ${operations.length} entries, and at most ${fleetLimits.operations} are accepted`);
  }
  const bytes = jsonBytes(raw);
  if (bytes > fleetLimits.inputBytes) {
    refuse(`it has ${bytes} bytes of JSON, and at most ${fleetLimits.inputBytes / 1e6} MB are accepted`);
  }
}

export function refuseHarmfulNulls(value: unknown, what: string, path: PropertyKey[] = []): void {
  if (value === null && needsValue(path)) {
    throw new Refusal('InvalidInput', oneLine(`Invalid ${what}: ${z.core.toDotPath(path)}: ${NEEDS_A_VALUE}.`));
  }
  if (typeof value !== 'object' || value === null || path.length > MAX_DEPTH) return;
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    refuseHarmfulNulls(item, what, [...path, key]);
  }
}

export function parseWith<Schema extends z.ZodType>(schema: Schema, raw: unknown, what: string): z.output<Schema> {
  const parsed = schema.safeParse(withoutNulls(raw, 0), { error: explain });
  if (parsed.success) return parsed.data;
  // A mistyped key usually explains the other problems, so it goes first.
  const issues = parsed.error.issues.toSorted(
    (a, b) => Number(b.code === 'unrecognized_keys') - Number(a.code === 'unrecognized_keys'),
  );
  const problems = issues
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message));
  if (issues.length > problems.length) problems.push(`and ${issues.length - problems.length} more`);
  throw new Refusal('InvalidInput', oneLine(`Invalid ${what}: ${problems.join('; ')}.`, 900));
}

function withoutNulls(value: unknown, depth: number): unknown {
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, depth + 1));
  const present = Object.entries(value).filter(([, item]) => item !== null && item !== undefined);
  return Object.fromEntries(present.map(([key, item]) => [key, withoutNulls(item, depth + 1)]));
}
