import { bareId } from '../contract/ids';
import { jsonBytes } from '../contract/text';
import { hookTitle, type HookSpec } from '../hooks';
import { Bookings, isRoomMessage } from './bookings';
import { isMachine, isRun } from './ledger-shapes';
import { joinedHooks } from './owed-hooks';
import { type Check, isFlag, isName, isRunId, isText, isTime, listOf, oneOf, optional, shape } from './shapes';
import type { LedgerEntry, LedgerMessage, LedgerState, LeftOut, Outing } from './stored/ledger';

const MAX_MESSAGE_BYTES = 200_000;

/** Which machines of one endpoint are out, and who has room. The workflow and those who read its history apply the same messages. */
export class Ledger {
  readonly bookings: Bookings;
  private readonly byId: Map<string, LedgerEntry>;

  constructor({ entries, ...room }: LedgerState = { entries: [] }) {
    this.byId = new Map(entries.map((entry) => [bareId(entry.machine.id), entry]));
    this.bookings = new Bookings(room);
  }

  get state(): LedgerState {
    const { all, tallies } = this.bookings;
    return { entries: this.entries, bookings: all, tallies: Object.fromEntries(tallies) };
  }

  get entries(): LedgerEntry[] {
    return [...this.byId.values()];
  }

  get isEmpty(): boolean {
    return this.byId.size === 0 && this.bookings.isEmpty;
  }

  find(id: string): LedgerEntry | undefined {
    return this.byId.get(bareId(id));
  }

  /** Ignores what is no message. */
  apply(message: unknown): void {
    if (isMessage(message)) this.note(message);
    else if (isRoomMessage(message) && jsonBytes(message) <= MAX_MESSAGE_BYTES) this.bookings.apply(message);
    else return;
    // A new request waits for a census, so a burst of them costs no decisions.
    if (message.type !== 'ask') this.bookings.settle(() => this.entries);
  }

  private note(message: LedgerMessage): void {
    const { machine } = message;
    const entry = after(message, { outings: [], ...this.find(machine.id), machine });
    if (message.type === 'enter') {
      const limits = this.bookings.of(message.outing.by.runId)?.claims.flatMap((claim) => claim.limits);
      const controlPlanes = limits?.filter(({ type }) => type === 'control-plane');
      if (controlPlanes?.length) entry.limits = controlPlanes;
    }
    if (entry.leftOut || entry.outings.length > 0) this.byId.set(bareId(machine.id), entry);
    else this.byId.delete(bareId(machine.id));
  }
}

function after(message: LedgerMessage, entry: LedgerEntry): LedgerEntry {
  const { outings, leftOut } = entry;
  const without = (runId: string): Outing[] => outings.filter(({ by }) => by.runId !== runId);
  const unless = (runId?: string): LeftOut | undefined => (leftOut?.by.runId === runId ? undefined : leftOut);
  switch (message.type) {
    case 'enter':
      return { ...entry, outings: [...without(message.outing.by.runId), message.outing] };
    case 'leave':
      return { ...entry, outings: without(message.runId), leftOut: unless(message.putsBack) };
    case 'left-out':
      return { ...entry, outings: without(message.leftOut.by.runId), leftOut: merged(leftOut, message.leftOut) };
    case 'cut-short': {
      const { runId, why, at: since, unmarked } = message;
      const outing = outings.find(({ by }) => by.runId === runId);
      if (!outing) return entry;
      const hooks = outing.hooks.map((hook) => (unmarked ? { ...hook, mark: undefined } : hook));
      return { ...entry, outings: without(runId), leftOut: merged(leftOut, { ...outing, hooks, since, why }) };
    }
    case 'mended':
      return { ...entry, leftOut: unless(message.runId) };
    case 'announced':
      return leftOut?.by.runId === message.runId ? { ...entry, leftOut: { ...leftOut, announced: true } } : entry;
  }
}

/** The machine still owes the hooks that it was left out under before. A reset, a retry or the same cause is no news. */
function merged(earlier: LeftOut | undefined, later: LeftOut): LeftOut {
  if (!earlier) return later;
  const isNews = earlier.by.workflowId !== later.by.workflowId && earlier.why !== later.why;
  const announced = isNews ? undefined : earlier.announced;
  const hooks = joinedHooks(earlier.hooks, later.hooks);
  return { ...later, hooks, since: earlier.since, announced, maintains: earlier.maintains ?? later.maintains };
}

function isSpec(value: unknown): boolean {
  try {
    return isText(hookTitle(value as HookSpec));
  } catch {
    return false;
  }
}

const outing = {
  by: isRun,
  hooks: listOf(shape({ spec: isSpec, mark: optional(isName) })),
  since: isTime,
  tenancy: optional(isText),
};

const bodies: Record<LedgerMessage['type'], Check> = {
  enter: shape({ outing: shape(outing) }),
  leave: shape({ runId: isRunId, putsBack: optional(isRunId) }),
  'left-out': shape({
    leftOut: shape({ ...outing, why: isText, toldAs: optional(isText) }),
  }),
  'cut-short': shape({ runId: isRunId, why: isText, at: isTime, unmarked: optional(isFlag) }),
  mended: shape({ runId: isRunId }),
  announced: shape({ runId: isRunId }),
};

const hasHead = shape<Pick<LedgerMessage, 'type' | 'machine'>>({
  type: oneOf(...Object.keys(bodies)),
  machine: isMachine,
});

export function isMessage(value: unknown): value is LedgerMessage {
  return hasHead(value) && bodies[value.type](value) && jsonBytes(value) <= MAX_MESSAGE_BYTES;
}
