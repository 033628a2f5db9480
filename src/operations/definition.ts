import type { z } from 'zod';
import { HOUR, MINUTE } from '../contract/duration';
import type { Effect, ResourceKind } from '../contract/effects';
import type * as fields from '../contract/fields';
import type { Selection } from '../contract/fleet-input';
import type * as hosts from '../contract/hosts';
import type * as inputs from '../contract/inputs';
import type * as results from '../contract/results';
import { hostRetry, type RetryPolicy, serverRetry } from '../model/backoff';
import type { Found, Plan } from '../model/plans';
import type { WorkNames } from '../model/stored/commands';
import type { MemberEnding } from '../model/stored/fleet';
import type { Goal, PowerRequest } from '../model/stored/goal';
import type { Facts } from '../model/stored/observation';

/** zod, and the fields that operations share. */
export type Fields = { z: typeof z } & typeof fields & typeof hosts & typeof inputs & typeof results;
type Schemas = (fields: Fields) => { input: z.ZodObject; result: z.ZodObject };

/** Workflows load the definitions and must not load zod. So it is passed in, by the code that needs the schemas. */
export const defineSchemas = <Own extends Schemas>(schemas: Own): Own => schemas;

export type InputOf<Own extends Schemas> = z.output<ReturnType<Own>['input']>;
export type Operation<Own extends Schemas> = { schemas: Own } & Definition<
  InputOf<Own>,
  InputOf<Own> | z.input<ReturnType<Own>['input']>
>;

/**
 * All that shared code knows of an operation. No safeguard is optional.
 *
 * `Input` is parsed. `Given` is valid, but may be as the caller wrote it: without defaults, and with null for absent.
 */
export interface Definition<Input, Given> {
  defaults: { timeout: number; retry: RetryPolicy };
  words: Words<Given>;
  target(given: Given): Target;
  /** The goals that must be possible. `marker` is a UUID for what the run would create. */
  goals(input: Input, marker: string): Goal[];
  /** Set if it uses commands or checks. Its plan is then given `work`. */
  work?(input: Input): WorkNames;
  /** What it will do, for a dry run, a real run and a selection alike. Throws the refusal that the run would meet. */
  plan(input: Input, found: Found): Plan;
  /** Every effect that it could have once the earlier members of its fleet have changed its target. */
  atMost(given: Given, situation: Situation): Effect[];
  /** Its purpose is to delete or wipe its target. */
  isTeardown: boolean;
  repeat: RepeatRules<Input>;
  /** False if a selection cannot run it. */
  selection: SelectionRules<Input, Given> | false;
  /** False if it never changes who has a host. */
  tenancy: TenancyRules<Given> | false;
  /** False if it names no volume. A fleet orders its members by these. */
  volumes: VolumeRules<Given> | false;
  /** The field, if any, that delays an effect to a time that no maintenance window can bound. */
  delayedBy: (keyof Given & string) | false;
  /** Its own fields whose absence can lose data or take more down. A null there is refused. */
  neverNull: (keyof Given & string)[];
  /** Set if changing the power is all that it does. */
  power?: (given: Given) => PowerRequest;
  /** One spelling for each field that has several, so that equal jobs get equal digests. */
  canonical?(input: Input): object;
}

export interface Target {
  kind: ResourceKind;
  /** As the caller spelt it. Missing for a host that is yet to be chosen. */
  id?: string;
  /** `id` is the name for a record that may not exist yet. */
  isNew?: boolean;
}

export interface Words<Given> {
  /** Completes "Could not …". */
  title(given: Given): string;
  /** Replaces the title in the summary of a workflow that the SDK starts. Neither may throw on invalid text. */
  summary?(given: Given): string;
  /** Stands beside the target's name in a plan. */
  action(given: Given): string;
  /** The fields that the name and the action show, so that a plan need not list them. */
  shows: (keyof Given & string)[];
  /** Whether its wipe leaves the disks as they are. */
  skipsErasing?(given: Given): boolean;
}

/** What a fleet knows of a member before its turn. */
export interface Situation {
  target: { kind: ResourceKind; id: string; name?: string };
  /** What its dry run found, before any member had run. */
  dryRun: Pick<MemberEnding, 'effects' | 'fromServerId'>;
  /** The earlier members on its server or host, or on the volume that it moves. */
  earlier: { serverId?: string; volume?: VolumeWork }[];
  /** The only tenancy that it may end, if that is known. */
  tenancy?: string;
}

/** For a run that Temporal has retried or reset. */
export interface RepeatRules<Input> {
  /** Why it must not go on if an earlier run may have written. Completes "its earlier run …". */
  hazard(input: Input, now: { plan: Plan; facts: Facts; firstSeen?: Facts }): string | undefined;
  /** The fields that hold it to what the first run saw. */
  narrow?(input: Input, firstSeen: Facts): Partial<Input>;
  /** It finds the host that an earlier run made or chose by its marker. */
  findsByMarker?: boolean;
  /** Separate requests with the same key share their marker. */
  key?(input: Input): string | undefined;
}

export interface SelectionRules<Input, Given> {
  kinds: ResourceKind[];
  /** What `plan` would be given, as far as a listing reveals it. In doubt, there is work to do. */
  found(input: Input, listed: Facts): Found;
  /** Whether it skips a machine that is off, which may be held or stopped on purpose. */
  needsRunning(given: Partial<Given>): boolean;
  /** The fields that would be right for one match at most. This input is not yet validated. */
  singleTargetFields(input: Record<string, unknown>): string[];
  /** The fields that it takes from `select`. */
  inherits?(select: Selection): Partial<Input> | undefined;
}

export interface TenancyRules<Given> {
  /** Whether it would end the tenancy that it finds. */
  ends(given: Partial<Given>): boolean;
  /** The only one that its caller lets it end. */
  expected(given: Given): string | undefined;
  /** The fields that let it end this tenancy and no other. */
  limitTo(given: Given, tenancy: string): Partial<Given>;
  /** The tenancy that it left on the host, if it changed that. */
  after(ending: MemberEnding): string | undefined;
}

export interface VolumeWork {
  id: string;
  becomes: 'attached' | 'detached' | 'deleted';
  serverId?: string;
}

export interface VolumeRules<Given> {
  work?(given: Given): VolumeWork;
  /** Its detach is followed by an attach. */
  moves?: boolean;
  /** Those that it deletes along with its target. */
  listed?(given: Given): string[];
  /** The fields that take these volumes off that list. */
  without?(given: Given, isLeftOut: (id: string) => boolean): Partial<Given>;
}

export const serverDefaults = { timeout: 30 * MINUTE, retry: serverRetry };
export const hostDefaults = { timeout: 24 * HOUR, retry: hostRetry };

/** Its goals are states, which can be reached twice. */
export const safeToRepeat = { hazard: (): undefined => undefined };

/** A machine does not show that it has been stopped once already. */
export function secondStop({ effects }: Plan): string | undefined {
  return effects.some(({ action }) => action === 'stop') ? 'may have stopped the machine already' : undefined;
}
