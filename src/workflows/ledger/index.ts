import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  executeChild,
  ParentClosePolicy,
  setHandler,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { actorOf } from '../../model/audit';
import { isMessage, Ledger } from '../../model/ledger';
import {
  LEDGER_KEEPER_WORKFLOW,
  LEDGER_SIGNAL,
  type LedgerArgument,
  type LedgerEntry,
  ledgerQuery,
  type Outing,
} from '../../model/stored/ledger';
import { pack, unpack } from '../../model/stored/packed';
import { locally, watchLedger } from '../engine/activities';
import { audit } from '../engine/audit';
import { Answers } from './answers';
import { keepWatchingRoom } from './room-watch';

/** Each reader fetches the whole history, so it is kept short. */
const HISTORY_LIMIT = { events: 1000, bytes: 2 * 2 ** 20 };
const ANNOUNCE_WITHIN = '90s';

/**
 * Remembers which machines of one endpoint are out, and gives room. It only applies messages and answers: whatever takes
 * time or a clock is the work of its watches, which send messages too. A cancellation changes nothing.
 */
export function ledger(argument: LedgerArgument): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    const { untold, ...carried } = unpack(argument);
    const state = new Ledger(carried);
    const answers = new Answers(state, untold);
    const receive = (message: unknown, sender?: string): void => {
      auditIfRelease(state, message, sender);
      state.apply(message);
      answers.received(message);
    };
    setHandler(defineSignal<[unknown, string?]>(LEDGER_SIGNAL), receive, {
      description: 'Internal: news of a machine',
    });
    setHandler(ledgerQuery, () => state.entries.map(withoutMemories), { description: 'The machines that are out' });
    if (state.isEmpty) return;

    // Either helper ends only if somebody has reset this run or ended the keeper. The next run starts both afresh.
    let hasLostHelper = false;
    const lost = (): boolean => (hasLostHelper = true);
    watchLedger(workflowInfo().runId).then(lost, lost);
    executeChild(LEDGER_KEEPER_WORKFLOW, {
      workflowId: `rackhand-ledger-keeper:${uuid4()}`,
      staticSummary: 'Starts the ledger again if it is terminated',
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    }).then(lost, lost);

    const isOver = (): boolean => state.isEmpty || hasLostHelper || isHistoryFull();
    keepWatchingRoom(state.bookings).then(lost, lost);
    answers.keepSending().catch(lost);
    const hasNews = (): boolean => state.entries.some(({ leftOut }) => leftOut && !leftOut.announced);
    while (!isOver()) {
      await condition(() => isOver() || hasNews());
      // The watch's heartbeats are rare, so news that stays unannounced is the first sign that its worker has died.
      if (!isOver() && !(await condition(() => isOver() || !hasNews(), ANNOUNCE_WITHIN))) lost();
    }
    if (!state.isEmpty) await continueAsNew(pack({ ...state.state, untold: answers.untold }));
  });
}

/** Temporal cancels it when its ledger's run closes, in whatever way. */
export async function ledgerKeeper(): Promise<void> {
  await condition(() => false).catch(() => undefined);
  const ledgerId = workflowInfo().parent?.workflowId;
  if (ledgerId)
    await locally('Start the ledger again if need be', (activities) => activities.reviveLedger({ ledgerId }));
}

/** A message that names an earlier record releases nothing. */
function auditIfRelease(state: Ledger, message: unknown, sender?: string): void {
  if (!isMessage(message) || message.type !== 'mended' || !message.releasedBy) return;
  const { machine, leftOut } = state.find(message.machine.id) ?? {};
  if (!machine || leftOut?.by.runId !== message.runId) return;
  const { cloud, ...target } = machine;
  const record = { leftOutBy: leftOut.by.workflowId, why: leftOut.why };
  audit('Machine released', 'release', { ...actorOf(message.releasedBy, sender), cloud, target, ...record });
}

function isHistoryFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > HISTORY_LIMIT.events || historySize > HISTORY_LIMIT.bytes;
}

/** They mean nothing to people, and those of a thousand Nodes would not fit in an answer. */
function withoutMemories({ machine, outings, leftOut }: LedgerEntry): LedgerEntry {
  const shown = <T extends Outing>(outing: T): T => ({
    ...outing,
    hooks: outing.hooks.map(({ spec, mark }) => ({ spec, mark })),
  });
  return { machine, outings: outings.map(shown), leftOut: leftOut && shown(leftOut) };
}
