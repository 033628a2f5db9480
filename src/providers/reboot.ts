import type { Refuse, SentStep } from '../model/stored/observation';
import { refuse } from './next';

/** Whether a reboot has shown a sign: the revision has moved, or the machine was seen restarting. */
export function showsReboot(sent: SentStep, stamp: string): boolean {
  return sent.stamp !== stamp || sent.seenUnderWay === true;
}

/** For a reboot that has had its time and shows no sign. It may have happened unseen, so it is not sent again. */
export function refuseUnseenReboot(sent: SentStep, machine: string): Refuse | undefined {
  if (!sent.outwaited) return undefined;
  return refuse('OperationFailed', `The reboot of ${machine} was accepted, but there is no sign that it happened.`);
}
