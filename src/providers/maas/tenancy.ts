import { CallFailure } from '../errors';
import { annotationOf, hasTenant, type Machine } from './machine';
import type { ObservedMachine } from './observed';
import { digestOf } from './revision';
import { isAmong, isChanging } from './status';

const DERIVED_PREFIX = 'maas-';

/**
 * The name of the machine's occupation. One that we began is named by its marker: the `agent_name`, which can be
 * tested but not read, so an annotation and the allocation's comment repeat it. Any other is named by a digest of
 * the owner and the event that began it. If `expected` is a name for this occupation, that is the one returned.
 */
export async function tenancyOf(observed: ObservedMachine, expected?: string | null): Promise<string | undefined> {
  const { api, machine, read } = observed;
  if (!hasTenant(machine)) return undefined;
  const annotation = annotationOf(machine);
  // Nothing is decided while MAAS is at work, so those polls skip the check.
  if (annotation && annotation === expected && read.purpose === 'poll' && isChanging(machine.status)) return expected;

  if (expected && isDerived(expected) && expected === (await derivedTenancy(observed))) return expected;
  // An occupation that we took up keeps its derived name, which a retry then allocates under.
  if (expected && (await api.hasAgentName(machine.id, expected, read))) return expected;

  // A copy may have outlived its occupation, so `agent_name` has the last word for as long as MAAS keeps it.
  const holds = async (copy: string): Promise<boolean> =>
    !keepsAgentName(machine) || (copy !== expected && (await api.hasAgentName(machine.id, copy, read)));
  if (annotation && (await holds(annotation))) return annotation;
  const { marker, showsRelease, occupationId } = await observed.log();
  // A release that MAAS takes back leaves the tenant in place, without its `agent_name`.
  if (marker && (showsRelease || (await holds(marker)))) return marker;
  // Only a release that ends wipes the annotation, so it stands unless the log tells of another allocation.
  if (annotation && occupationId === 0) return annotation;
  return derivedTenancy(observed);
}

export function isDerived(tenancy: string): boolean {
  return tenancy.startsWith(DERIVED_PREFIX);
}

/** MAAS clears `agent_name` on entering Releasing, which marking a machine broken does too. */
export function keepsAgentName({ status }: Machine): boolean {
  return !isAmong(status, 'Releasing', 'Releasing failed', 'Broken');
}

async function derivedTenancy(observed: ObservedMachine): Promise<string> {
  const { api, machine, read } = observed;
  const { occupationId, endsVacant } = await observed.log();
  // The log is read after the machine. A release between the two would make up a tenant that never was.
  if (endsVacant) {
    const again = await api.machine(machine.id, { ...read, purpose: 'act' });
    if (again?.status !== machine.status || again.owner !== machine.owner) {
      throw new CallFailure(`Machine ${observed.label} changed hands while it was being read`, { harmless: true });
    }
  }
  return DERIVED_PREFIX + digestOf(machine.id, machine.owner, occupationId);
}
