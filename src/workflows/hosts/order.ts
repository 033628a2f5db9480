import { uuid4 } from '@temporalio/workflow';
import type { Parsed } from '../../contract/inputs';
import { NO_TENANCY } from '../../contract/limits';
import { provisioningOf } from '../../model/goals-of';
import type { Observation } from '../../model/stored/observation';
import type { Context } from '../engine/context';
import { runsSomethingElse } from './tenancy';

/** One `provisionHost` on its way. */
export interface Order {
  input: Parsed<'provisionHost'>;
  scope: string;
  /** Missing if the host is to come from the pool. */
  hostId?: string;
  tenancy: string;
  /** Whether this run may have taken a free host, which it has yet to deliver. */
  tookHost: boolean;
}

export async function placeOrder(context: Context, input: Order['input']): Promise<Order> {
  const { hostId: id, idempotencyKey } = input;
  const tenancy = uuid4();
  const validation = await context.validate({ goals: provisioningOf(input, tenancy), id, idempotencyKey });
  const { scope, canonicalId: hostId, keyMarker } = validation;
  return { input, scope, hostId, tenancy: keyMarker ?? tenancy, tookHost: false };
}

/** Whether the order replaces what was found. With `expectedTenancy`, it replaces that occupation and no other. */
export function reimages({ input: { reimage, expectedTenancy } }: Order, found: Observation): boolean {
  const tenancy = found.facts.tenancy ?? NO_TENANCY;
  return reimage && runsSomethingElse(found) && (expectedTenancy ?? tenancy) === tenancy;
}
