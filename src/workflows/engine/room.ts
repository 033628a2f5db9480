import { CancellationScope, condition, defineSignal, log, setHandler, workflowInfo } from '@temporalio/workflow';
import { DAY, MINUTE, SECOND } from '../../contract/duration';
import { messageOf } from '../../contract/text';
import { backoffMs, serverRetry } from '../../model/backoff';
import { describeBlockers, joinedClaims, isRoomAnswer, lacking } from '../../model/claims';
import { limitTitle } from '../../model/limits';
import {
  controlPlaneMarkerId,
  type NoRoom,
  ROOM_SIGNAL,
  type RoomAnswer,
  type RoomEnding,
  type RoomMessage,
} from '../../model/stored/bookings';
import type { Clearance } from '../../model/stored/hold-back';
import type { ControlPlaneLimit } from '../../model/stored/kubernetes';
import { ledgerIdFor } from '../../model/stored/ledger';
import type { Claim } from '../../model/stored/room';
import { awaitMarker, locally, type Run } from './activities';
import { roughTime } from './clock';
import type { Evidence } from './evidence';
import { HeldBack } from './held-back';
import { startMarker } from './marker';
import type { Progress } from './progress';
import { pause, stopIfCancelled } from './scopes';

const roomSignal = defineSignal<[unknown]>(ROOM_SIGNAL);
/** Nobody can tell a run that its place has gone if the ledger was deleted, or the run was reset after it had closed. */
const ASK_AGAIN_MS = { first: 15 * MINUTE, most: DAY };
/** A run may be held back once to learn that it needs room, and once by bad luck, before it has to pause. */
const HELD_BACK_FREELY = 2;
const ASK_LATER = { initialInterval: 5 * SECOND, backoffCoefficient: 3, maximumInterval: 15 * MINUTE };

interface Taking {
  /** The machines go down one after another. */
  inTurns?: boolean;
  /** Goes around the wait, if there is one. */
  waiting?: (wait: () => Promise<void>) => Promise<void>;
}

/** A run's room under the limits of its machines. It is taken before any lock, so whoever has a lock never queues for it. */
export class Room {
  /** The endpoint, once the input has been checked. */
  scope = '';
  private number = 0;
  /** What it has asked for, and not given back. */
  private claims: Claim[] = [];
  private answer?: RoomAnswer;
  private marker?: CancellationScope;
  private isNeeded = true;
  private pausedSince = 0;

  constructor(private readonly context: Run & { progress: Progress; evidence: Evidence }) {}

  /** Goes with each write and command. */
  get clearance(): Clearance {
    if (!this.isNeeded) return { needsNoRoom: true };
    return this.claims.length > 0 ? { roomOf: workflowInfo().runId } : {};
  }

  /** Takes the room, and gives it back once `turn` has undone its hooks and let go of its lock. */
  async during<T>(claims: Claim[], turn: () => Promise<T>, taking: Taking): Promise<T> {
    const { evidence } = this.context;
    let ending: RoomEnding | undefined;
    try {
      await this.take(claims, taking);
      const result = await turn();
      const { power, stage = 'provisioned' } = evidence.target?.facts ?? {};
      const isBack = power === 'on' && stage === 'provisioned' && !evidence.outOfService && this.claims.length === 1;
      ending = evidence.effects.length === 0 ? 'untouched' : isBack ? 'healthy' : undefined;
      return result;
    } catch (error) {
      // After a last check that found no room, the ledger must count again before it grants any.
      const isOutdated = error instanceof HeldBack && error.by.cause === 'room';
      if (evidence.effects.length === 0 && !isOutdated) ending = 'untouched';
      throw error;
    } finally {
      await this.giveBack(ending);
    }
  }

  /** Returns once every limit of these claims has room. However it ends, `giveBack` is owed. */
  async take(wanted: Claim[], { inTurns, waiting = (wait) => wait() }: Taking = {}): Promise<void> {
    const claims = joinedClaims(wanted);
    if (claims.length === 0) return;
    await stopIfCancelled();
    if (this.number++ === 0)
      setHandler(roomSignal, (answer) => this.receive(answer), { description: "Internal: the ledger's answer" });
    this.claims = claims;
    this.answer = undefined;
    await this.ask(inTurns);
    await this.until(() => this.answer !== undefined, inTurns);
    if (this.isGranted && (await this.markControlPlane())) return;
    try {
      await waiting(async () => {
        await this.until(() => this.isGranted, inTurns);
        const markerId = controlPlaneMarkerId(this.controlPlane?.cluster ?? '');
        while (!(await this.markControlPlane()))
          await awaitMarker(this.context, 'Wait for the control plane', markerId);
      });
    } finally {
      this.showEnd();
    }
  }

