import { createHash } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { unsafeToRepeat } from '../../contract/failures';
import type { FleetMember, SelectRequest } from '../../model/stored/fleet';
import { type Packed, unpack } from '../../model/stored/packed';
import { recallEarlierRuns, resultsIn } from '../earlier-runs';

/**
 * A fleet that Temporal resets or retries lists again, and a workflow ID is what keeps a member from running twice.
 * So each resource keeps the index that it had in the first run's list, and any other is known by its own ID.
 */
export async function keepMemberKeys(members: FleetMember[], run: NonNullable<SelectRequest['run']>): Promise<void> {
  const { client, info } = Context.current();
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  if (run.attempt === 1 && run.originalRunId === runId) return;
  const earlier = await recallEarlierRuns(client, workflowId, run.originalRunId, false);
  if (!earlier) throw unsafeToRepeat('Temporal retried or reset this fleet, and its first run can no longer be read');
  const lists = resultsIn<Packed<{ members: FleetMember[] }>>(client, workflowId, earlier.firstRunId, 'selectMembers');
  const indexes = new Map((await lists).flatMap((list) => unpack(list).members).map(({ id, index }) => [id, index]));
  for (const member of members) {
    const { id = '' } = member;
    member.key = indexes.get(id) ?? createHash('sha256').update(id).digest('hex').slice(0, 12);
  }
}
