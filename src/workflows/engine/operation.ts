import { uuid4 } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import type { Freeze } from '../../contract/freeze';
import type { Phase } from '../../contract/messages';
import { retryPolicy } from '../../model/backoff';
import { consentTo, planChange } from '../../model/effects';
import { displaces, freezeWarning } from '../../model/freeze';
import { limitSentences } from '../../model/limits';
import { dryRunOf, type Found, type Plan } from '../../model/plans';
import type { Validation } from '../../model/stored/activities';
import type { Intent } from '../../model/stored/lock';
import type { Membership } from '../../model/stored/membership';
import type { Claim } from '../../model/stored/room';
import { type AnyOperation, type CommonInput, type OperationName, operationNamed } from '../../operations';
import type { Target } from '../../operations/definition';
import { destinationOf } from '../../operations/fleet/members';
import type { Input, Parsed, Result, WorkflowName } from '../../operations/schemas';
import { endReads } from './activities';
import { auditOperationPlan } from './audit';
import { Context } from './context';
import { Cover, describeLimits } from './cover';
import { Deadline } from './deadline';
import { refusalOrRethrow } from './failures';
import type { Gate, WriteGate } from './gate';
import { HeldBack } from './held-back';
import { Hooks } from './hooks';
import { LastReads } from './last-reads';
import type { LockHandle, LockOptions } from './lock/handle';
import { withLock } from './lock/with-lock';
import { FleetDuties, membershipIn } from './fleet-duties';
import { LedgerLink } from './ledger-link';
import { nameWhileQueued } from './queued-name';
import { Repeat } from './repeat';
import type { Subject } from './report';
import { awaitThaw, holdBackIfFrozen, showFreeze } from './thaw';
import { unwinding } from './undo';

export type Workflow<Name extends WorkflowName> = (input: Input<Name>) => Promise<Result<Name>>;

/** The skeleton adds the fields that all results have. */
export type OwnResult<Name extends OperationName> = Omit<Result<Name>, 'cloud'>;

/** What is particular to one operation, once its input is valid. Its pure half is its definition in `operations/`. */
export interface Story<Name extends OperationName> {
  /** Missing if there is nothing to guard. */
  lock?: LockOptions;
  /** The phase from its turn on. */
  phase?: Phase;
  /** Reads all that the plan needs, and changes nothing. */
  observe(lock?: LockHandle): Promise<Found>;
  /** The result's own fields in a dry run. */
  planned(found: Found): Omit<OwnResult<Name>, 'outcome'>;
  apply(found: Found, execution: Execution): Promise<OwnResult<Name>>;
  /** For what comes before the lock is taken, or after it has been let go. */
  around?(turn: (lock?: LockOptions) => Promise<OwnResult<Name>>): Promise<OwnResult<Name>>;
}

/** What `apply` works with, once the plan has been checked and the hooks have run. */
export interface Execution {
  gate: WriteGate;
  plan: Plan;
  lock?: LockHandle;
  deadline: Deadline;
  member: FleetDuties;
}

/** It may read, to turn a name into an ID or to note a tenancy. It may narrow `input` by what it learns. */
type Prepare<Name extends OperationName> = (
  context: Context,
  input: Parsed<Name>,
  valid: Validation & {
    id: string;
    marker: string;
    gate: Gate;
    member: FleetDuties;
    isLeftOut: () => Promise<boolean>;
  },
) => Story<Name> | Promise<Story<Name>>;

/** The one skeleton of all operations. */
export function operation<Name extends OperationName>(name: Name, prepare: Prepare<Name>): Workflow<Name> {
  return async (...given: unknown[]) => {
    const context = new Context();
    const { args, membership } = membershipIn(context, given);
    context.notifier.isMember = membership !== undefined && !membership.notifies;
    let run: Operation<Name> | undefined;
    try {
      run = new Operation(context, name, await context.validateInput(name, args, membership !== undefined), membership);
      const result = await run.run(prepare);
      context.report.succeed(result);
      return result;
    } catch (error) {
      await run?.lastReads.ofWhatIsStale(error);
      await run?.ledger.endWithoutHooks({ error });
      throw context.report.fail(error, context.cancelled);
    } finally {
      await context.notifier.ended();
      await endReads(context);
    }
  };
}

