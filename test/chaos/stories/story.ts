import type { Effect } from '../../../src/contract/effects';
import type { Sandbox } from '../../../src/sandbox';
import type { Mishap } from '../plan';
import type { Random } from '../random';
import type { WindowKind } from '../windows';

export type Input = Record<string, unknown>;

export interface Request {
  workflow: string;
  input: Input;
  /** Left out, chance decides. */
  mishap?: Mishap;
  /** A fleet's maintenance window, which is worked out when it starts. */
  window?: WindowKind;
  /** Called once it waits for room. */
  onWait?(): void;
}

/** One server, or a few, and the requests that contend for them. */
export interface Story {
  cloud: string;
  /** What the sandbox and the locks call its servers. */
  ids: string[];
  /** All its requests, if they are not drawn from `next`. */
  requests?: Request[];
  next?(): Request;
  /** Those that a request may list in `approvedEffects`. */
  effects?: Effect[];
  /** Shows a state that no client knows, and returns the way back. */
  obscure?(): () => void;
  /** The share of its requests that have hooks. */
  hooked?: number;
  fleet?: Input;
  /** Changes the cloud between a fleet's plan and its approval. */
  drift?(): void;
  /** Runs beside the requests, until they have ended. */
  manager?: Manager;
  site?: Site;
  /** Its cloud is frozen until its first request waits for the thaw. */
  isFrozen?: boolean;
}

export interface Site {
  /** Also that of its policy, and of a command that is its own. */
  name: string;
  policy?: object;
  /** Its command is redefined between the plan and the approval. */
  editsCommand?: boolean;
  /** Breaks a machine that is at rest, and returns the way back, which is false while the machine is busy. */
  breakDown(id: string): (() => boolean) | undefined;
}

export interface Manager {
  input: { host: Input; desired: Input & { power: string } };
  /** For `setDesired`. */
  changes: Input[];
  hasPower(power: string): boolean;
  /** Somebody ends the tenancy and begins another, so quickly that no read sees the host free. */
  missTeardown?(): boolean;
}

export type Teller = (sandbox: Sandbox, random: Random) => Story;
export type Menu = [weight: number, workflow: string, input: () => Input][];

export const RETRY = { initialInterval: 50, maximumInterval: 400 };
export const UNKNOWN = 'realigning';
export const POWERS = ['on', 'off', 'reboot'] as const;

export const choosing = (random: Random, menu: Menu) => (): Request => {
  const [workflow, input] = random.weighted(menu.map(([weight, ...choice]) => [weight, choice] as const));
  return { workflow, input: input() };
};

/** Only something at rest is obscured, and only until it changes by itself. */
export const obscuring =
  <Key extends string>(resource: Record<Key, string>, key: Key, resting: string[], busy = () => false) =>
  () => {
    const real = resource[key];
    if (!resting.includes(real) || busy()) return () => undefined;
    resource[key] = UNKNOWN;
    return () => void (resource[key] === UNKNOWN && (resource[key] = real));
  };

/** The journal has changes only, so it is told how things began, and what no simulator records. */
export function note({ journal }: Sandbox, resource: string, facts: Record<string, string | undefined>) {
  for (const [field, to = null] of Object.entries(facts))
    journal.recordChange({ service: 'chaos', resource, field, from: null, to, cause: 'added' });
}
