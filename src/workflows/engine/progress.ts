import type { SearchAttributeUpdatePair } from '@temporalio/common';
import { defineSignal, setCurrentDetails, setHandler, upsertSearchAttributes } from '@temporalio/workflow';
import { type Status, statusQuery } from '../../contract/messages';
import { type SearchAttributeName, searchAttributes } from '../../contract/search-attributes';
import { jsonBytes } from '../../contract/text';
import { CALL_ERROR_SIGNAL } from '../../model/stored/activities';
import type { Caller } from '../../model/stored/lock';
import type { Observation } from '../../model/stored/observation';
import { capitalised, inert, withoutFullStop } from '../../model/ui-text';

const callErrorSignal = defineSignal<[unknown]>(CALL_ERROR_SIGNAL);

/** Everything that a workflow shows of itself: the `status` query, the UI's current details, search attributes. */
export class Progress {
  status: Status = { phase: 'starting', errorCount: 0 };
  lastObservation?: Observation;
  /** What the workflow is for, such as "terminate server 1234". */
  title = '';
  caller?: Caller;
  onChange?: () => void;
  private readonly resources = new Set<string>();
  private registered: string[] = [];
  private readonly indexed = new Map<string, string | undefined>();

  constructor() {
    setHandler(statusQuery, () => this.status, { description: 'What the workflow is doing, and why' });
    const onCallError = (error: unknown): void => {
      if (error === null || typeof error === 'string') this.set({ lastCallError: error?.slice(0, 2000) });
    };
    setHandler(callErrorSignal, onCallError, { description: 'Internal: calls to the provider are failing' });
  }

  useSearchAttributes(registered: string[]): void {
    this.registered = registered;
  }

  /** Makes the workflow findable by these IDs and names. */
  concerns(...ids: (string | undefined)[]): void {
    for (const id of ids) if (id !== undefined) this.resources.add(id);
  }

  knownAs({ id, name }: { id?: string; name?: string }): void {
    this.status = { ...this.status, name };
    this.concerns(id, name);
  }

  saw({ state, failure, message }: Observation): void {
    this.set({ providerState: state, providerMessage: failure?.reason ?? message, lastCallError: undefined });
  }

  set(change: Partial<Status>): void {
    this.status = { ...this.status, ...change };
    setCurrentDetails(this.details());
    if (change.phase !== undefined || 'errorType' in change) this.index();
    this.onChange?.();
  }

  private details(): string {
    const { status, caller } = this;
    const { providerMessage = '', errorMessage } = status;
    const isRepeated = errorMessage?.includes(withoutFullStop(providerMessage));
    const providerState = [status.providerState, !isRepeated && providerMessage].filter(Boolean).join(': ');
    const rows: [string, string | undefined][] = [
      ['Result', status.summary],
      ['Name', status.name],
      ['Cloud', caller?.cloud],
      ['Phase', status.phase],
      ['Now', status.activity],
      ['Provider says', providerState],
      ['Failed attempts', status.errorCount > 0 ? String(status.errorCount) : undefined],
      [status.phase === 'failed' ? 'Failure' : 'Last failure', errorMessage && `${status.errorType}: ${errorMessage}`],
      ['Next retry', status.nextRetryAt?.replace(/T(.{8}).*/, ' $1 UTC')],
      ['Held until', status.holdUntil?.replace(/T(.{8}).*/, ' $1 UTC')],
      ['Calls are failing', status.lastCallError],
      ['Lock holder', status.lockHolder],
      ['Ahead in the queue', status.waitingFor === status.lockHolder ? undefined : status.waitingFor],
      ['Requested by', caller?.requestedBy],
      ['Approved by', caller?.approvedBy],
      ['Reason', caller?.reason],
    ];
    const lines = rows.flatMap(([name, value]) => (value ? [`- **${name}:** ${inert(value)}`] : []));
    return [`### ${inert(capitalised(this.title || 'checking the input'))}`, '', ...lines].join('\n');
  }

  /** An upsert costs a history event, so only changes are sent. */
  private index(): void {
    const values: Partial<Record<SearchAttributeName, string | string[]>> = {
      RackhandCloud: this.caller?.cloud,
      RackhandResource: this.resources.size > 0 ? indexable([...this.resources]) : undefined,
      RackhandPhase: this.status.phase,
      RackhandErrorType: this.status.errorType,
    };
    const changes: SearchAttributeUpdatePair[] = [];
    for (const [name, value] of Object.entries(values)) {
      const text = JSON.stringify(value) as string | undefined;
      if (!this.registered.includes(name) || this.indexed.get(name) === text) continue;
      if (typeof value === 'string' && !fitsIndex(value)) continue;
      this.indexed.set(name, text);
      const key = { name, type: searchAttributes[name as SearchAttributeName] };
      changes.push({ key, value: value ?? null } as SearchAttributeUpdatePair);
    }
    if (changes.length > 0) upsertSearchAttributes(changes);
  }
}

/** A value over Temporal's 255 bytes would block the workflow. */
function fitsIndex(value: string): boolean {
  return value.length * (/^[ -~]*$/.test(value) ? 1 : 4) <= 255;
}

/** So would a list over 2 KB. The server comes first, so only the last of very many volumes are left out. */
function indexable(values: string[]): string[] {
  let bytes = 0;
  return values.filter((value) => fitsIndex(value) && (bytes += jsonBytes(value) + 1) <= 1500);
}
