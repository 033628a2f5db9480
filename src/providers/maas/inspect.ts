import type { HostInspected } from '../../model/stored/goal';
import { type SentStep, sentStep } from '../../model/stored/observation';
import type { LiveObservation, Read, PerformableStep } from '../cloud';
import { reached, refuse, noEffects, step, waitFor } from '../next';
import type { MaasApi } from './api';
import { bmcErrorOf } from './errors';
import { hardwareOf, hasTenant } from './machine';
import { lastSent, notFound, Sighting } from './sighting';
import { parseStamp } from './stamp';
import { isAmong, isChanging } from './status';

const UNFINISHED_RUN = /^(pending|running|aborted|failed|timed out)/i;

export async function hostInspected(api: MaasApi, goal: HostInspected, read: Read): Promise<LiveObservation> {
  const machine = await api.machine(goal.hostId, read);
  if (!machine) return notFound(goal.hostId);
  const seen = new Sighting(api, machine, read);
  const { label } = seen;
  const { status, state } = machine;
  const sent = lastSent(read.sentSteps, 'commission');
  const began = !!sent && (machine.current_commissioning_result_id ?? 0) !== parseStamp(sent.stamp).commissioning;

  if (began && (await hasPassed(seen, sent))) return seen.brief(reached, { facts: { hardware: hardwareOf(machine) } });

  if (status === 'unknown') return seen.brief(seen.waitToSettle());
  if (machine.locked) return seen.brief(seen.refuseLocked());
  if (hasTenant(machine))
    return seen.brief(refuse('Conflict', `Machine ${label} is "${state}" and in use, so it cannot be inspected.`));
  if (isAmong(status, 'Commissioning', 'Testing')) {
    return seen.brief(waitFor(`the commissioning of machine ${label} to end`, { abortable: true }));
  }
  if (isChanging(status)) return seen.brief(seen.waitToSettle());
  if (status === 'Failed testing') {
    const { reason } = await seen.failureOf(sent, state);
    const message = `Machine ${label} failed its hardware tests (${reason}), and MAAS will not commission it again until an operator overrides them.`;
    return { ...seen.brief(refuse(sent ? 'OperationFailed' : 'Conflict', message)), message: reason };
  }
  if (!isAmong(status, 'New', 'Ready', 'Failed commissioning', 'Broken')) {
    return seen.brief(refuse('Conflict', `MAAS cannot commission machine ${label} while it is "${state}".`));
  }
  const failed = began && sentStep(read.sentSteps, 'commission');
  const failure = failed ? await seen.failureOf(sent, `Commissioning ended in the status "${state}"`) : undefined;
  return seen.report(commissionStep(seen), { failure });
}

async function hasPassed(seen: Sighting, sent: SentStep): Promise<boolean> {
  const { machine } = seen;
  // A machine can be allocated the moment that it is Ready.
  const ended = machine.status === 'Ready' || (hasTenant(machine) && machine.status !== 'unknown');
  if (!ended || UNFINISHED_RUN.test(machine.commissioning_status_name ?? '')) return false;
  // A run that could not start puts a Ready machine back to Ready, and only an event says so.
  return !/failed to power on/i.test((await seen.log()).troubleSince(parseStamp(sent.stamp).latestEvent) ?? '');
}

function commissionStep({ api, machine, label }: Sighting): PerformableStep {
  // Unless told otherwise, MAAS replaces the BMC's credentials and resets the disk layout and network settings.
  const fields = {
    skip_bmc_config: 1,
    skip_storage: machine.physicalblockdevice_set?.length ? 1 : undefined,
    skip_networking: machine.cpu_count ? 1 : undefined,
  };
  return step('commission', `Commission machine ${label}, which boots it`, noEffects, (call) =>
    api.operate(machine.id, 'commission', fields, call, bmcErrorOf),
  );
}
