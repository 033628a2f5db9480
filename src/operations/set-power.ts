import { MINUTE } from '../contract/duration';
import { effectsAhead, isErasure, stopOf } from '../model/effects';
import { SHUTDOWN_MS } from '../model/goals';
import { dependentSteps, erasureSteps, fromListing, isReached, named, planOf } from '../model/plans';
import type { HostPower, ServerPower } from '../model/stored/goal';
import type { LedgerMachine } from '../model/stored/ledger';
import { capitalised } from '../model/ui-text';
import { defineSchemas, type InputOf, type Operation, serverDefaults } from './definition';

const schemas = defineSchemas(({ z, onExisting, serverId, hostId, flag, commonResult }) => ({
  input: z
    .strictObject({
      ...onExisting,
      serverId: serverId.optional(),
      hostId: hostId.optional(),
      power: z.enum(['on', 'off', 'reboot']).describe('Rebooting something that is off starts it'),
      force: flag('Cut the power at once, without asking the system to shut down'),
    })
    .refine(({ force, power }) => !force || power !== 'on', { message: 'force needs power off or reboot' })
    .refine((input) => (input.serverId === undefined) !== (input.hostId === undefined), {
      message: 'give exactly one of serverId and hostId',
    }),
  result: z.object({
    outcome: z.enum(['changed', 'unchanged', 'planned']),
    ...commonResult,
    serverId: z.string().optional(),
    hostId: z.string().optional(),
  }),
}));

type Input = InputOf<typeof schemas>;

export const setPower: Operation<typeof schemas> = {
  schemas,
  defaults: serverDefaults,
  words: {
    title: ({ power, serverId, hostId }) => `${verbFor(power)} ${serverId ? `server ${serverId}` : `host ${hostId}`}`,
    action: ({ power }) => verbFor(power),
    shows: ['power'],
  },
  target: ({ serverId, hostId }) => (serverId ? { kind: 'server', id: serverId } : { kind: 'host', id: hostId }),
  goals: (input) => [powerOf(input)],
  plan(input, found) {
    const { target } = found;
    const machine = named(
      input.serverId ? 'server' : 'host',
      input.serverId ?? input.hostId ?? '',
      target,
      input.cloud,
    );
    if (isReached(target)) return planOf(found, []);
    const goal = powerOf(input);
    const effects = effectsAhead(goal, target);
    const text = `${capitalised(verbFor(input.power))} ${machine}${effects.length > 0 ? howPowerGoes(input) : ''}`;
    const own = effects.filter((effect) => !isErasure(effect));
    const plan = planOf(found, [{ text, effects: own }, ...erasureSteps(effects), ...dependentSteps(goal, target)]);
    // A start is no effect, so nothing else in the plan would tell of it.
    const starts = input.power === 'reboot' && target.facts.power === 'off';
    return starts ? { ...plan, warning: 'It was found off, and a reboot starts it.' } : plan;
  },
  atMost: ({ power }, { target, dryRun }) => (power === 'on' ? [] : [stopOf(target, dryRun.effects)]),
  isTeardown: false,
  repeat: { hazard: ({ power }) => (power === 'reboot' ? 'may have sent the reboot already' : undefined) },
  selection: {
    kinds: ['server', 'host'],
    found: ({ power }, listed) => ({ target: fromListing(listed, listed.power === power) }),
    needsRunning: ({ power }) => power === 'reboot',
    singleTargetFields: () => [],
  },
  tenancy: false,
  volumes: false,
  delayedBy: false,
  neverNull: [],
  power: ({ power }) => power,
};

export const powerPhases = { on: 'powering-on', off: 'powering-off', reboot: 'rebooting' } as const;

/** The job that puts back a machine that is left out under these hooks. */
export function jobToPutBack({ cloud, kind, id }: LedgerMachine, hooks?: object[]): object {
  return { workflow: 'setPower', input: { cloud, [`${kind}Id`]: id, power: 'on', hooks } };
}

function verbFor(power: Input['power']): string {
  return power === 'reboot' ? power : `power ${power}`;
}

export function powerOf({ serverId, hostId = '', power, force }: Input): ServerPower | HostPower {
  return serverId ? { kind: 'serverPower', serverId, power, force } : { kind: 'hostPower', hostId, power, force };
}

function howPowerGoes({ force, serverId }: Input): string {
  if (force) return ', cutting its power at once';
  if (serverId) return '';
  return `, cutting its power only if its system cannot be asked to shut down, or takes over ${SHUTDOWN_MS / MINUTE} minutes`;
}
