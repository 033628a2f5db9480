import type { HostPower } from '../../../../model/stored/goal';
import { hasLanded, sentStep, type ProviderFailure } from '../../../../model/stored/observation';
import { reached } from '../../../next';
import type { Host, Move, Verdict } from '../host';
import { operatorsHold } from '../maintenance';
import { textOf } from '../node';
import { isFailed, isSettled } from '../states';

export function powered(host: Host, { power }: HostPower): Verdict {
  const { node } = host;
  // `updated_at` moves with every power action, but also with much else, which could pass for a reboot.
  const lastReboot = power === 'reboot' ? textOf(node.driver_internal_info.last_power_state_change) : undefined;
  const stamp = lastReboot ?? node.updated_at ?? '';
  const action = host.steps.power(power);
  const failure = powerFailure(host, action.name, stamp);

  function advance(): Move {
    if (!isSettled(host.state)) return host.waitOut({ abortable: true });
    if (power !== 'reboot') return host.facts.power === power ? reached : action;
    const sent = sentStep(host.read.sentSteps, action.name);
    return sent && hasLanded(sent, stamp) && !failure && host.facts.power === 'on' ? reached : action;
  }

  return { next: (power === 'off' ? undefined : operatorsHold(node)) ?? advance(), stamp, failure };
}

/**
 * Ironic clears `last_error` when it accepts a power action, so one that shows afterwards is that action's. No time
 * on the node belongs to the failure alone, so it is named after the request.
 */
export function powerFailure(host: Host, stepName: string, stamp: string): ProviderFailure | undefined {
  const { node, message } = host;
  const sent = sentStep(host.read.sentSteps, stepName);
  if (!sent || !hasLanded(sent, stamp) || node.target_power_state || !node.last_error || !message) return undefined;
  // In a failed provision state, that failure's text may be kept.
  if (isFailed(host.state) && !/power|reboot/i.test(message)) return undefined;
  return { id: `${stepName}@${sent.requestId ?? sent.stamp}`, reason: message };
}
