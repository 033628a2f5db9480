import type { Client } from '@temporalio/client';
import { describeRun, signalIfRunning } from '../activities/runs';
import type { Attribution } from '../contract/fleet';
import { bareId } from '../contract/ids';
import { describeLooseEnd } from '../model/loose-ends';
import { calledBy } from '../model/names';
import { LEDGER_SIGNAL, type LedgerMessage } from '../model/stored/ledger';
import { LOOSE_ENDS_MEMO_KEY, LOOSE_ENDS_WORKFLOW, type LooseEnds, releaseSignal } from '../model/stored/loose-ends';
import { refusal } from './error';
import { ledgerIdOf, leftOutMachines } from './left-out';

/** One record that keeps a machine or volume in `ls --attention`. */
export interface Held {
  cloud: string;
  id: string;
  name?: string;
  why: string;
  ledgerId?: string;
  /** False if the workflow that has the record is not running. */
  release(by: Attribution): Promise<boolean>;
}

/** The records of one machine. Throws if there are none, or if the name fits several machines. */
export async function recordsOf(client: Client, taskQueue: string, name: string, cloud: string): Promise<Held[]> {
  const all = [...(await inLedgers(client)), ...(await inWatches(client))];
  const named = calledBy(name, all);
  let here = named.filter((record) => record.cloud === cloud);
  if (!here[0] && named[0]) {
    // A record has the name that the cloud had then.
    const meant = await ledgerIdOf(client, taskQueue, cloud);
    here = named.filter(({ ledgerId }) => ledgerId && ledgerId === meant);
  }
  const [first] = here;
  if (!first) {
    const hint = named[0] ? ` One of that name is recorded under cloud ${named[0].cloud}.` : '';
    throw refusal('NotFound', `Nothing called "${name}" is left out on cloud ${cloud}.${hint}`);
  }
  const ids = [...new Set(here.map(({ id }) => bareId(id)))];
  if (ids.length > 1) throw refusal('Conflict', `The name "${name}" is not unique. Give an ID: ${ids.join(', ')}.`);
  return all.filter(
    (record) => bareId(record.id) === ids[0] && (record.cloud === first.cloud || here.includes(record)),
  );
}

export async function releaseAll(records: Held[], by: Attribution): Promise<void> {
  for (const record of records) {
    // A watch that has ended meanwhile has nothing left to release.
    if (!(await record.release(by)) && record.ledgerId)
      throw refusal(
        'Conflict',
        `Its ledger, ${record.ledgerId}, is not running. A worker starts it again; then retry.`,
      );
  }
}

async function inLedgers(client: Client): Promise<Held[]> {
  return (await leftOutMachines(client)).map(({ ledgerId, machine, leftOut, unnoticed }) => ({
    ...machine,
    ledgerId,
    why: `Left out: ${leftOut.why}`,
    async release(releasedBy) {
      const mended: LedgerMessage = { type: 'mended', machine, runId: leftOut.by.runId, releasedBy };
      for (const message of [...unnoticed, mended])
        if (!(await signalIfRunning(client, { workflowId: ledgerId }, LEDGER_SIGNAL, message))) return false;
      return true;
    },
  }));
}

async function inWatches(client: Client): Promise<Held[]> {
  const records: Held[] = [];
  const query = `WorkflowType = "${LOOSE_ENDS_WORKFLOW}" AND ExecutionStatus = "Running"`;
  for await (const { workflowId } of client.workflow.list({ query })) {
    const left = (await describeRun(client, workflowId))?.memo?.[LOOSE_ENDS_MEMO_KEY] as LooseEnds | undefined;
    for (const end of left?.ends ?? []) {
      const { id, name } = end.target;
      if (!left || !end.read) continue;
      const release = (by: Attribution): Promise<boolean> =>
        signalIfRunning(client, { workflowId }, releaseSignal.name, { id, ...by });
      records.push({ cloud: end.read.cloud, id, name, why: describeLooseEnd(left, end), release });
    }
  }
  return records;
}
