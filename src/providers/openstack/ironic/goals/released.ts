import type { HostReleased } from '../../../../model/stored/goal';
import { hasOtherTenant } from '../../../../model/stored/observation';
import { reached, refuse } from '../../../next';
import { hasDirtNote } from '../dirt';
import type { Host, Move, Route, Verdict } from '../host';
import { maintenanceOf, operatorsHold, protection } from '../maintenance';
import { isCleaning, isOccupied } from '../states';
import { LEAVES_DIRTY, type Transition } from '../steps';

const tearDown: Route = {
  active: 'undeploy',
  'deploy failed': 'undeploy',
  error: 'undeploy',
  rescue: 'undeploy',
  'rescue failed': 'undeploy',
  'unrescue failed': 'undeploy',
  'service failed': 'undeploy',
  'wait call-back': 'cancel-work',
  'rescue wait': 'cancel-work',
  'service wait': 'cancel-work',
  'deploy hold': 'abort',
  'service hold': 'abort',
  'clean failed': 'leave-failed-clean',
  'adopt failed': 'leave-failed-adoption',
};
/** The states in which a host needs nothing, unless it is to be erased. */
const idleToManageable: Route = {
  enroll: 'verify',
  available: 'withdraw',
  'inspect failed': 'leave-failed-inspection',
};

const ERASE = { clean_steps: [{ interface: 'deploy', step: 'erase_devices' }] };
/** Once one of these is sent, whoever has the host afterwards is the next tenant. */
const ENDS_OCCUPATION: Transition[] = ['undeploy', 'cancel-work', 'provide'];

export function released(host: Host, goal: HostReleased): Verdict {
  const settled = hasOtherTenant(host.facts, goal.tenancy) ? reached : besideNextTenant(host);
  if (settled) return { next: settled };
  const { node } = host;
  return {
    next:
      operatorsHold(node) ??
      protection(node) ??
      unstoppableCleaning(host, goal) ??
      host.outOfMaintenance(advance(host, goal)),
    failure: host.failureIn(goal.erase ? ['error', 'clean failed', 'enroll'] : ['error', 'clean failed']),
  };
}

/** A next tenant with the same image has the same digest, so only the trail tells it from the last one. */
function besideNextTenant({ node, name, state, stamp, facts, read }: Host): Move | undefined {
  const sent = read.sentSteps.findLast((step) => ENDS_OCCUPATION.some((ending) => ending === step.name));
  if (!sent || sent.stamp === stamp || facts.tenancy === undefined) return undefined;
  if (state === 'deleting' || state === 'error' || isCleaning(state)) return undefined;
  if (sent.name !== 'cancel-work' || !sent.unconfirmed) return reached;
  // A wait state moves on by itself, so an unanswered request may never have arrived. The same instance shows that.
  if (node.instance_uuid !== undefined) return undefined;
  if (state === 'available' || state === 'manageable') return reached;
  return refuse(
    'Conflict',
    `Host ${name} is "${state}" after a tear-down request that got no answer, and with no instance_uuid nothing tells its tenant from a new one; check who has it, and deprovision it again.`,
  );
}

/** Turning `automated_clean` off and back would leave it off for later tenants after a crash. */
function unstoppableCleaning(host: Host, { erase }: HostReleased): Move | undefined {
  if (erase !== false || host.node.automated_clean === false) return undefined;
  const { state } = host;
  const cleans = Object.hasOwn(tearDown, state) || isOccupied(state) || state === 'deleting' || isCleaning(state);
  if (!cleans && !(state === 'manageable' && isDirty(host))) return undefined;
  return refuse(
    'Unsupported',
    `erase: false needs automated_clean to be false on host ${host.name}; set that, or leave erase out.`,
  );
}

function advance(host: Host, goal: HostReleased): Move {
  const { state, steps } = host;
  if (state === 'inspect wait' && goal.removing) return steps.transition('abort');
  if (state !== 'manageable' && !Object.hasOwn(idleToManageable, state))
    return host.follow(tearDown, { abortable: false });

  if (host.facts.tenancy !== undefined) return steps.clearClaim();
  const mustErase = goal.erase === true && !isErased(host);
  if (state === 'manageable') return mustErase ? steps.transition('erase', ERASE) : backToPool(host, goal);
  if (mustErase || (state === 'inspect failed' && hasDirtNote(host.node)))
    return host.follow(idleToManageable, { abortable: false });
  return state === 'available' ? finish(host) : reached;
}

function backToPool(host: Host, goal: HostReleased): Move {
  const erased = goal.erase === true;
  if (isDirty(host) && !erased) return host.steps.transition('provide');
  const wasInPool = hasSent(host, ['withdraw', ...LEAVES_DIRTY]);
  // Ironic keeps a retired host out of the pool.
  return erased && wasInPool && !goal.removing && !host.node.retired ? host.steps.transition('provide') : finish(host);
}

function finish({ node, steps }: Host): Move {
  return hasDirtNote(node) ? steps.markClean() : reached;
}

/** Whether a manageable host is in the middle of recovering from a failed clean, in this operation or an earlier one. */
function isDirty(host: Host): boolean {
  const { node } = host;
  return (
    hasSent(host, LEAVES_DIRTY) ||
    hasDirtNote(node) ||
    maintenanceOf(node) === 'clean failure' ||
    /clean|failed step/i.test(node.last_error ?? '')
  );
}

/** The erase ended well if it was followed by `provide`, which is proposed only then, or by nothing but `manageable`. */
function isErased(host: Host): boolean {
  const names = host.read.sentSteps.map(({ name }) => name);
  const erase = names.indexOf('erase');
  if (erase < 0) return false;
  if (names.indexOf('provide') > erase) return true;
  return host.state === 'manageable' && host.hasMovedSince('erase') && names.indexOf('leave-failed-clean') < erase;
}

function hasSent({ read }: Host, names: Transition[]): boolean {
  return read.sentSteps.some((sent) => names.some((name) => name === sent.name));
}
