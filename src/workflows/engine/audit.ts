import { log, workflowInfo } from '@temporalio/workflow';
import type { Effect } from '../../contract/effects';
import { oneLine } from '../../contract/text';
import type { Context } from './context';

/** Log collectors split or drop a line of 16 KiB. */
const MAX_LIST_LENGTH = 6000;
const MAX_NAME_LENGTH = 255;

/** Writes an audit line. That is no command, so it adds nothing to the history. The logger adds the workflow's ID. */
export function audit(message: string, action: string, fields: object): void {
  log.info(message, { audit: true, action, ...fields });
}

/** Divides a list into at least one part, each of which fits in a line. */
export function inParts<Item>(items: Item[], maxLength = MAX_LIST_LENGTH): Item[][] {
  const parts: Item[][] = [[]];
  let used = 0;
  for (const item of items) {
    const { length } = JSON.stringify(item);
    if (used > 0 && used + length > maxLength) {
      parts.push([]);
      used = 0;
    }
    parts.at(-1)?.push(item);
    used += length;
  }
  return parts;
}

/** What an operation is about to do, before its hooks. */
export function auditOperationPlan({ caller, evidence, progress }: Context, planned: Effect[]): void {
  const { kind, id, name } = evidence.target ?? {};
  const target = { kind, id, name: name && oneLine(name, MAX_NAME_LENGTH) };
  const about = { ...caller, parent: workflowInfo().parent?.workflowId, summary: progress.title, target };
  inParts(planned).forEach((effects, index, { length: parts }) =>
    audit('Operation plan', 'plan', { ...about, effects, part: index + 1, parts }),
  );
}
