import type { Logger } from '@temporalio/common';
import { scrub } from '../config/redaction';
import { Refusal } from '../contract/failures';
import { messageOf, oneLine } from '../contract/text';

/** Logs the stack, and words the error so that nobody looks for its cause in their input or their cloud. */
export function reportBug(error: unknown, log: Logger): Refusal {
  log.error('Rackhand met a bug of its own', { error });
  const cause = oneLine(scrub(messageOf(error)));
  return new Refusal('OperationFailed', `Rackhand met a bug of its own, whose stack is in the worker's log: ${cause}`);
}
