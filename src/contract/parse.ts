import { z } from 'zod';
import { Refusal } from './failures';
import { oneLine } from './text';

export const MAX_DEPTH = 8;
const MAX_PROBLEMS_SHOWN = 4;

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

/** Words for zod's commonest complaints, which say what would be accepted. */
export function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys') {
    const keys = issue.keys.slice(0, 3).map((key) => `"${oneLine(key, 40)}"`);
    const accepted =
      issue.inst instanceof z.ZodObject ? ` (accepted: ${Object.keys(issue.inst.shape).join(', ')})` : '';
    return `unknown field ${keys.join(', ')}${accepted}`;
  }
  if (issue.code !== 'invalid_type') return undefined;
  if (!issue.path?.length) return 'expected one JSON object';
  return issue.input === undefined ? `is required (${issue.expected})` : `must be of type ${issue.expected}`;
}