class Operation<Name extends OperationName> {
  readonly ledger: LedgerLink;
  readonly lastReads: LastReads;
  private readonly definition: AnyOperation;
  private readonly target: Target;
  private readonly deadline: Deadline;
  private readonly cover: Cover;
  /** Each turn has its own. */
  private hooks: Hooks;
  private readonly member: FleetDuties;
  private readonly repeat: Repeat;
  /** Its expectation ends when the operation begins to change the target. */
  private gate: Gate;
  private warning?: string;

  constructor(
    private readonly context: Context,
    name: Name,
    private readonly input: Parsed<Name> & CommonInput,
    membership: Membership | undefined,
  ) {
    const definition = (this.definition = operationNamed(name));
    const target = (this.target = definition.target(input));
    const { defaults } = definition;
    const { timeout = defaults.timeout, approvedEffects, dryRun } = input;
    const { serverId = destinationOf({ workflow: name, input }), volumeId, hostId, reservationId } = input as Subject;
    context.about(definition.words.title(input), { serverId, volumeId, hostId, reservationId });
    context.evidence.target = { kind: target.kind };
    context.retry.policy = retryPolicy(defaults.retry, input.retry);
    context.progress.concerns(target.id);
    context.progress.set({ effects: [] });
    // Counted from the start, so that a request which found no worker in time is not carried out late.
    this.deadline = new Deadline(context, timeout, context.since + timeout);
    this.member = new FleetDuties(context, membership);
    const consent = this.member.narrow({ dryRun, effects: approvedEffects && consentTo(approvedEffects) });
    this.gate = {
      consent,
      expectation: { expect: input.expect, select: this.member.select },
    };
    this.repeat = new Repeat(context, definition.repeat, input);
    this.ledger = new LedgerLink(context, input, definition.power?.(input));
    this.cover = new Cover(context, this.ledger, input, definition.power?.(input));
    this.lastReads = new LastReads(context, () => this.gate, input as Subject);
    this.hooks = this.newHooks();
    context.ignoresFreeze = input.ignoreFreeze === true;
  }

  private newHooks(): Hooks {
    const { context, input, gate, deadline, ledger } = this;
    const power = this.definition.power?.(input);
    return new Hooks(context, input, power, gate.consent, deadline, ledger, this.cover, () =>
      this.lastReads.ofTarget(),
    );
  }

  async run(prepare: Prepare<Name>): Promise<Result<Name>> {
    const { context, input, definition, deadline, member } = this;
    const own: { outcome: string; warning?: string } = await deadline
      .limit(async () => {
        await this.repeat.recall();
        const marker = context.has('earlierRuns') ? this.repeat.firstRunId : uuid4();
        const { id, isNew } = this.target;
        const valid = await context.validate({
          goals: definition.goals(input, marker),
          id: isNew ? undefined : id,
          idempotencyKey: definition.repeat.key?.(input),
          hooks: input.hooks,
          onlyStarts: (definition.power?.(input) === 'on' && !this.hooks.any && context.has('ledger')) || undefined,
          onlyReboots: (definition.power?.(input) === 'reboot' && !this.hooks.any) || undefined,
          work: definition.work?.(input),
          dryRun: (input.dryRun && !context.notifier.isMember) || undefined,
          mayReadMachine: true,
        });
        this.repeat.keyMarker = valid.keyMarker;
        this.cover.hasPolicies = valid.hasPolicies === true && context.has('ledger');
        this.cover.hasHostPolicies = valid.hasHostPolicies === true && context.has('ledger');
        this.ledger.scope = context.room.scope = valid.scope;
        this.ledger.mustEnter = valid.entersLedger === true;
        this.ledger.wasLeftOut = valid.wasLeftOut === true;
        const newStory = async (): Promise<Story<Name>> =>
          prepare(context, input, {
            ...valid,
            id: valid.canonicalId ?? id ?? '',
            marker,
            gate: this.gate,
            member,
            isLeftOut: () => this.ledger.read().then(() => this.ledger.leftOut !== undefined),
          });
        const story = await newStory();
        if (input.dryRun) return this.dryRun(story, valid.freeze);
        return member.inWindow(() => this.inTurns(story, newStory));
      })
      .catch((error: unknown) => member.skipOrRethrow(error));
    await this.lastReads.ofWhatIsStale();
    await this.ledger.endWithoutHooks(undefined);
    const { effects, target, unhealthy } = context.evidence;
    const warning =
      [
        unhealthy && `It stays out: ${unhealthy}.`,
        this.ledger.warning,
        own.warning,
        target?.facts?.warning,
        this.warning,
      ]
        .filter(Boolean)
        .join(' ') || undefined;
    const { outcome, ...rest } = own;
    return { outcome, ...context.where, name: target?.name, effects, ...rest, warning, unhealthy } as Result<Name>;
  }

