import { cutTo } from '../../contract/text';
import type { MemberEnding } from '../../model/stored/fleet';
import { withoutFullStop } from '../../model/ui-text';

const MAX_CAUSE_BYTES = 700;

/** Why a member failed, for the sentence that says why the fleet halted. */
export function causeOf({ errorType, errorMessage, outcome }: MemberEnding): string {
  return withoutFullStop(cutTo(MAX_CAUSE_BYTES, errorMessage || errorType || outcome || 'no cause was given'));
}
