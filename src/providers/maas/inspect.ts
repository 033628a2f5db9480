import { type SentStep, sentStep } from '../../model/stored/observation';
import type { LiveObservation, PerformableStep } from '../cloud';
import { noEffects, reached, refuse, step, waitFor } from '../next';
import { bmcErrorOf } from './errors';
import { hardwareOf, hasTenant, macAddressesOf, type Machine } from './machine';
import { lastSent, ObservedMachine } from './observed';
import { unlessAdmin } from './preconditions';
import { parseRevision } from './revision';
import { isAmong, isChanging } from './status';

const UNFINISHED_RUN = /^(pending|running|aborted|failed|timed out)/i;
const NEVER_STARTED = /failed to power on|Aborting COMMISSIONING/i;
const KEEPABLE = ['disks', 'network interfaces'] as const;

export async function hostInspected(observed: ObservedMachine): Promise<LiveObservation> {
  const { api, machine, read, label } = observed;
  const { status, state } = machine;
  const sent = lastSent(read.sentSteps, 'commission');
  const began = !!sent && (machine.current_commissioning_result_id ?? 0) !== parseRevision(sent.stamp).commissioning;

  if (began && (await hasPassed(observed, sent)))
    return observed.observation(reached, { facts: { hardware: hardwareOf(machine), warning: warningAfter(sent) } });

  if (status === 'unknown') return observed.observation(observed.waitToSettle());
  if (machine.locked) return observed.observation(observed.refuseLocked());
  if (hasTenant(machine))
    return observed.observation(
      refuse('Conflict', `Machine ${label} is "${state}" and in use, so it cannot be inspected.`),
    );
  const refusal = sent || read.purpose === 'poll' ? undefined : await unlessAdmin(api, 'commission a machine', read);
  if (refusal) return observed.observation(refusal);
  if (isAmong(status, 'Commissioning', 'Testing')) {
    return observed.observation(waitFor(`the commissioning of machine ${label} to end`, { abortable: true }));
  }
  if (isChanging(status)) return observed.observation(observed.waitToSettle());
  if (status === 'Failed testing') {
    const { reason } = await observed.failureOf(sent, state);
    const message = `Machine ${label} failed its hardware tests (${reason}), and MAAS will not commission it again until an operator overrides them.`;
    return { ...observed.observation(refuse(sent ? 'OperationFailed' : 'Conflict', message)), message: reason };
  }
  if (!isAmong(status, 'New', 'Ready', 'Failed commissioning', 'Broken')) {
    return observed.observation(refuse('Conflict', `MAAS cannot commission machine ${label} while it is "${state}".`));
  }
  if (macAddressesOf(machine).length === 0 && machine.power_type !== 'ipmi') {
    return observed.observation(
      refuse('Conflict', `MAAS cannot commission machine ${label}: it has no network interface.`),
    );
  }
  const failed = began && sentStep(read.sentSteps, 'commission');
  const failure = failed ? await observed.failureOf(sent, `Commissioning ended in the status "${state}"`) : undefined;
  const observation = await observed.observationWithLog(commissionStep(observed), { failure });
  // Afterwards only the sent step can tell what the commissioning was told to keep.
  return { ...observation, stamp: [observation.stamp, ...keptOf(machine)].join('/') };
}

async function hasPassed(observed: ObservedMachine, sent: SentStep): Promise<boolean> {
  const { machine } = observed;
  // A machine can be allocated the moment that it is Ready.
  const ended = machine.status === 'Ready' || (hasTenant(machine) && machine.status !== 'unknown');
  if (!ended || UNFINISHED_RUN.test(machine.commissioning_status_name ?? '')) return false;
  // A run that could not start puts a Ready machine back to Ready, and only an event says so.
  return !NEVER_STARTED.test((await observed.log()).troubleSince(parseRevision(sent.stamp).latestEvent) ?? '');
}

/** MAAS discovers these only by resetting their configuration, which someone may have made since they were found. */
function keptOf(machine: Machine): (typeof KEEPABLE)[number][] {
  return KEEPABLE.filter((part) => (part === 'disks' ? machine.physicalblockdevice_set?.length : machine.cpu_count));
}

function warningAfter(commission: SentStep): string | undefined {
  const kept = KEEPABLE.filter((part) => commission.stamp.split('/').includes(part));
  if (kept.length === 0) return undefined;
  return `The ${kept.join(' and ')} were not looked at, and are reported as MAAS had them, since discovering them resets their configuration. To find new ones, commission the machine in MAAS itself.`;
}

function commissionStep({ api, machine, label, read }: ObservedMachine): PerformableStep {
  const kept = keptOf(machine);
  const fields = {
    // Otherwise MAAS replaces the BMC's credentials.
    skip_bmc_config: 1,
    skip_storage: kept.includes('disks') ? 1 : undefined,
    skip_networking: kept.includes('network interfaces') ? 1 : undefined,
  };
  // A commissioning leaves the machine on for a while. Only a New one can be running something of its own.
  const interrupts = machine.status === 'New' && machine.power_state === 'on' && read.sentSteps.length === 0;
  return step('commission', `Commission machine ${label}, which boots it`, interrupts ? ['stop'] : noEffects, (call) =>
    api.operate(machine.id, 'commission', fields, call, bmcErrorOf),
  );
}
