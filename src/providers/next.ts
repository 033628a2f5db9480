import type { Action } from '../contract/effects';
import type { FailureType } from '../contract/failures';
import type { Identity, Reached, Refuse, Wait } from '../model/stored/observation';
import type { LiveObservation, PerformableStep } from './cloud';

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
export function gone(
  next: LiveObservation['next'],
  facts: Omit<LiveObservation['facts'], 'exists'> = {},
): LiveObservation {
  return { state: 'gone', stamp: '', facts: { ...facts, exists: false }, next };
}
