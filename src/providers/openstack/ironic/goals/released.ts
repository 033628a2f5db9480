import type { Secrets } from '../../../../config/secrets';
import type { HostReleased } from '../../../../model/stored/goal';
import { hasOtherTenant, sentStep } from '../../../../model/stored/observation';
import type { LiveNext } from '../../../cloud';
import { noEffects, reached, refuse } from '../../../next';
import { hasCleaningNote } from '../cleaning-note';
import { deployRefusal } from '../deployability';
import type { Decision, Host, Route } from '../host';
import { maintenanceOf, maintenanceRefusal, protectionRefusal } from '../maintenance';
import { isCleaning, isOccupied } from '../states';
import { LEAVES_UNCLEANED, type Transition } from '../steps';
import { instanceOf } from '../tenancy';
import { removalRefusal, removalWarning } from './removed';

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

export async function released(host: Host, goal: HostReleased, secrets: Secrets): Promise<Decision> {
  const settled = hasOtherTenant(host.facts, goal.tenancy) ? reached : besideNextTenant(host);
  if (settled) return { next: settled };
  const { node } = host;
  const next =
    maintenanceRefusal(node) ??
    protectionRefusal(node) ??
    unstoppableCleaning(host, goal) ??
    (goal.removing && host.read.sentSteps.length === 0 ? await removalRefusal(host) : undefined) ??
    (goal.redeploying && (await deployRefusal(host, goal.redeploying, secrets))) ??
    host.outOfMaintenance(advance(host, goal));
  return {
    next,
    failure: host.failureIn(goal.erase ? ['error', 'clean failed', 'enroll'] : ['error', 'clean failed']),
    facts: { warning: goal.removing ? removalWarning(host) : doubtAbout(host, next) },
  };
}

function doubtAbout({ node, name, state, read }: Host, next: LiveNext): string | undefined {
  if (next.kind !== 'reached') return undefined;
  if (state !== 'manageable' || read.sentSteps.length > 0 || !node.redacted.includes('last_error')) return undefined;
  return `Ironic does not show this account whether the last cleaning of host ${name} failed; erase: true makes sure.`;
}

/** A next tenant with the same image has the same digest, so only the sent steps tell it from the last one. */
function besideNextTenant({ node, name, state, revision, facts, read }: Host): LiveNext | undefined {
  const sent = read.sentSteps.findLast((step) => ENDS_OCCUPATION.some((ending) => ending === step.name));
  if (!sent || sent.stamp === revision || facts.tenancy === undefined) return undefined;
  if (state === 'deleting' || state === 'error' || isCleaning(state)) return undefined;
  if (sent.name !== 'cancel-work' || !sent.unconfirmed) return reached;
  // A wait state moves on by itself, so an unanswered request may never have arrived. The same instance shows that.
  if (instanceOf(node) !== undefined) return undefined;
  if (state === 'available' || state === 'manageable') return reached;
  return refuse(
    'Conflict',
    `Host ${name} is "${state}" after a tear-down request that got no answer, and with no instance_uuid nothing tells its tenant from a new one; check who has it, and deprovision it again.`,
  );
}

/** Turning `automated_clean` off and back would leave it off for later tenants after a crash. */
function unstoppableCleaning(host: Host, { erase }: HostReleased): LiveNext | undefined {
  if (erase !== false || host.node.automated_clean === false) return undefined;
  const { state } = host;
  const cleans = Object.hasOwn(tearDown, state) || isOccupied(state) || state === 'deleting' || isCleaning(state);
  if (!cleans && !(state === 'manageable' && needsCleaning(host))) return undefined;
  return refuse(
    'Unsupported',
    `erase: false needs automated_clean to be false on host ${host.name}; set that, or leave erase out.`,
  );
}

function advance(host: Host, goal: HostReleased): LiveNext {
  const { state, steps } = host;
  if (state === 'inspect wait' && goal.removing) return steps.transition('abort');
  // Here Ironic powers the host off and empties its record, but cleans nothing: `undeploy` follows.
  if (state === 'deploy hold') return steps.transition('abort', { does: ['stop', 'wipe'] });
  // Here `abort` may only set a flag, which ends the service once the hold is released.
  if (state === 'service hold') {
    return sentStep(host.read.sentSteps, 'abort')
      ? steps.transition('unhold')
      : steps.transition('abort', { does: ['stop'] });
  }
  if (state !== 'manageable' && !Object.hasOwn(idleToManageable, state))
    return host.follow(tearDown, { abortable: false });

  if (host.facts.tenancy !== undefined) return steps.clearInstance(['wipe']);
  const mustErase = (goal.erase ?? needsManualCleaning(host)) && !isErased(host);
  if (state === 'manageable')
    return mustErase ? steps.transition('erase', { parameters: ERASE }) : backToPool(host, goal);
  if (mustErase || (state === 'inspect failed' && hasCleaningNote(host.node)))
    return host.follow(idleToManageable, { abortable: false });
  return state === 'available' ? finish(host) : reached;
}

/** Ironic refuses `provide` on a retired host, and with it the only way to ask for the site's own cleaning. */
function needsManualCleaning(host: Host): boolean {
  const { node, state } = host;
  return state === 'manageable' && !!node.retired && node.automated_clean !== false && needsCleaning(host);
}

function backToPool(host: Host, goal: HostReleased): LiveNext {
  const { node, steps } = host;
  const wasInPool = hasSent(host, ['withdraw', ...LEAVES_UNCLEANED]);
  const provides = goal.erase ? wasInPool && !goal.removing : needsCleaning(host);
  if (!provides || node.retired) return finish(host);
  return steps.transition('provide', { does: node.automated_clean === false ? noEffects : ['wipe'] });
}

function finish({ node, steps }: Host): LiveNext {
  return hasCleaningNote(node) ? steps.markClean() : reached;
}

/** Whether a manageable host is in the middle of recovering from a failed clean, in this operation or an earlier one. */
function needsCleaning(host: Host): boolean {
  const { node } = host;
  return (
    hasSent(host, LEAVES_UNCLEANED) ||
    hasCleaningNote(node) ||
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
