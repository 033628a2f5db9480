import { uuid4 } from '@temporalio/workflow';
import type { Parsed } from '../../contract/inputs';
import { NO_TENANCY } from '../../contract/limits';
import type { HostAllocated, HostProvisioned } from '../../model/goal';
import type { Reading } from '../../model/reading';
import type { Run } from '../steps/run';
import { runsSomethingElse } from '../steps/tenancy';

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
  const { hostId, constraints, idempotencyKey } = input;
  const draft: Order = { input, scope: '', tenancy: uuid4(), tookHost: false };
  const goals = [deploymentOf(draft, hostId ?? draft.tenancy), ...(constraints ? [allocationOf(draft)] : [])];
  const { scope, canonicalId, keyMarker } = await run.vet({ goals, id: hostId, idempotencyKey });
  return { ...draft, scope, hostId: canonicalId, tenancy: keyMarker ?? draft.tenancy };
}

/** Whether the order replaces what was found. With `expectedTenancy`, it replaces that occupation and no other. */
export function reimages({ input: { reimage, expectedTenancy } }: Order, found: Reading): boolean {
  const tenancy = found.facts.tenancy ?? NO_TENANCY;
  return reimage && runsSomethingElse(found) && (expectedTenancy ?? tenancy) === tenancy;
}

export function allocationOf({ input, tenancy }: Order): HostAllocated {
  return { kind: 'hostAllocated', constraints: input.constraints ?? {}, tenancy };
}

export function deploymentOf({ input, tenancy }: Order, hostId: string): HostProvisioned {
  const { image, imageChecksum, userDataSecret } = input;
  return { kind: 'hostProvisioned', hostId, tenancy, image, imageChecksum, userDataSecret };
}
