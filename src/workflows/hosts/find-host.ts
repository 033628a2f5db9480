import { Refusal } from '../../contract/failures';
import { isUuid } from '../../contract/ids';
import type { Observation } from '../../model/stored/observation';
import type { Context } from '../engine/context';
import type { Gate } from '../engine/gate';

/** The one ID that all spellings of a host share, and so its lock too. */
export async function findHost(context: Context, gate: Gate, nameOrId: string): Promise<string> {
  if (isUuid(nameOrId)) return nameOrId;
  const seen = await context.observe({ kind: 'hostObserved', hostId: nameOrId }, gate);
  if (!seen.facts.exists) throw new Refusal('NotFound', 'there is no such host');
  return hostIdFrom(context, seen);
}

/** Notes which host an observation is about, for failures and searches. */
export function hostIdFrom(context: Context, { facts }: Observation): string {
  if (facts.id === undefined) throw new Refusal('OperationFailed', 'the provider did not name the host');
  context.progress.concerns(facts.id, facts.name);
  context.report.subject.hostId = facts.id;
  return facts.id;
}
