import type { HostSpec } from '../../contract/hosts';
import type { HostObserved, HostRegistered } from '../../model/stored/goal';
import { type Refuse, sentStep } from '../../model/stored/observation';
import type { LiveObservation, PerformableStep } from '../cloud';
import { changingNothing } from '../errors';
import { noEffects, reached, refuse, step } from '../next';
import { isBmcOutdated, powerFieldsOf } from './bmc';
import { labelling } from './labels';
import { macAddressesOf } from './machine';
import { lastSent, ObservedMachine } from './observed';
import { askBmc } from './power';
import { bmcRecordErrorOf, holderOf } from './record';
import { tenancyOf } from './tenancy';

export async function hostObserved(observed: ObservedMachine, goal: HostObserved): Promise<LiveObservation> {
  const bmcOutdated = goal.host && (await isBmcOutdated(observed, goal.host.bmc));
  return observed.observation(reached, { facts: { tenancy: await tenancyOf(observed), bmcOutdated } });
}

export async function hostRegistered(observed: ObservedMachine, goal: HostRegistered): Promise<LiveObservation> {
  const { api, machine } = observed;
  const conflict = await conflictOf(observed, goal.host);
  if (conflict) return observed.observation(conflict);

  const bmcOutdated = await isBmcOutdated(observed, goal.host.bmc);
  const facts = { bmcOutdated };
  if (!bmcOutdated) {
    const next = (await labelling(observed, goal.host)) ?? (needsVerifying(observed) ? verifyStep(observed) : reached);
    return observed.observation(next, { facts });
  }
  const update = step('update-bmc', `Update the BMC details of machine ${observed.label}`, noEffects, async (call) =>
    api.update(machine.id, await powerFieldsOf(goal.host.bmc, api), call, (reply) =>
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
    // A query whose reply was lost must not pass for an answer.
    await changingNothing(askBmc(observed, call));
    return {};
  });
}
