import { Refusal } from '../../contract/failures';
import { isUuid } from '../../contract/ids';
import type { Reading } from '../../model/reading';
import type { Run } from './run';

/** The one ID that all spellings of a host share, and so its lock too. */
export async function findHost(run: Run, nameOrId: string): Promise<string> {
  if (isUuid(nameOrId)) return nameOrId;
  const seen = await run.look({ kind: 'hostObserved', hostId: nameOrId });
  if (!seen.facts.exists) throw new Refusal('NotFound', 'there is no such host');
  return hostIdFrom(run, seen);
}

/** Notes which host a reading is about, for failures and searches. */
export function hostIdFrom(run: Run, { facts }: Reading): string {
  if (facts.id === undefined) throw new Refusal('OperationFailed', 'the provider did not name the host');
  run.progress.concerns(facts.id, facts.name);
  run.subject.hostId = facts.id;
  return facts.id;
}
