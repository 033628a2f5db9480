import type { HostSpec } from '../contract/hosts';
import { isReached, planOf } from '../model/plans';
import type { HostRecorded } from '../model/stored/goal';
import { defineSchemas, hostDefaults, type Operation, safeToRepeat } from './definition';

const schemas = defineSchemas(({ z, commonInput, hostSpec, commonResult }) => ({
  input: z.strictObject({ ...commonInput, ...hostSpec.shape }),
  result: z.object({
    outcome: z.enum(['registered', 'adopted', 'updated', 'already-registered', 'planned']),
    ...commonResult,
    hostId: z.string().optional().describe('Missing only from the plan for a new host'),
  }),
}));

export const registerHost: Operation<typeof schemas> = {
  schemas,
  defaults: hostDefaults,
  words: { title: ({ name }) => `register host ${name}`, action: () => 'register', shows: ['name'] },
  target: ({ name }) => ({ kind: 'host', id: name, isNew: true }),
  goals: (input, marker) => [recordOf(input, marker)],
  /** `later` has the record's details, if there is a record. */
  plan({ cloud, name, bmc, adopt }, found) {
    const seen = found.later?.[0] ?? found.target;
    if (isReached(seen)) return planOf(found, []);
    return planOf(found, [
      seen.next.kind === 'step' && { text: `${seen.next.summary} (on ${cloud})` },
      { text: `Check that the BMC at ${bmc.address} answers, leaving disks and power untouched` },
      adopt && seen.facts.stage !== 'provisioned' && { text: `Adopt host ${name} as it runs` },
    ]);
  },
  atMost: () => [],
  isTeardown: false,
  repeat: { ...safeToRepeat, findsByMarker: true },
  selection: false,
  tenancy: false,
  volumes: false,
  delayedBy: false,
  neverNull: ['adopt'],
};

export function recordOf(
  { name, bmc, bootMac, architecture, resourceClass, tags, zone, adopt }: HostSpec,
  marker: string,
): HostRecorded {
  return { kind: 'hostRecorded', host: { name, bmc, bootMac, architecture, resourceClass, tags, zone, adopt }, marker };
}
