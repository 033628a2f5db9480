import type { GoalOf } from '../../../model/stored/goal';
import type { Call, LiveObservation } from '../../cloud';
import { CallFailure, Refusal } from '../../errors';
import { isSameMachine } from '../../host-names';
import { gone, noEffects, reached, refuse, step, waitFor } from '../../next';
import type { NovaAdmin, NovaReads, ServiceRow } from './api';

type KnownService = ServiceRow & { id: string };

export async function planServiceFound(
  nova: NovaReads,
  { names, exact }: GoalOf<'computeServiceFound'>,
  call: Call,
): Promise<LiveObservation> {
  const all = await nova.computeServices(undefined, call);
  const named = all.filter(({ host }) => names.includes(host));
  const matches = exact || named.length > 0 ? named : all.filter(({ host }) => isSameMachine(host, names));
  const [service] = matches;
  if (!service) {
    const advice = exact ? '' : ", in short or in full; name the service in the hook's host";
    return gone(refuse('NotFound', `No compute service is named ${names.join(' or ')}${advice}.`));
  }
  if (matches.length > 1) {
    const hosts = matches.map(({ host }) => host).join(', ');
    return gone(
      refuse('Conflict', `Several compute services fit ${names[0]} (${hosts}); name one in the hook's host.`),
    );
  }
  return observeService(service, service.id ? reached : refuse('OperationFailed', `${cellIsDown(service.host)}.`));
}

export async function planServiceDisabled(
  nova: NovaAdmin,
  { computeHost: host, reason, replacing }: GoalOf<'computeServiceDisabled'>,
  call: Call,
): Promise<LiveObservation> {
  const service = await readService(nova, host, call);
  const isReplaced = replacing !== undefined && replacing !== reason && service.disabled_reason === replacing;
  const disable = step('disable', `Disable compute service ${host}`, noEffects, (write) =>
    nova.updateService(service.id, { status: 'disabled', disabled_reason: reason }, write),
  );
  return observeService(service, service.status === 'disabled' && !isReplaced ? reached : disable);
}

/** A quick reboot never shows as `down`, so only a newer report tells that the host is back. */
export async function planServiceReported(
  nova: NovaAdmin,
  { computeHost: host, since }: GoalOf<'computeServiceReported'>,
  call: Call,
): Promise<LiveObservation> {
  const service = await readService(nova, host, call);
  const isBack = service.state === 'up' && Date.parse(service.updated_at ?? '') > (since ? Date.parse(since) : 0);
  return observeService(service, isBack ? reached : waitFor(`compute service ${host} to report`));
}

export async function planServiceEnabled(
  nova: NovaAdmin,
  { computeHost: host, reason }: GoalOf<'computeServiceEnabled'>,
  call: Call,
): Promise<LiveObservation> {
  const service = await readService(nova, host, call);
  const enable = step('enable', `Enable compute service ${host}`, noEffects, (write) =>
    nova.updateService(service.id, { status: 'enabled' }, write),
  );
  return observeService(
    service,
    service.status === 'disabled' && service.disabled_reason === reason ? enable : reached,
  );
}

/** It throws unless Nova knows the host and its cell answers, since Nova lists nothing on any other host. */
export async function readService(nova: NovaReads, host: string, call: Call): Promise<KnownService> {
  const service = (await nova.computeServices(host, call)).find((each) => each.host === host);
  if (!service) throw new Refusal('NotFound', `Compute service ${host} no longer exists.`);
  if (!service.id) throw new CallFailure(cellIsDown(host));
  return { ...service, id: service.id };
}

export function observeService(service: ServiceRow, next: LiveObservation['next']): LiveObservation {
  const { host, status, state = 'unknown', updated_at: updatedAt } = service;
  const disabledReason = service.disabled_reason ?? undefined;
  const forcedDown = service.forced_down === true;
  const computeService = { host, disabled: status === 'disabled', disabledReason, forcedDown, updatedAt };
  return {
    state: `${status}/${forcedDown ? 'forced down' : state}`,
    // Not `updated_at`, which every report moves.
    stamp: disabledReason ?? '',
    facts: { exists: true, id: host, computeService },
    next,
  };
}

function cellIsDown(host: string): string {
  return `The cell of compute service ${host} does not answer`;
}
