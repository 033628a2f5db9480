import type { Action } from '../contract/effects';
import type { FailureType } from '../contract/failures';
import type { Identity, Reached, Refuse, SentStep, Wait } from '../model/stored/observation';
import type { LiveNext, LiveObservation, PerformableStep } from './cloud';

export const reached: Reached = { kind: 'reached' };

export function waitFor(what: string, options: { abortable?: boolean } = {}): Wait {
  return { kind: 'wait', for: what, ...options };
}

/** For a step that stops nothing and destroys nothing of anybody's. */
export const noEffects: readonly Action[] = [];

/** For a step that takes its target down. What is off or on standby does not run, so nothing is stopped. */
export function stopIfRunning(power: Identity['power']): readonly Action[] {
  return power === 'off' || power === 'standby' ? noEffects : ['stop'];
}

/** `does` is checked against the plan and the lists of protection before `perform` is called. */
export function step(
  name: string,
  summary: string,
  does: readonly Action[],
  perform: PerformableStep['perform'],
  options: { needsStop?: boolean } = {},
): PerformableStep {
  return { kind: 'step', name, summary, does, perform, ...options };
}

export function refuse(type: FailureType, message: string): Refuse {
  return { kind: 'refuse', type, message };
}

export function refuseKeyInUse(holder: string): Refuse {
  return refuse('Conflict', `The idempotencyKey is held by ${holder}; give each host a key of its own.`);
}

/** The observation of a resource for which the provider gave its own not-found. */
export function gone(next: LiveNext, facts: Omit<LiveObservation['facts'], 'exists'> = {}): LiveObservation {
  return { state: 'gone', stamp: '', facts: { ...facts, exists: false }, next };
}

/** For a name in place of an ID. `ids` are those of the resources that have the name, which need not be unique. */
export function refuseName(kind: 'server' | 'volume', name: string, ids: string[]): Refuse | undefined {
  if (ids.length === 0) return undefined;
  const bearers = ids.map((id) => `${kind} ${id}`).join(' and ');
  return refuse('InvalidInput', `A ${kind} must be given by its ID: "${name}" is the name of ${bearers}.`);
}

/** Whether a reboot has shown a sign: the revision has moved, or the machine was seen restarting. */
export function showsReboot(sent: SentStep, stamp: string): boolean {
  return sent.stamp !== stamp || sent.seenUnderWay === true;
}

/** For a reboot that has had its time and shows no sign. It may have happened unseen, so it is not sent again. */
export function refuseUnseenReboot(sent: SentStep, machine: string): Refuse | undefined {
  if (!sent.outwaited) return undefined;
  return refuse('OperationFailed', `The reboot of ${machine} was accepted, but there is no sign that it happened.`);
}
