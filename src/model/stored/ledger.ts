import type { QueryDefinition } from '@temporalio/common';
import type { Attribution } from '../../contract/fleet';
import type { NotifyEvent } from '../../contract/notify';
import type { HookSpec } from '../../hooks';
import type { HookNote } from '../../hooks/definition';
import type { Booking, RoomMessage, Tally } from './bookings';
import type { LedgerMachine, LedgerRun } from './ledger-parties';
import type { Packed } from './packed';
import type { Limit } from './room';

// Everything here is in histories: only add to it.

export const LEDGER_WORKFLOW = 'ledger';
export const LEDGER_KEEPER_WORKFLOW = 'ledgerKeeper';
export const LEDGER_SIGNAL = 'ledgerMessage';

/** The machines that are out. */
export const ledgerQuery = { type: 'query', name: 'machines' } as QueryDefinition<LedgerEntry[]>;

/** One for each endpoint. */
export function ledgerIdFor(scope: string): string {
  return `rackhand-ledger:${scope.slice(0, 200)}`;
}

export type { LedgerMachine, LedgerRun };

export interface LedgerHook extends HookNote {
  spec: HookSpec;
}

/** An operation that has the machine out, and has not said how it ended. */
export interface Outing {
  by: LedgerRun;
  hooks: LedgerHook[];
  /** In epoch milliseconds. */
  since: number;
  /** The host's tenant, unless the run itself may free the host. Once that has gone, the host has been given back. */
  tenancy?: string;
  /** It runs commands, so that a machine which merely runs is not yet healthy. */
  maintains?: boolean;
}

/** `hooks` are all that the machine must pass to be put back. With none, it only has to run. */
export interface LeftOut extends Outing {
  /** One line for people. */
  why: string;
  /** The operation tells this event itself, so its webhooks need no `needs-attention`. */
  toldAs?: NotifyEvent;
  announced?: boolean;
}

/** It has an outing, is left out, or both. There are several outings only while one is in a hold. */
export interface LedgerEntry {
  machine: LedgerMachine;
  outings: Outing[];
  leftOut?: LeftOut;
  /** The control plane that it is part of. No census could tell that of a machine whose Node has gone. */
  limits?: Limit[];
}

/** The ledger's argument. */
export interface LedgerState {
  entries: LedgerEntry[];
  /** In order of arrival. */
  bookings?: Booking[];
  /** By the limit's key. */
  tallies?: Record<string, Tally>;
  /** The runs that may not have had their last answer. Left out, all. */
  untold?: string[];
}

/** Nothing else changes the ledger, so its state can be worked out from its history. Each is harmless to repeat. */
export type LedgerMessage = { machine: LedgerMachine } & (
  | { type: 'enter'; outing: Outing }
  /** `runId` has ended well, or has changed nothing. */
  | { type: 'leave'; runId: string; putsBack?: string }
  | { type: 'left-out'; leftOut: LeftOut }
  /** `runId` has closed without a word. `unmarked` says that none of its marks is in place. */
  | { type: 'cut-short'; runId: string; why: string; at: number; unmarked?: boolean }
  /** These two name the run that left it out, as `putsBack` does, so that they cannot touch a later record. */
  | { type: 'mended'; runId: string; releasedBy?: Attribution }
  | { type: 'announced'; runId: string }
);

/** All but the watches are local. */
export interface LedgerActivities {
  findLeftOut(request: { ledgerId: string; id: string }): Promise<LeftOut | null>;
  /** Starts the ledger if need be. */
  tellLedger(request: { ledgerId: string; message: LedgerMessage | RoomMessage }): Promise<void>;
  /** Starts a ledger again that was terminated while some machine was out. */
  reviveLedger(request: { ledgerId: string }): Promise<void>;
  /** Notices runs that were cut short and machines that were mended, and announces. Ends with the ledger's run `runId`. */
  watchLedger(request: { runId: string }): Promise<void>;
  /** Does the same more keenly, and sends the censuses, for as long as anybody waits for room. */
  watchRoom(request: object): Promise<void>;
}

export type LedgerArgument = Packed<LedgerState>;
