import type { HostSpec } from '../../../contract/hosts';
import { isUuid } from '../../../contract/ids';
import type { Goal, HostProvisioned } from '../../../model/stored/goal';
import { Refusal } from '../../errors';
import { detailsOf, invalid } from './bmc-details';
import { isHttp } from './image';
import { NOTE_PREFIX } from './labels';

const NAME = /^[\w.~-]+$/;
const BARE_UUID = /^[\da-f]{32}$/i;
/** Ironic's router takes these for a part of the API, and drops a final ".json". */
const UNREACHABLE_NAME =
  /^(detail|maintenance|management|ports|portgroups|states|validate|vendor_passthru|vifs)$|\.json$/;
const IMAGE_URL = /^(https?|file|glance|oci):\/\/\S+$/i;

/** Throws a refusal for a goal that can never work on Ironic. Makes no call. */
export function validateIronicGoal(goal: Goal): void {
  if (goal.kind === 'hostAllocated') {
    throw new Refusal('Unsupported', 'Ironic hosts cannot be chosen by constraints; give a hostId.');
  }
  if ('hostId' in goal) validateName('hostId', goal.hostId);
  if ('host' in goal && goal.host) validateHost(goal.host);
  if (goal.kind === 'hostProvisioned') validateImage(goal);
  if (goal.kind === 'hostReleased' && goal.redeploying) validateImage(goal.redeploying);
}

function validateName(field: string, name: string): void {
  if (!NAME.test(name)) throw invalid(`${field} may hold only letters, digits and "-._~" on Ironic`);
  if (UNREACHABLE_NAME.test(name))
    throw invalid(`${field} must not be "${name}", which Ironic reads as a part of its API`);
}

function validateHost({ name, bmc, tags = [] }: HostSpec): void {
  validateName('name', name);
  if (isUuid(name) || BARE_UUID.test(name)) throw invalid('name must not read like a UUID on Ironic');
  if (tags.some((tag) => tag.startsWith(NOTE_PREFIX)))
    throw invalid(`tags must not begin with "${NOTE_PREFIX}" on Ironic`);
  detailsOf(bmc);
}

function validateImage({ image, imageChecksum }: Pick<HostProvisioned, 'image' | 'imageChecksum'>): void {
  if (!isUuid(image) && !(IMAGE_URL.test(image) && URL.canParse(image))) {
    throw invalid('image must be an http, https, file, glance or oci URL, or the UUID of a Glance image, on Ironic');
  }
  if (imageChecksum === undefined && isHttp(image))
    throw invalid('imageChecksum is needed for an HTTP image on Ironic');
}
