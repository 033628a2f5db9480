import { uuid4 } from '@temporalio/workflow';
import type { Parsed } from '../../contract/inputs';
import { NO_TENANCY } from '../../contract/limits';
import { provisioningOf } from '../../model/goals-of';
import type { Reading } from '../../model/reading';
import type { Run } from '../steps/run';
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

export async function placeOrder(run: Run, input: Order['input']): Promise<Order> {
  const { hostId: id, idempotencyKey } = input;
  const tenancy = uuid4();
  const vetting = await run.vet({ goals: provisioningOf(input, tenancy), id, idempotencyKey });
  const { scope, canonicalId: hostId, keyMarker } = vetting;
  return { input, scope, hostId, tenancy: keyMarker ?? tenancy, tookHost: false };
}

/** Whether the order replaces what was found. With `expectedTenancy`, it replaces that occupation and no other. */
export function reimages({ input: { reimage, expectedTenancy } }: Order, found: Reading): boolean {
  const tenancy = found.facts.tenancy ?? NO_TENANCY;
  return reimage && runsSomethingElse(found) && (expectedTenancy ?? tenancy) === tenancy;
}
