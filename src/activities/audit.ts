import { Context } from '@temporalio/activity';
import { scrub } from '../config/redaction';
import { oneLine } from '../contract/text';
import type { WriteRequest } from '../model/stored/activities';
import { definitionOf } from '../model/goals';
import type { Caller } from '../model/stored/lock';
import type { Step } from '../model/stored/observation';

/** `unknown` means that no clear answer came, so the write may have landed. */
export type WriteOutcome = 'accepted' | 'refused' | 'not-accepted' | 'unknown';

/** Logs the one audit line of a provider write. The logger adds the workflow's ID. */
export function audit(
  { cloud, goal, requestedBy, approvedBy, reason, ignoreFreeze }: Caller & Pick<WriteRequest, 'goal' | 'ignoreFreeze'>,
  step: Step,
  result: WriteOutcome,
  requestId?: string,
  error?: string,
): void {
  const { log, info } = Context.current();
  log.info('Provider write', {
    audit: true,
    workflowId: info.workflowExecution?.workflowId,
    requestedBy,
    approvedBy,
    reason,
    ignoreFreeze: ignoreFreeze || undefined,
    cloud,
    resource: definitionOf(goal).target.id,
    action: step.name,
    summary: oneLine(scrub(step.summary)),
    result,
    requestId,
    error: error && oneLine(scrub(error)),
  });
}
