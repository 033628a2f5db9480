import { effectsAhead } from '../model/effects';
import { dependentSteps, fromListing, named, planOf } from '../model/plans';
import { defineSchemas, hostDefaults, type Operation, secondStop } from './definition';

const schemas = defineSchemas(({ z, onExisting, hostId, commonResult, hardware }) => ({
  input: z.strictObject({ ...onExisting, hostId }),
  result: z.object({
    outcome: z.enum(['inspected', 'planned']),
    ...commonResult,
    hostId: z.string(),
    hardware: hardware.optional(),
  }),
}));

export const inspectHost: Operation<typeof schemas> = {
  schemas,
  defaults: hostDefaults,
  words: { title: ({ hostId }) => `inspect host ${hostId}`, action: () => 'inspect', shows: [] },
  target: ({ hostId }) => ({ kind: 'host', id: hostId }),
  goals: ({ hostId }) => [{ kind: 'hostInspected', hostId }],
  plan({ cloud, hostId }, found) {
    const host = named('host', hostId, found.target, cloud);
    const goal = { kind: 'hostInspected', hostId } as const;
    const text = `Boot idle ${host} to read its hardware, leaving its disks untouched`;
    return planOf(found, [{ text, effects: effectsAhead(goal, found.target) }, ...dependentSteps(goal, found.target)]);
  },
  atMost: () => [],
  isTeardown: false,
  repeat: { hazard: (_, { plan }) => secondStop(plan) },
  selection: {
    kinds: ['host'],
    found: (_, listed) => ({ target: fromListing(listed) }),
    needsRunning: () => false,
    singleTargetFields: () => [],
  },
  tenancy: false,
  volumes: false,
  delayedBy: false,
  neverNull: [],
};
