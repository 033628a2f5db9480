import type { HostPower } from '../../../../model/stored/goal';
import { hasLanded, sentStep, type ProviderFailure } from '../../../../model/stored/observation';
import { noEffects, reached, refuse } from '../../../next';
import type { Host, LiveNext, Decision } from '../host';
import { maintenanceRefusal } from '../maintenance';
import { textOf } from '../node';
import { isFailed, isSettled } from '../states';

export function powered(host: Host, { power }: HostPower): Decision {
  const { node } = host;
  // `updated_at` moves with every power action, but also with much else, which could pass for a reboot.
  const lastReboot = power === 'reboot' ? textOf(node.driver_internal_info.last_power_state_change) : undefined;
  const revision = lastReboot ?? node.updated_at ?? '';
  const action = host.steps.power(power, power === 'on' ? noEffects : ['stop']);
  const failure = powerFailure(host, action.name, revision);

  function advance(): LiveNext {
    if (power === 'off' && node.disable_power_off && host.facts.power !== 'off') {
      return refuse(
        'Unsupported',
        `Host ${host.name} has disable_power_off set in Ironic, so it can only be rebooted.`,
      );
    }
    if (!isSettled(host.state)) return host.waitOut({ abortable: true });
    if (power !== 'reboot') return host.facts.power === power ? reached : action;
    const sent = sentStep(host.read.sentSteps, action.name);
    return sent && hasLanded(sent, revision) && !failure && host.facts.power === 'on' ? reached : action;
  }

  const next = (power === 'off' ? undefined : maintenanceRefusal(node)) ?? advance();
  return { next, revision, failure, facts: { warning: next.kind === 'reached' ? doubtAbout(host, power) : undefined } };
}

/** Where Ironic's record cannot prove the result. */
function doubtAbout({ node, name, read }: Host, power: HostPower['power']): string | undefined {
  if (power === 'reboot' && node.redacted.includes('last_error')) {
    return `Ironic does not show this account the errors of host ${name}, so a reboot that its BMC refused would look the same.`;
  }
  if (!node.maintenance || read.sentSteps.length > 0) return undefined;
  return `Host ${name} is in maintenance, where Ironic does not poll its BMC, so its power is as last recorded.`;
}

/**
 * Ironic clears `last_error` when it accepts a power action, so one that shows afterwards is that action's. No time
 * on the node belongs to the failure alone, so it is named after the request.
 */
export function powerFailure(host: Host, stepName: string, revision: string): ProviderFailure | undefined {
  const { node, message } = host;
  const sent = sentStep(host.read.sentSteps, stepName);
  if (!sent || !hasLanded(sent, revision) || node.target_power_state || !node.last_error || !message) return undefined;
  // In a failed provision state, that failure's text may be kept.
  if (isFailed(host.state) && !/power|reboot/i.test(message)) return undefined;
  return { id: `${stepName}@${sent.requestId ?? sent.stamp}`, reason: message };
}
