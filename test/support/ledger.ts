import { readLedger } from '../../src/activities/ledger/read';
import { LEDGER_WORKFLOW } from '../../src/model/stored/ledger';
import { eventually } from './eventually';
import type { Rig } from './rig';

/** Short ways to read the ledgers that a rig's workers run. */
export function ledgerOf(rig: Rig) {
  const ledgerIds = new Set<string>();

  async function entryOf(id: string) {
    const query = `WorkflowType = '${LEDGER_WORKFLOW}' AND TaskQueue = '${rig.taskQueue}'`;
    // A listing lags, and every test that asks has made its one ledger run.
    await eventually(async () => {
      if (ledgerIds.size === 0)
        for await (const run of rig.client.workflow.list({ query })) ledgerIds.add(run.workflowId);
      return ledgerIds.size;
    }, 'a ledger to be listed');
    const ledgers = await Promise.all([...ledgerIds].map((ledgerId) => readLedger(rig.client, ledgerId)));
    return ledgers.map((ledger) => ledger.find(id)).find(Boolean);
  }

  return {
    entryOf,
    handle: () => rig.client.workflow.getHandle([...ledgerIds][0]!),
    leftOut: async (id: string) =>
      (await eventually(async () => (await entryOf(id))?.leftOut, `${id} to be left out`))!,
    isIn: (id: string) => eventually(async () => !(await entryOf(id)), `${id} to be put back`),
  };
}