  private async dryRun(story: Story<Name>, freeze: Freeze | undefined): Promise<OwnResult<Name>> {
    const { progress } = this.context;
    if (progress.status.phase !== 'planning') progress.set({ phase: 'planning' });
    const { found, plan } = await this.check(story);
    const told = dryRunOf(plan);
    const frozen = freeze && this.isStoppedByFreeze(plan) && freezeWarning(freeze, this.context.ignoresFreeze);
    const { policies } = this.cover;
    const limits = this.context.has('ledger') ? await describeLimits(this.context, this.hooks.claims) : undefined;
    return {
      outcome: 'planned',
      ...story.planned(found),
      ...told,
      effects: this.hooks.withEffects(told.effects),
      warning: [frozen, this.hooks.warning].filter(Boolean).join(' ') || undefined,
      steps: [...limitSentences(limits), ...this.hooks.around(told.steps)],
      policies: policies.length > 0 ? policies : undefined,
      limits,
      needsApproval: [found.target, ...(found.later ?? [])].some(({ facts }) => facts.needsApproval) || undefined,
    } as OwnResult<Name>;
  }

  /** A turn that is held back leaves nothing behind. The run waits with no lock and no cordon, and begins afresh. */
  private async inTurns(first: Story<Name>, newStory: () => Promise<Story<Name>>): Promise<OwnResult<Name>> {
    const { context, gate, member, deadline } = this;
    let missed: Claim[] = [];
    let timesWithoutRoom = 0;
    for (let story = first; ; story = await newStory()) {
      const turn = (lock = story.lock): Promise<OwnResult<Name>> =>
        this.withRoom(story, missed, () => this.inTurn(story, lock));
      try {
        return await (story.around?.(turn) ?? turn());
      } catch (error) {
        if (!(error instanceof HeldBack)) throw error;
        if (context.evidence.hookNotUndone) throw new Refusal('HookFailed', error.message);
        this.gate = gate;
        this.hooks = this.newHooks();
        member.beginAgain();
        if (error.by.cause === 'room') {
          // A policy may have come to cover the machine since the run began. Room is waited for as the turn begins.
          this.cover.hasPolicies = true;
          missed = error.by.claims ?? [];
          await context.room.backOff(++timesWithoutRoom, error.by.why, (wait) => member.waiting(deadline, wait));
          continue;
        }
        const { freeze } = error.by;
        showFreeze(context, freeze);
        await member.waiting(deadline, () => awaitThaw(context, freeze));
      }
    }
  }

  /** `missed` is what the last turn was held back for, which no plan may have shown. */
  private async withRoom<T>(story: Story<Name>, missed: Claim[], turn: () => Promise<T>): Promise<T> {
    const { context, member, deadline } = this;
    const claims = [...(await this.foreseenClaims(story)), ...missed];
    const limits = claims.flatMap((claim) => claim.limits);
    return context.room.during(claims, turn, {
      inTurns: this.target.kind === 'volume',
      waiting: (wait) => member.waiting(deadline, wait, limits),
    });
  }