  /**
   * For a run that has been held back for room so many `times`. The ledger may go on granting what the last check
   * refuses, as when two workers have different policies, and each turn runs the hooks again.
   */
  async backOff(times: number, why: string, waiting: Taking['waiting'] = (wait) => wait()): Promise<void> {
    if (times <= HELD_BACK_FREELY) return;
    const activity = `Waiting for room: it was held back ${times} times, last because ${why}`;
    this.context.progress.set({ phase: 'waiting-for-room', activity, needsPerson: true, nextRetryAt: undefined });
    const ms = backoffMs(ASK_LATER, times - HELD_BACK_FREELY, 0);
    await waiting(() => pause(ms, 'Pause before asking for room again')).finally(() => this.showEnd());
  }

  /** For work that is under way, and so cannot end its turn. It keeps its room and its locks. */
  async pauseInTurn(times: number, why: string): Promise<void> {
    if (times === 1) this.pausedSince = roughTime();
    this.context.progress.pausedForRoom(`Waiting for room to go on, because ${why}`, this.pausedSince);
    await pause(backoffMs(serverRetry, times, 0), 'Pause before counting the room again').finally(() => this.showEnd());
  }

  /** Ends the turn unless the room that was taken covers these claims. */
  require(claims: Claim[]): void {
    const missing = lacking(this.claims, claims);
    if (missing) throw new HeldBack({ cause: 'room', why: `it has no room under ${limitTitle(missing)}`, claims });
  }

  /** The ledger sees the run close, and then takes back whatever it has not heard about. */
  async giveBack(ending?: RoomEnding): Promise<void> {
    if (this.claims.length === 0) return;
    this.claims = [];
    this.marker?.cancel();
    this.marker = undefined;
    await this.tell('Give the room back', { type: 'give-back', runIds: [workflowInfo().runId], ending }).catch(
      (error: unknown) => log.warn('The ledger was not told that the room is free', { error: messageOf(error) }),
    );
  }

  /** A server in a hold takes no room, and nor does its deletion. */
  giveBackForGood(): Promise<void> {
    this.isNeeded = false;
    return this.giveBack();
  }

  private get isGranted(): boolean {
    return this.answer?.state === 'granted';
  }

  private get controlPlane(): ControlPlaneLimit | undefined {
    return this.claims.flatMap(({ limits }) => limits).find((limit) => limit.type === 'control-plane');
  }

  private receive(answer: unknown): void {
    if (!isRoomAnswer(answer) || answer.number !== this.number || this.claims.length === 0 || this.isGranted) return;
    this.answer = answer;
    if (answer.state === 'waiting') this.show(answer);
  }

  private show({ blockedBy, needsPerson }: NoRoom): void {
    const activity = `Waiting for room: ${describeBlockers(blockedBy)}`;
    this.context.progress.set({ phase: 'waiting-for-room', activity, blockedBy, needsPerson, nextRetryAt: undefined });
  }

  private showEnd(): void {
    this.context.progress.set({ phase: 'planning', activity: undefined, blockedBy: undefined, needsPerson: undefined });
  }

  private async until(isDone: () => boolean, inTurns: boolean | undefined): Promise<void> {
    const isLost = (): boolean => this.answer?.state === 'lost';
    for (let ms = ASK_AGAIN_MS.first; isLost() || !isDone(); ms = Math.min(2 * ms, ASK_AGAIN_MS.most)) {
      if (!isLost()) await condition(() => isLost() || isDone(), ms, { summary: 'Wait for room' });
      if (isLost()) this.answer = undefined;
      if (!isDone()) await this.ask(inTurns);
    }
  }

  private async ask(inTurns: boolean | undefined): Promise<void> {
    const { workflowId, runId, workflowType: workflow } = workflowInfo();
    const { number, claims } = this;
    await this.tell('Ask for room', {
      type: 'ask',
      request: { by: { workflowId, runId, workflow }, number, claims, inTurns },
    });
    await stopIfCancelled();
  }

  /** A cluster may span endpoints, whose ledgers do not know of each other. False if another run has its marker. */
  private async markControlPlane(): Promise<boolean> {
    const limit = this.controlPlane;
    if (!limit) return true;
    const markerId = controlPlaneMarkerId(limit.cluster);
    // A cancelled run keeps it until its hooks are undone.
    const scope = new CancellationScope({ cancellable: true, parent: new CancellationScope({ cancellable: false }) });
    if (await scope.run(() => startMarker('controlPlaneMarker', markerId, 'Marks a control-plane Node as out'))) {
      this.marker = scope;
      return true;
    }
    const other = await locally('Find who has a control-plane Node out', (each) => each.findManager({ markerId }));
    const why = `one of its Nodes is out${other ? ` for ${other.workflowId}` : ''}`;
    this.show({ blockedBy: [{ id: markerId, name: limitTitle(limit), why }] });
    return false;
  }

  private tell(summary: string, message: RoomMessage): Promise<void> {
    return locally(summary, (each) => each.tellLedger({ ledgerId: ledgerIdFor(this.scope), message }));
  }
}
