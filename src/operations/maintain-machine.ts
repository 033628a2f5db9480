import { HOUR } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { runOf } from '../model/commands';
import { effectsOf, mayBeRunning, stopOf } from '../model/effects';
import { observingOf } from '../model/goals';
import {
  dependentSteps,
  type Found,
  fromListing,
  named,
  type Plan,
  planOf,
  requireExisting,
  throwIfRefused,
} from '../model/plans';
import type { MachineRef } from '../model/stored/commands';
import type { HostPower, ServerPower } from '../model/stored/goal';
import { defineSchemas, type InputOf, type Operation, serverDefaults } from './definition';

const MAX_COMMANDS = 20;

const schemas = defineSchemas(({ z, onExisting, serverId, hostId, label, flag, commonResult }) => ({
  input: z
    .strictObject({
      ...onExisting,
      serverId: serverId.optional(),
      hostId: hostId.optional(),
      onlyIf: label.optional().describe('A check of rackhand.yaml; if it says no, nothing is done'),
      run: z
        .array(label)
        .max(MAX_COMMANDS, `must list at most ${MAX_COMMANDS} commands`)
        .optional()
        .describe('Commands of rackhand.yaml, which run in order until one fails'),
      reboot: flag('Reboot after the commands'),
      rebootIf: label.optional().describe('A check that is asked after the commands; if it says yes, reboot'),
    })
    .refine((input) => (input.serverId === undefined) !== (input.hostId === undefined), {
      message: 'give exactly one of serverId and hostId',
    })
    .refine(({ reboot, rebootIf }) => !reboot || !rebootIf, { message: 'give only one of reboot and rebootIf' })
    .refine(({ run, reboot, rebootIf }) => run?.length || reboot || rebootIf, {
      message: 'give a command in run, or reboot or rebootIf',
    }),
  result: z.object({
    outcome: z.enum(['maintained', 'unchanged', 'planned']),
    ...commonResult,
    serverId: z.string().optional(),
    hostId: z.string().optional(),
    rebooted: z.boolean().optional(),
  }),
}));

type Input = InputOf<typeof schemas>;
type Target = { serverId?: string; hostId?: string };

export const maintainMachine: Operation<typeof schemas> = {
  schemas,
  defaults: { ...serverDefaults, timeout: 4 * HOUR },
  words: {
    title: (given) => `maintain ${machineOf(given).kind} ${machineOf(given).id}`,
    action: () => 'maintain',
    shows: [],
  },
  target: machineOf,
  goals: (input) => [
    observingOf(machineOf(input).kind, machineOf(input).id),
    ...(mayReboot(input) ? [powerGoal(input, 'reboot')] : []),
  ],
  work: (input) => ({
    commands: input.run,
    checks: input.rebootIf ? [input.rebootIf] : undefined,
    onlyIf: input.onlyIf,
    rebootIf: input.rebootIf,
    reboots: mayReboot(input),
  }),
  plan,
  atMost(given, { target, dryRun: { effects } }) {
    // A no in the plan is final.
    if (given.onlyIf && effects?.length === 0) return [];
    const digestOf = (name: string): string | undefined => effects?.find(({ command }) => command === name)?.digest;
    const runs = (given.run ?? []).map((name) => runOf(target, { name: name.trim(), digest: digestOf(name.trim()) }));
    return mayReboot(given) ? [...runs, stopOf(target, effects)] : runs;
  },
  isTeardown: false,
  repeat: { hazard: () => 'may have run a command or sent the reboot already' },
  selection: {
    kinds: ['server', 'host'],
    found: (_input, listed) => ({ target: fromListing(listed) }),
    needsRunning: () => true,
    singleTargetFields: () => [],
  },
  tenancy: false,
  volumes: false,
  delayedBy: false,
  neverNull: ['onlyIf', 'run', 'reboot', 'rebootIf'],
  canonical: ({ run = [] }) => ({ run }),
};

export function machineOf({ serverId, hostId = '' }: Target): Pick<MachineRef, 'kind' | 'id'> {
  return serverId ? { kind: 'server', id: serverId } : { kind: 'host', id: hostId };
}

export function mayReboot({ reboot, rebootIf }: { reboot?: boolean; rebootIf?: string }): boolean {
  return !!(reboot || rebootIf);
}

export function powerGoal({ serverId, hostId = '' }: Target, power: 'on' | 'reboot'): ServerPower | HostPower {
  return serverId ? { kind: 'serverPower', serverId, power } : { kind: 'hostPower', hostId, power };
}

/** `later` has the reboot's goal, if that was observed. */
function plan(input: Input, found: Found): Plan {
  const { target, later: [rebooting = target] = [], work, wasLeftOut } = found;
  const { kind, id } = machineOf(input);
  throwIfRefused(target);
  requireExisting(target, true);
  if (work?.unneeded) return { steps: [`Nothing to do. ${work.unneeded}`], effects: [], writes: false };
  const isOff = !mayBeRunning(target.facts);
  if (isOff && !wasLeftOut) throw new Refusal('Conflict', 'it is not running; start it with setPower first');

  const machine = named(kind, id, target, input.cloud);
  const resource = { kind, id: target.facts.id ?? id, name: target.facts.name };
  const reboot = powerGoal(input, 'reboot');
  const stop = effectsOf(reboot, { ...target.facts, power: 'on', dependents: [] }, ['stop']);
  const condition = input.rebootIf ? `, if check "${input.rebootIf}" then says yes` : '';
  return planOf(found, [
    isOff && { text: `Start ${machine}, which was left out` },
    ...(work?.commands ?? []).map((command) => ({
      text: `Run command "${command.name}" on ${machine}`,
      effects: [runOf(resource, command)],
    })),
    ...(mayReboot(input)
      ? [{ text: `Reboot ${machine}${condition}`, effects: stop }, ...dependentSteps(reboot, rebooting)]
      : []),
  ]);
}
