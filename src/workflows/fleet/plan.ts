import { NO_TENANCY } from '../../contract/limits';
import type { FleetTotals } from '../../contract/fleet';
import type { Ending } from '../../model/stored/fleet';
import { cutTo } from './ledger';
import { type Operation, type RawInput, titleOf } from './operations';

const MAX_LINES = 200;
const MAX_LINE_BYTES = 600;

export interface Plan {
  totals: FleetTotals;
  /** The gravest first, so that cutting drops the harmless ones. */
  lines: { index: number; gravity: number; text: string }[];
}

export function newPlan(): Plan {
  return { totals: { downtime: 0, dataLoss: 0, refused: 0 }, lines: [] };
}

/** Adds what an operation's dry run said, and holds the operation to the tenancy that it showed. */
export function addToPlan({ totals, lines }: Plan, operation: Operation, dryRun: Ending): void {
  const refused = dryRun.outcome === undefined;
  if (refused) totals.refused++;
  if (dryRun.downtime) totals.downtime++;
  if (dryRun.dataLoss) totals.dataLoss++;
  const isTeardown = operation.workflow === 'terminateServer' || operation.workflow === 'deprovisionHost';
  if (refused && isTeardown) operation.refusedAs = dryRun.errorType;
  else operation.heldTo = tenancyShown(operation, dryRun);

  const said = refused ? `Refused (${dryRun.errorType}): ${dryRun.errorMessage}` : dryRun.steps?.join(' ');
  const held = operation.heldTo ? ` (tenancy ${operation.heldTo})` : '';
  lines.push({
    index: operation.index,
    gravity: refused ? 3 : dryRun.dataLoss ? 2 : dryRun.downtime ? 1 : 0,
    text: cutTo(MAX_LINE_BYTES, `${titleOf(operation)}${held}: ${said}`),
  });
  lines.sort((a, b) => b.gravity - a.gravity || a.index - b.index).splice(MAX_LINES);
}

/** A tenant counts only if the plan says that it would be torn down. */
function tenancyShown({ workflow, input }: Operation, { tenancy = NO_TENANCY, dataLoss }: Ending): string | undefined {
  if (workflow !== 'deprovisionHost' && !input.reimage) return undefined;
  return dataLoss ? tenancy : NO_TENANCY;
}

/** The input for an operation's real run. */
export function approvedInput({ input, heldTo }: Operation): RawInput {
  if (heldTo === undefined) return input;
  return input.reimage && heldTo === NO_TENANCY ? { ...input, reimage: false } : { ...input, expectedTenancy: heldTo };
}

export function stepsOf({ lines }: Plan, total: number): string[] {
  const steps = lines.toSorted((a, b) => a.index - b.index).map(({ text }) => text);
  const rest = total - lines.length;
  return rest > 0 ? [...steps, `And ${rest} more, none graver than these; each has its own dry run to read.`] : steps;
}
