import { Refusal } from '../../contract/failures';
import { describeFreeze } from '../../model/freeze';
import type { HoldBack } from '../../model/stored/hold-back';

/** Ends a turn whose disruption was not sent. It is no failure: the run undoes its hooks, waits, and takes another turn. */
export class HeldBack extends Refusal {
  constructor(readonly by: HoldBack) {
    super('Conflict', `it was held back, because ${causeOf(by)}`);
  }

  /** Its work is under way, so it waits in its turn. */
  get isRecount(): boolean {
    return this.by.cause === 'room' && this.by.isRecount === true;
  }
}

export function causeOf(by: HoldBack): string {
  return by.cause === 'freeze' ? describeFreeze(by.freeze) : by.why;
}
