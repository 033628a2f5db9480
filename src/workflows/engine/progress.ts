import { defineSignal, setCurrentDetails, setHandler } from '@temporalio/workflow';
import { bareId } from '../../contract/ids';
import { type Phase, type Status, statusQuery } from '../../contract/messages';
import { oneLine } from '../../contract/text';
import { CALL_ERROR_SIGNAL } from '../../model/stored/activities';
import { ACTIVITY_SIGNAL } from '../../model/stored/commands';
import type { Caller } from '../../model/stored/lock';
import type { Identity, Observation } from '../../model/stored/observation';
import { troubleQuery, type TroubleReport, TroubleTracker } from '../../model/trouble';
import { withNames } from '../../model/ui-text';
import { isLock } from './activities';
import { roughTime } from './clock';
import { detailsOf } from './details';
import { SearchIndex } from './search-index';

const callErrorSignal = defineSignal<[unknown]>(CALL_ERROR_SIGNAL);
const activitySignal = defineSignal<[unknown, unknown?]>(ACTIVITY_SIGNAL);
const NEEDY_PHASES: Phase[] = ['failed', 'awaiting-approval', 'backing-off', 'resting', 'halting'];

/** Everything that a workflow shows of itself: the `status` query, the UI's current details, search attributes. */
export class Progress {
  status: Status = { phase: 'starting', errorCount: 0 };
  lastObservation?: Observation;
  /** What the workflow is for, such as "terminate server 1234". */
  title = '';
  caller?: Caller;
  dryRun = false;
  /** The result's outcome, `failed` or `cancelled`. Nothing changes once the run has one. */
  outcome?: string;
  onChange?: () => void;
  readonly index = new SearchIndex();
  private readonly trouble = new TroubleTracker(isLock());
  private readonly resources = new Set<string>();
  private readonly names = new Map<string, string>();

  constructor() {
    setHandler(statusQuery, () => this.status, { description: 'What the workflow is doing, and why' });
    setHandler(troubleQuery, () => this.troubleReport, {
      description: 'Internal: since when it is blocked or failing',
    });
    const onCallError = (error: unknown): void => {
      if (error === null || typeof error === 'string') this.set({ lastCallError: error?.slice(0, 2000) });
    };
    setHandler(callErrorSignal, onCallError, { description: 'Internal: calls to the provider are failing' });
    const onActivity = (line: unknown, isBlocked?: unknown): void => {
      if (typeof line !== 'string') return;
      const activity = oneLine(line, 2000);
      if (isBlocked === true) this.blocked(activity);
      else this.set({ activity });
    };
    setHandler(activitySignal, onActivity, { description: 'Internal: the last line of a command or a check' });
  }

  /** A refused dry run has failed at nothing. */
  get countedOutcome(): string | undefined {
    return this.dryRun ? 'planned' : this.outcome;
  }

  /** Makes the workflow findable by these IDs and names. */
  concerns(...ids: (string | undefined)[]): void {
    for (const id of ids) if (id) this.resources.add(id);
  }

  /** Notes all that a resource answers to, beside the ID that was asked for. */
  met(askedAs: string, { id = askedAs, name, aliases = [] }: Identity): void {
    if (!name) return;
    for (const spelling of [askedAs, id]) this.names.set(bareId(spelling), name);
    this.concerns(name, ...aliases);
  }

  knownAs({ id, name }: { id?: string; name?: string }): void {
    this.status = { ...this.status, name };
    this.concerns(id, name);
  }

  named(text: string): string {
    return withNames(text, this.names);
  }

  saw({ state, failure, message, next }: Observation): void {
    this.trouble.saw(next);
    this.set({ providerState: state, providerMessage: failure?.reason ?? message, lastCallError: undefined });
  }

  /** Shows an activity that needs a person if it lasts. */
  blocked(activity: string): void {
    this.trouble.blockedActivity = activity;
    this.set({ activity });
  }

  pausedForRoom(activity: string, since: number): void {
    this.trouble.lacksRoom(since);
    this.set({ phase: 'waiting-for-room', activity, needsPerson: true, nextRetryAt: undefined });
  }

  set(change: Partial<Status>): void {
    if (this.outcome === undefined) this.show(change);
  }

  end(outcome: string, change: Partial<Status>): void {
    this.outcome = outcome;
    this.show(change);
  }

  private show(change: Partial<Status>): void {
    const { phase, errorType } = (this.status = { ...this.status, ...change });
    const { index, resources, needsPerson } = this;
    this.trouble.update(this.status, roughTime());
    setCurrentDetails(detailsOf(this));
    if (change.phase !== undefined || 'errorType' in change || this.attentionHasChanged(change)) {
      index.update({
        RackhandCloud: this.caller?.cloud || undefined,
        RackhandResource: resources.size > 0 ? this.namesFirst() : undefined,
        RackhandPhase: phase,
        RackhandErrorType: errorType,
        RackhandOutcome: this.countedOutcome,
        RackhandAttention: needsPerson,
      });
    }
    this.onChange?.();
  }

  private get troubleReport(): TroubleReport | null {
    const { current } = this.trouble;
    if (!current || this.dryRun) return null;
    return { ...current, why: this.named(current.why), title: this.named(this.title), cloud: this.caller?.cloud };
  }

  private attentionHasChanged(change: Partial<Status>): boolean {
    return 'lastCallError' in change && this.index.isOutdated('RackhandAttention', this.needsPerson);
  }

  /** A long list is cut, and must not lose the target's name to the IDs of its volumes. */
  private namesFirst(): string[] {
    const { name } = this.status;
    return [...new Set([...(name ? [name] : []), ...this.resources])];
  }

  private get needsPerson(): boolean {
    const { phase, lastCallError, leftBehind = [], outOfService = false, fleet } = this.status;
    if (this.dryRun) return false;
    if (NEEDY_PHASES.includes(phase) || this.status.needsPerson) return true;
    if (this.outcome === undefined) return lastCallError !== undefined;
    if (this.outcome === 'cancelled') return leftBehind.length > 0 || outOfService;
    return this.outcome === 'abandoned' || this.outcome === 'halted' || (fleet?.failed ?? 0) > 0;
  }
}
