import type { Secrets } from '../../config/secrets';
import type { HostSpec } from '../../contract/hosts';
import type { HostObserved, HostRegistered } from '../../model/stored/goal';
import { type Refuse, sentStep } from '../../model/stored/observation';
import type { LiveObservation, Read, PerformableStep } from '../cloud';
import { CallFailure } from '../errors';
import { gone, reached, refuse, noEffects, step } from '../next';
import type { MaasApi } from './api';
import { isBmcOutdated, powerFieldsOf } from './bmc';
import { macAddressesOf } from './machine';
import { askBmc } from './power';
import { bmcRecordErrorOf, holderOf } from './record';
import { lastSent, notFound, ObservedMachine } from './observed';
import { tenancyOf } from './tenancy';

export async function hostObserved(
  api: MaasApi,
  secrets: Secrets,
  goal: HostObserved,
  read: Read,
): Promise<LiveObservation> {
  const machine = await api.machine(goal.hostId, read);
  if (!machine) return gone(reached);
  const observed = new ObservedMachine(api, machine, read);
  const bmcOutdated = goal.host && (await isBmcOutdated(observed, goal.host.bmc, secrets));
  return observed.observation(reached, { facts: { tenancy: await tenancyOf(observed), bmcOutdated } });
}

export async function hostRegistered(
  api: MaasApi,
  secrets: Secrets,
  goal: HostRegistered,
  read: Read,
): Promise<LiveObservation> {
  const machine = await api.machine(goal.hostId, read);
  if (!machine) return notFound(goal.hostId);
  const observed = new ObservedMachine(api, machine, read);
  const conflict = await conflictOf(observed, goal.host);
  if (conflict) return observed.observation(conflict);

  const bmcOutdated = await isBmcOutdated(observed, goal.host.bmc, secrets);
  const facts = { bmcOutdated };
  if (!bmcOutdated) return observed.observation(needsVerifying(observed) ? verifyStep(observed) : reached, { facts });
  const update = step('update-bmc', `Update the BMC details of machine ${observed.label}`, noEffects, async (call) =>
    api.update(machine.id, await powerFieldsOf(goal.host.bmc, secrets), call, (reply) =>
      bmcRecordErrorOf(reply, goal.host.bmc),
    ),
  );
  return observed.observation(machine.locked ? observed.refuseLocked() : update, { facts });
}

async function conflictOf(
  { api, machine, label, read }: ObservedMachine,
  { bootMac, adopt }: HostSpec,
): Promise<Refuse | undefined> {
  if (adopt && machine.status === 'New') {
    return refuse(
      'Conflict',
      `Machine ${label} is recorded as New, and MAAS adopts a host only when an administrator creates its record.`,
    );
  }
  const macs = macAddressesOf(machine);
  if (bootMac === undefined || macs.includes(bootMac)) return undefined;
  if (macs.length > 0)
    return refuse('Conflict', `Machine ${label} has the MAC address ${macs.join(', ')}, not ${bootMac}.`);
  // An IPMI machine may have no interface until it is commissioned.
  const holder = await holderOf(api, bootMac, read);
  return (
    holder &&
    refuse('Conflict', `The MAC address ${bootMac} already belongs to machine ${holder.id} (${holder.hostname}).`)
  );
}

/** MAAS accepts any BMC details without trying them, and the power that it shows may be from before they changed. */
function needsVerifying({ read: { sentSteps } }: ObservedMachine): boolean {
  const verified = sentStep(sentSteps, 'verify');
  const updated = lastSent(sentSteps, 'update-bmc');
  return !verified || (!!updated && sentSteps.indexOf(updated) > sentSteps.indexOf(verified));
}

function verifyStep(observed: ObservedMachine): PerformableStep {
  return step('verify', `Check that MAAS reaches the BMC of machine ${observed.label}`, noEffects, async (call) => {
    try {
      await askBmc(observed, call);
      return {};
    } catch (error) {
      // A query changes nothing, and one whose reply was lost must not pass for an answer.
      throw error instanceof CallFailure ? new CallFailure(error.message, { ...error.options, harmless: true }) : error;
    }
  });
}
