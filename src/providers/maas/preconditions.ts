import type { Redeployment } from '../../model/stored/goal';
import type { Refuse } from '../../model/stored/observation';
import type { Call } from '../cloud';
import { refuse } from '../next';
import type { MaasApi } from './api';
import { namesImage } from './machine';
import type { ObservedMachine } from './observed';

// What MAAS would refuse at a later step, asked before the first write. Where MAAS will not say, that step finds out.

/** `purpose` completes "MAAS lets only an administrator …". */
export async function unlessAdmin(api: MaasApi, purpose: string, call: Call): Promise<Refuse | undefined> {
  const user = await api.user(call);
  // An external user's rights may come from RBAC, and do not show.
  if (user?.is_superuser !== false || user.is_local === false) return undefined;
  return refuse('Unauthorized', `MAAS lets only an administrator ${purpose}, and the user ${user.username} is none.`);
}

export async function unlessImageExists(
  api: MaasApi,
  { image, architecture }: { image?: string; architecture?: string | null },
  call: Call,
): Promise<Refuse | undefined> {
  const usable = (await api.images(call))?.filter(
    (each) => !architecture || familyOf(each.architecture) === familyOf(architecture),
  );
  if (!usable || usable.some(({ name }) => image === undefined || namesImage(image, name))) return undefined;
  const wanted = [image !== undefined && `"${image}"`, architecture && `for ${familyOf(architecture)}`].filter(Boolean);
  const names = [...new Set(usable.map(({ name }) => name))].sort();
  const choice =
    names.length > 0 ? `, only ${names.slice(0, 20).join(', ')}${names.length > 20 ? ' and more' : ''}` : '';
  return refuse('InvalidInput', `MAAS has no image ${wanted.join(' ')}${choice}.`);
}

/** Whether the machine, once released, can be deployed again. Throws a refusal for user data that cannot be read. */
export async function unlessRedeployable(
  { api, machine, label, read }: ObservedMachine,
  { image, userDataSecret }: Redeployment,
): Promise<Refuse | undefined> {
  if (userDataSecret !== undefined) await api.secrets.userData(userDataSecret);
  const noImage = await unlessImageExists(api, { image, architecture: machine.architecture }, read);
  if (noImage || (machine.commissioning_status_name ?? 'Passed') === 'Passed') return noImage;
  // MAAS does not commission a VM that it composes for an allocation.
  if (machine.pod) {
    return refuse(
      'Conflict',
      `Machine ${label} is a VM that was composed for its tenant, so a release would delete it: provision another.`,
    );
  }
  return refuse(
    'Conflict',
    `Machine ${label} has not passed commissioning, so a release would leave it New and not deployable: use deprovisionHost, inspectHost and provisionHost in turn.`,
  );
}

/** `amd64` of `amd64/generic`. */
function familyOf(architecture: string): string {
  return architecture.replace(/\/.*/, '');
}
