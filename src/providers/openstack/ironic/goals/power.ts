import { isShutdownOverdue } from '../../../../model/goals';
import type { HostPower } from '../../../../model/stored/goal';
import { hasLanded, type ProviderFailure, sentStep, type SentStep } from '../../../../model/stored/observation';
import type { LiveNext } from '../../../cloud';
import { noEffects, reached, refuse, waitFor } from '../../../next';
import type { Decision, Host } from '../host';
import { maintenanceRefusal } from '../maintenance';
import { type Node, textOf } from '../node';
import { isFailed, isSettled } from '../states';
import type { PowerAction } from '../steps';

/** Ironic's words once the system has had all its time, or if the BMC has no way to ask it. */
const UNHEEDED = /Failed to set node power state|does not support|IPMI call failed: power soft|Graceful_?(Sh|Re)/i;

/** One way to take a host down: the action that asks its system, and the one that cuts its power. */
interface Way {
  ask: PowerAction;
  cut: PowerAction;
}

const OFF: Way = { ask: 'shut-down', cut: 'power-off' };
const IN_PLACE: Way = { ask: 'soft-reboot', cut: 'reboot' };

export async function powered(host: Host, goal: HostPower): Promise<Decision> {
  const children = goal.power === 'on' ? [] : await host.children();
  return new PowerChange(host, goal, children).decide();
}

class PowerChange {
  private readonly hidesErrors: boolean;
  private readonly hidesActions: boolean;
  private readonly way: Way;
  private readonly revision: string;

  constructor(
    private readonly host: Host,
    private readonly goal: HostPower,
    private readonly children: Node[],
  ) {
    const { node } = host;
    this.hidesErrors = node.redacted.includes('last_error');
    this.hidesActions = node.redacted.includes('driver_internal_info');
    // A reboot is off and then on, as only that shows whether the system obeyed. But a power-off would leave children
    // off, and a cut needs no such proof where Ironic shows its errors.
    const inPlace = node.disable_power_off || children.length > 0 || (goal.force && !this.hidesErrors);
    this.way = goal.power === 'reboot' && inPlace ? IN_PLACE : OFF;
    // `updated_at` moves with every power action, but also with much else, which could pass for a reboot.
    const byAction = this.way === IN_PLACE && !this.hidesActions;
    const changedAt = byAction ? textOf(node.driver_internal_info.last_power_state_change) : node.updated_at;
    this.revision = lostShutdown(host)?.stamp ?? changedAt ?? '';
  }

  decide(): Decision {
    const { host, goal, revision } = this;
    const next = (goal.power === 'off' ? undefined : maintenanceRefusal(host.node)) ?? this.advance();
    const latest = host.read.sentSteps.at(-1)?.name;
    // A request to shut down that came to nothing is no failed attempt, since the cut follows.
    const isExcused = latest === undefined || (latest === this.way.ask && this.wentUnheeded());
    const failure = isExcused ? undefined : powerFailure(host, latest, revision);
    return { next, revision, failure, facts: { warning: next.kind === 'reached' ? this.doubt() : undefined } };
  }

  private advance(): LiveNext {
    const { host, goal } = this;
    const { power } = host.facts;
    if (goal.power === 'off' && host.node.disable_power_off && power !== 'off') {
      return refuse(
        'Unsupported',
        `Host ${host.name} has disable_power_off set in Ironic, so it can only be rebooted.`,
      );
    }
    if (!isSettled(host.state)) return host.waitOut({ abortable: true });
    if (goal.power === 'off') return power === 'off' ? this.settleChildren() : this.takeDown();
    const onlyHasToRun = goal.power === 'on' || power === 'off' || this.hasEverSent('power-on');
    if (onlyHasToRun) return power === 'on' ? reached : host.steps.power('power-on', noEffects);
    if (this.isRebootInDoubt()) {
      return refuse(
        'OperationFailed',
        `Ironic did not answer the request to reboot host ${host.name}, and does not show this account whether it happened.`,
      );
    }
    return power === 'on' && this.hasRebootedInPlace() ? reached : this.takeDown();
  }

  /** A moved `updated_at` proves no request that may have been lost, and to send it again could reboot twice. */
  private isRebootInDoubt(): boolean {
    const sent = this.shown(IN_PLACE.cut) ?? this.shown(IN_PLACE.ask);
    return !!sent?.unconfirmed && !sent.seenUnderWay && this.hidesActions;
  }

  private takeDown(): LiveNext {
    const { host, goal, way } = this;
    if (goal.force || this.hasEverSent(way.cut) || this.wentUnheeded()) return host.steps.power(way.cut, ['stop']);
    if (this.hidesErrors && this.shown(way.ask)) return waitFor(`host ${host.name} to shut down`, { abortable: true });
    return host.steps.power(way.ask, ['stop']);
  }

  /** After a shutdown Ironic has the children on record as running, and would start the parent again for them. */
  private settleChildren(): LiveNext {
    const { host, children } = this;
    if (children.length === 0 || !this.hasEverSent(OFF.ask)) return reached;
    if (children.some((child) => child.target_power_state)) return waitFor(`the children of host ${host.name} to stop`);
    return host.steps.powerOffChildren(children);
  }

  private wentUnheeded(): boolean {
    const { node } = this.host;
    const asked = this.shown(this.way.ask);
    if (!asked || node.target_power_state) return false;
    return this.hidesErrors ? isShutdownOverdue(asked.at) : UNHEEDED.test(node.last_error ?? '');
  }

  private hasRebootedInPlace(): boolean {
    const name = this.hasEverSent(IN_PLACE.cut) ? IN_PLACE.cut : IN_PLACE.ask;
    if (!this.shown(name) || powerFailure(this.host, name, this.revision)) return false;
    return name === IN_PLACE.cut || !this.wentUnheeded();
  }

  /** The action, if this attempt sent it and Ironic has shown a sign of it. That time has passed is no sign. */
  private shown(name: PowerAction): SentStep | undefined {
    const sent = sentStep(this.host.read.sentSteps, name);
    return sent && (sent.stamp !== this.revision || sent.seenUnderWay) ? sent : undefined;
  }

  private hasEverSent(name: PowerAction): boolean {
    return this.host.read.sentSteps.some((sent) => sent.name === name);
  }

  /** Where Ironic's record cannot prove the result. */
  private doubt(): string | undefined {
    const { node, name, read } = this.host;
    const latest = read.sentSteps.at(-1)?.name;
    if (this.hidesErrors && (latest === IN_PLACE.ask || latest === IN_PLACE.cut)) {
      return `Ironic does not show this account the errors of host ${name}, so a reboot that its BMC refused would look the same.`;
    }
    if (latest === IN_PLACE.ask && node.driver !== 'ipmi') {
      return `The BMC of host ${name} asked its system to restart, and Ironic cannot see whether it obeyed.`;
    }
    if (!node.maintenance || latest) return undefined;
    return `Host ${name} is in maintenance, where Ironic does not poll its BMC, so its power is as last recorded.`;
  }
}

/**
 * Ironic shows the power as changing for as long as it waits for a system. So if it never did, a request with no reply
 * is taken for lost and sent again, whatever else has moved `updated_at`.
 */
function lostShutdown({ read, facts }: Host): SentStep | undefined {
  const latest = read.sentSteps.at(-1);
  const isUnseen = latest?.name === OFF.ask && latest.unconfirmed && !latest.seenUnderWay && !latest.failed;
  return isUnseen && facts.power === 'on' ? latest : undefined;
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
