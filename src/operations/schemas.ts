// This loads zod, so workflows import only its types.
import { z } from 'zod';
import * as fields from '../contract/fields';
import { checkFleetSize, fleetInput } from '../contract/fleet-input';
import * as hostFields from '../contract/hosts';
import * as inputFields from '../contract/inputs';
import { parseWith } from '../contract/parse';
import * as resultFields from '../contract/results';
import { type OperationName, operations } from '.';
import { refuseHarmfulNulls } from './nulls';

type Schemas<Part extends 'input' | 'result'> = {
  [Name in OperationName]: ReturnType<(typeof operations)[Name]['schemas']>[Part];
};

const shared = { z, ...fields, ...hostFields, ...inputFields, ...resultFields };
const built = Object.entries(operations).map(([name, { schemas }]) => ({ name, ...schemas(shared) }));

function schemasOf<Part extends 'input' | 'result'>(part: Part): Schemas<Part> {
  return Object.fromEntries(built.map((each) => [each.name, each[part]])) as Schemas<Part>;
}

export const operationInputs = schemasOf('input');

export const inputs = {
  ...operationInputs,
  manageHost: hostFields.manageHostInput,
  runFleet: fleetInput(operationInputs, operations),
};

export const results = {
  ...schemasOf('result'),
  manageHost: resultFields.manageHostResult,
  runFleet: resultFields.runFleetResult,
};

export type WorkflowName = keyof typeof inputs;
/** What a caller passes. */
export type Input<Name extends WorkflowName> = z.input<(typeof inputs)[Name]>;
/** The same once validated: defaults filled in, IDs normalised, durations in milliseconds. */
export type Parsed<Name extends WorkflowName> = z.output<(typeof inputs)[Name]>;
export type Result<Name extends WorkflowName> = z.output<(typeof results)[Name]>;

/** Validates a workflow's input, or throws an `InvalidInput` refusal that names the field and what would be accepted. */
export function parseInput<Name extends WorkflowName>(workflow: Name, raw: unknown): Parsed<Name> {
  if (workflow === 'runFleet') checkFleetSize(raw);
  refuseHarmfulNulls(raw, `${workflow} input`);
  return parseWith(inputs[workflow], raw, `${workflow} input`) as Parsed<Name>;
}
