import { z } from 'zod';
import { label, note } from '../contract/fields';
import type { Attribution, Decision } from '../contract/fleet';
import { parseWith } from '../contract/parse';
import { refuseHarmfulNulls } from '../operations/nulls';
import { validated } from './error';

const attribution = z.strictObject({ by: label, comment: note }).partial();
const decision = attribution.extend({ planId: label.optional() });

export function validAttribution(given: Attribution): Attribution {
  return validated(() => parseWith(attribution, given, 'attribution'));
}

/** A fleet can only ignore a malformed signal, so its sender has to be told here. */
export function validDecision(given: Decision): Decision {
  validated(() => refuseHarmfulNulls(given, 'decision'));
  return validated(() => parseWith(decision, given, 'decision'));
}
