import type { Secrets } from '../../../../config/secrets';
import type { HostProvisioned } from '../../../../model/stored/goal';
import { type Facts, sentStep } from '../../../../model/stored/observation';
import { reached, refuse } from '../../../next';
import { forgetDirt } from '../dirt';
import type { Host, Move, Route, Verdict } from '../host';
import { IMAGE_NOTE, imageFrom, imageOf, isSameImage, plainChecksum } from '../image';
import { operatorsHold } from '../maintenance';
import { change, without, type Operation } from '../patch';
import { isCleaning, isDeploying, isSettled } from '../states';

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

export async function provisioned(host: Host, goal: HostProvisioned, secrets: Secrets): Promise<Verdict> {
  const { node, state, name } = host;
  const hold = operatorsHold(node);
  if (hold) return { next: hold };
  if (state === 'active' && hasImage(host, goal)) return { next: reached };
  const tenancy = isUnclaimed(host) ? undefined : host.facts.tenancy;
  const obstacle = obstacleTo(host, goal, tenancy);
  if (obstacle) return { next: inUse(host), facts: { obstacle } };
  if (node.retired)
    return { next: refuse('Conflict', `Host ${name} is retired in Ironic, so it takes no new tenant.`) };

  // Read before every step, so that a missing secret is refused before the first write.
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

/** Another tool left its `instance_info` on a node where nothing runs, and holds no claim on it. */
function isUnclaimed({ node, state }: Host): boolean {
  return node.instance_uuid === undefined && (runsNothing(state) || isCleaning(state) || state === 'verifying');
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
  // Somebody else's `instance_uuid` is a scheduler's claim, which a deploy may follow at any moment.
  const isOurs = node.instance_uuid !== undefined && Object.hasOwn(node.instance_info, IMAGE_NOTE);
  if (isOurs && runsNothing(state)) return 'unfinished';
  const wantsTheSame = hasImage(host, goal) && (state === 'deploy failed' || (isOurs && isDeploying(state)));
  return wantsTheSame ? 'unfinished' : 'occupation';
}

function inUse({ name, state, facts: { image } }: Host): Move {
  const what = state === 'error' ? "may still hold its last tenant's data" : 'is in use';
  const how = `"${state}"${image ? ` with image ${image}` : ''}`;
  return refuse('Conflict', `Host ${name} ${what} (${how}); deprovision it first, or set reimage.`);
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
  return intact || sentStep(host.read.sentSteps, 'claim') !== undefined;
}

/** One PATCH: Ironic refuses a second `instance_uuid`, so the loser of a race changes nothing. */
function claim({ node, state }: Host, goal: HostProvisioned): Operation[] {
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
  });
  const tenancy: Operation[] = node.instance_uuid ? [] : [{ op: 'add', path: '/instance_uuid', value: goal.tenancy }];
  return [...tenancy, ...info, ...forgetDirt(node)];
}

function checksumOf({ imageChecksum }: HostProvisioned): string | undefined {
  return imageChecksum && plainChecksum(imageChecksum);
}
