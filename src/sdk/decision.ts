import { z } from 'zod';
import { label, note } from '../contract/fields';
import type { Decision } from '../contract/fleet';
import { parseWith } from '../contract/parse';
import { refuseHarmfulNulls } from '../operations/nulls';
import { validated } from './error';

const decision = z.strictObject({ by: label, comment: note, planId: label }).partial();

/** A fleet can only ignore a malformed signal, so its sender has to be told here. */
export function validDecision(given: Decision): Decision {
  validated(() => refuseHarmfulNulls(given, 'decision'));
  return validated(() => parseWith(decision, given, 'decision'));
}
