import type { Secrets } from '../../../../config/secrets';
import type { HostProvisioned } from '../../../../model/goal';
import { hasOtherTenant, sentStep } from '../../../../model/reading';
import { reached, refuse } from '../../../next';
import type { Host, Move, Route, Verdict } from '../host';
import { IMAGE_NOTE, imageFrom, imageOf, isSameImage, plainChecksum } from '../image';
import { operatorsHold } from '../maintenance';
import { change, without, type Operation } from '../patch';
import { isOccupied, isSettled } from '../states';

const toAvailable: Route = {
  enroll: 'verify',
  'inspect failed': 'leave-failed-inspection',
  'clean failed': 'leave-failed-clean',
  error: 'undeploy',
  manageable: 'provide',
};
const DEPLOYABLE = ['available', 'deploy failed'];
/** They describe an earlier image, and the hash keys would win over our checksum. */
const STALE_KEYS = ['image_os_hash_algo', 'image_os_hash_value', 'image_url', 'image_type', 'image_disk_format'];

export async function provisioned(host: Host, goal: HostProvisioned, secrets: Secrets): Promise<Verdict> {
  const decided = operatorsHold(host.node) ?? alreadyDecided(host, goal);
  if (decided) return { next: decided };
  // Read at every look, so that a missing secret is refused before the first write.
  const userData = goal.userDataSecret === undefined ? undefined : await secrets.userData(goal.userDataSecret);
  const next = DEPLOYABLE.includes(host.state)
    ? deploy(host, goal, userData)
    : host.follow(toAvailable, { abortable: true });
  return {
    next: host.outOfMaintenance(next),
    failure: host.failureIn(['enroll', 'clean failed', 'error', 'deploy failed']),
  };
}

function alreadyDecided(host: Host, goal: HostProvisioned): Move | undefined {
  const { node, state, name, facts } = host;
  if (state === 'active' && hasImage(host, goal)) return reached;
  // The last tenant's marks stay until its tear-down ends.
  if (state === 'deleting') return undefined;
  const runsSomething = isOccupied(state) && isSettled(state) && state !== 'deploy failed';
  if (runsSomething || hasOtherTenant(facts, goal.tenancy) || ['adopting', 'adopt failed'].includes(state)) {
    const image = facts.image ? ` with image ${facts.image}` : '';
    return refuse('Conflict', `Host ${name} is in use ("${state}"${image}); deprovision it first, or set reimage.`);
  }
  return node.retired ? refuse('Conflict', `Host ${name} is retired in Ironic, so it takes no new tenant.`) : undefined;
}

function hasImage(host: Host, goal: HostProvisioned): boolean {
  return isSameImage(imageOf(host.node), imageFrom(goal.image, goal.imageChecksum));
}

function deploy(host: Host, goal: HostProvisioned, userData: string | undefined): Move {
  if (isClaimed(host, goal)) {
    return host.steps.transition('deploy', userData === undefined ? {} : { configdrive: { user_data: userData } });
  }
  return host.steps.patch('claim', `Claim host ${host.name} for the image`, claim(host, goal));
}

function isClaimed(host: Host, goal: HostProvisioned): boolean {
  const { instance_uuid: tenancy, instance_info: info } = host.node;
  if (tenancy !== goal.tenancy || !hasImage(host, goal)) return false;
  // An earlier attempt may have left the URL of a redirect. A URL that we just wrote may read back masked.
  const intact = info.image_source === goal.image && (info.image_checksum ?? undefined) === checksumOf(goal);
  return intact || sentStep(host.look.trail, 'claim') !== undefined;
}

/** One PATCH: Ironic refuses a second `instance_uuid`, so the loser of a race changes nothing. */
function claim({ node }: Host, goal: HostProvisioned): Operation[] {
  const info = change(node, 'instance_info', {
    ...without(STALE_KEYS),
    image_source: goal.image,
    image_checksum: checksumOf(goal),
    [IMAGE_NOTE]: imageFrom(goal.image, goal.imageChecksum),
  });
  return node.instance_uuid ? info : [{ op: 'add', path: '/instance_uuid', value: goal.tenancy }, ...info];
}

function checksumOf({ imageChecksum }: HostProvisioned): string | undefined {
  return imageChecksum && plainChecksum(imageChecksum);
}
