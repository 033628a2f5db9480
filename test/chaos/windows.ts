import { DAY, HOUR, MINUTE, SECOND } from '../../src/contract/duration';

export type WindowKind = 'closing' | 'opening' | 'closed';

export interface Window {
  from: string;
  to: string;
  timeZone: 'UTC';
}

/** Nobody waits longer than this for a window to open. */
export const WINDOW_PATIENCE_MS = 20 * SECOND;

/** A window that closes or opens at the next full minute, or is closed for hours. */
export function windowFor(kind: WindowKind, now: number): Window {
  const edge = now - (now % MINUTE) + MINUTE;
  const opensSoon = kind === 'opening' && edge - now < WINDOW_PATIENCE_MS;
  const from = kind === 'closed' ? edge + 2 * HOUR : opensSoon ? edge : edge - HOUR;
  const time = (at: number) => new Date(at).toISOString().slice(11, 16);
  return { from: time(from), to: time(from + HOUR), timeZone: 'UTC' };
}

export function isOpen({ from }: Window, time: number) {
  return (time - Date.parse(`1970-01-01T${from}Z`)) % DAY < HOUR;
}
