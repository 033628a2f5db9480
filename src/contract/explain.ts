import { z } from 'zod';
import { oneLine } from './text';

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
