import type { Secrets } from '../../../../config/secrets';
import type { HostProvisioned } from '../../../../model/stored/goal';
import { type Facts, sentStep } from '../../../../model/stored/observation';
import type { LiveNext } from '../../../cloud';
import { reached, refuse } from '../../../next';
import { removeCleaningNote } from '../cleaning-note';
import { deployRefusal, retirementRefusal } from '../deployability';
import type { Decision, Host, Route } from '../host';
import { IMAGE_NOTE, imageFrom, imageOf, isSameImage, plainChecksum } from '../image';
import { maintenanceRefusal } from '../maintenance';
import { isLeased } from '../node';
import { change, type Operation, without } from '../patch';
import { isCleaning, isDeploying, isSettled } from '../states';
import { instanceOf, TENANCY_NOTE } from '../tenancy';

const toAvailable: Route = {
  enroll: 'verify',
  'inspect failed': 'leave-failed-inspection',
  'clean failed': 'leave-failed-clean',
  manageable: 'provide',
};
const DEPLOYABLE = ['available', 'deploy failed'];
/** They describe an earlier image, and the hash keys would win over our checksum. */
const STALE_KEYS = ['image_os_hash_algo', 'image_os_hash_value', 'image_url', 'image_type', 'image_disk_format'];
/** They belong to the image that they were set with. */
const COMPANION_KEYS = ['kernel', 'ramdisk', 'boot_iso'];

export async function provisioned(host: Host, goal: HostProvisioned, secrets: Secrets): Promise<Decision> {
  const { node, state } = host;
  const inMaintenance = maintenanceRefusal(node);
  if (inMaintenance) return { next: inMaintenance };
  if (state === 'active' && hasImage(host, goal)) return { next: reached };
  // Checked before the obstacles, since reporting one of those invites a teardown.
  const retired = retirementRefusal(host);
  if (retired) return { next: retired };
  const tenancy = isUnassociated(host) ? undefined : host.facts.tenancy;
  const obstacle = obstacleTo(host, goal, tenancy);
  if (obstacle) return { next: inUse(host), facts: { obstacle } };
  const refusal = await deployRefusal(host, goal, secrets);
  if (refusal) return { next: refusal };

  // Read in every state that can show an error, since only a secret that was read can be scrubbed from one.
  const { userDataSecret } = goal;
  const userData =
    userDataSecret !== undefined && isSettled(state) ? await secrets.userData(userDataSecret) : undefined;
  const next = DEPLOYABLE.includes(state)
    ? deploy(host, goal, userData)
    : host.follow(toAvailable, { abortable: true });
  return {
    next: host.outOfMaintenance(next),
    failure: host.failureIn(['enroll', 'clean failed', 'deploy failed']),
    facts: { tenancy },
  };
}

/** Another tool left its `instance_info` on a node where nothing runs, and no instance is associated with it. */
function isUnassociated({ node, state }: Host): boolean {
  return instanceOf(node) === undefined && (runsNothing(state) || isCleaning(state) || state === 'verifying');
}

function runsNothing(state: string): boolean {
  return DEPLOYABLE.includes(state) || Object.hasOwn(toAvailable, state);
}

function obstacleTo(host: Host, goal: HostProvisioned, tenancy: string | undefined): Facts['obstacle'] {
  const { node, state } = host;
  // The last tenant's marks stay until its tear-down ends.
  if (state === 'deleting') return undefined;
  if (state === 'adopting' || (isSettled(state) && !runsNothing(state))) return 'occupation';
  if (tenancy === undefined || tenancy === goal.tenancy) return undefined;
  // Somebody else's instance is an occupation, since a deploy may follow at any moment.
  const isOurs = instanceOf(node) !== undefined && Object.hasOwn(node.instance_info, IMAGE_NOTE);
  if (isOurs && runsNothing(state)) return 'unfinished';
  const wantsTheSame = hasImage(host, goal) && (state === 'deploy failed' || (isOurs && isDeploying(state)));
  return wantsTheSame ? 'unfinished' : 'occupation';
}

function inUse({ name, state, facts: { image } }: Host): LiveNext {
  const what = state === 'error' ? "may still hold its last tenant's data" : 'is in use';
  const how = `"${state}"${image ? ` with image ${image}` : ''}`;
  return refuse('Conflict', `Host ${name} ${what} (${how}); deprovision it first, or set reimage.`);
}

function hasImage(host: Host, goal: HostProvisioned): boolean {
  return isSameImage(imageOf(host.node), imageFrom(goal.image, goal.imageChecksum));
}

function deploy(host: Host, goal: HostProvisioned, userData: string | undefined): LiveNext {
  if (!isAssociated(host, goal)) {
    return host.steps.patch('claim', `Record the instance and its image on host ${host.name}`, association(host, goal));
  }
  const parameters = userData === undefined ? {} : { configdrive: { user_data: userData } };
  return host.steps.transition('deploy', { parameters });
}

function isAssociated(host: Host, goal: HostProvisioned): boolean {
  const info = host.node.instance_info;
  if (instanceOf(host.node) !== goal.tenancy || !hasImage(host, goal)) return false;
  // An earlier attempt may have left the URL of a redirect. A URL that we just wrote may read back masked.
  const intact = info.image_source === goal.image && (info.image_checksum ?? undefined) === checksumOf(goal);
  return intact || sentStep(host.read.sentSteps, 'claim') !== undefined;
}

/**
 * One PATCH: Ironic refuses a second `instance_uuid`, so the loser of a race changes nothing. A lessee may not set
 * that field, and has the node to itself.
 */
function association({ node, state }: Host, goal: HostProvisioned): Operation[] {
  const replaces = imageOf(node) !== undefined && imageOf(node)?.source !== imageFrom(goal.image, undefined).source;
  const info = change(node, 'instance_info', {
    ...without([
      ...STALE_KEYS,
      ...(replaces ? COMPANION_KEYS : []),
      ...(state === 'deploy failed' ? ['configdrive'] : []),
    ]),
    image_source: goal.image,
    image_checksum: checksumOf(goal),
    [IMAGE_NOTE]: imageFrom(goal.image, goal.imageChecksum),
    [TENANCY_NOTE]: isLeased(node) ? goal.tenancy : undefined,
  });
  const tenancy: Operation[] =
    node.instance_uuid || isLeased(node) ? [] : [{ op: 'add', path: '/instance_uuid', value: goal.tenancy }];
  return [...tenancy, ...info, ...removeCleaningNote(node)];
}

function checksumOf({ imageChecksum }: HostProvisioned): string | undefined {
  return imageChecksum && plainChecksum(imageChecksum);
}