  /** Another run may have the lock, so a refusal here is no verdict. The plan under the lock gives that. */
  private async foreseenClaims(story: Story<Name>): Promise<Claim[]> {
    const { context, hooks, member, definition, input } = this;
    const mayDisrupt = definition.power?.(input) !== 'on';
    if (!context.has('room') || !mayDisrupt || !(hooks.mayHaveLimits || member.limit)) return [];
    const claims = await this.check(story).then(
      () => this.claims,
      (error: unknown) => (refusalOrRethrow(error), []),
    );
    member.isRepair = false;
    return claims;
  }

  /** Each machine that the latest plan disrupts, with all its limits. */
  private get claims(): Claim[] {
    const { limit } = this.member;
    return this.hooks.claims.map((claim) => (limit ? { ...claim, limits: [...claim.limits, limit] } : claim));
  }

  private inTurn(story: Story<Name>, options: LockOptions | undefined): Promise<OwnResult<Name>> {
    const { context, hooks, deadline, member } = this;
    const stopNaming = nameWhileQueued(context, this.target.id);
    const turn = async (lock?: LockHandle): Promise<OwnResult<Name>> => {
      stopNaming();
      if (hooks.any && lock?.serverDown) await lock.startServer();
      if (story.phase) context.progress.set({ phase: story.phase });
      let { found, plan } = await this.check(story, lock);
      if (hooks.any && this.isStoppedByFreeze(plan)) await holdBackIfFrozen(context);
      if (context.has('room')) context.room.require(this.claims);
      auditOperationPlan(context, hooks.withEffects(plan.effects));
      // Hooks can take hours, so what was observed before them is observed again.
      if (await hooks.before(lock)) ({ found, plan } = await this.check(story, lock));
      member.begin();
      const { consent } = this.gate;
      this.gate = { consent };
      const lastCheck = (): Promise<void> => {
        member.refuseIfClosed();
        return hooks.confirm();
      };
      const gate = { consent, startBy: member.startBy, admit: hooks.admit.bind(hooks), lastCheck };
      const result = await story.apply(found, { gate, plan, lock, deadline, member });
      hooks.outcome = result.outcome;
      return result;
    };
    if (!options) return unwinding(context, turn);
    const supersedes = options.intent === 'teardown' && context.has('planFirst');
    const beforeQueueing = supersedes ? () => this.checkBeforeQueueing(story) : undefined;
    return withLock(context, { ...options, beforeQueueing }, turn).finally(stopNaming);
  }

  /** Observes and plans, and refuses all that can be known to fail. */
  private async check(story: Story<Name>, lock?: LockHandle): Promise<{ found: Found; plan: Plan }> {
    const { context, input, definition } = this;
    if (lock) await this.repeat.recall(lock.ticket);
    const found = await story.observe(lock);
    if (!context.has('planFirst') && !input.dryRun) return { found, plan: { steps: [], effects: [], writes: true } };

    if (this.member.skipsAsOff(found.target.facts, lock?.serverDown)) {
      await this.ledger.read();
      this.member.isRepair = this.ledger.leftOut !== undefined;
    }
    this.member.requireRunning(found.target.facts, lock?.serverDown);
    const plan = definition.plan(input, found);
    const change = planChange(plan.effects, this.gate.consent.effects);
    if (change) throw new Refusal('PlanChanged', change);
    this.repeat.check(found, plan);
    this.warning = plan.warning;
    await this.hooks.plan(plan);
    return { found, plan };
  }

  /** A teardown supersedes nobody if it finds nothing, must wait, or is bound to be refused for another cause than their work. */
  private async checkBeforeQueueing(story: Story<Name>): Promise<Intent> {
    await this.check(story).catch((error: unknown) => {
      const facts = this.context.evidence.target?.facts;
      const isBusy = facts?.stage === 'busy' || facts?.power === 'changing';
      if (!(error instanceof Refusal && error.type === 'Conflict' && isBusy) || this.gate.expectation?.expect)
        throw error;
    });
    if (this.context.evidence.target?.facts?.exists === false) return 'work';
    await holdBackIfFrozen(this.context);
    if (this.context.has('room')) this.context.room.require(this.claims);
    return 'teardown';
  }

  private isStoppedByFreeze({ effects, writes }: Plan): boolean {
    return effects.length > 0 || (writes && this.definition.goals(this.input, '').some(displaces));
  }
}
