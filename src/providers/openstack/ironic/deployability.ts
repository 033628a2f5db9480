import type { Secrets } from '../../../config/secrets';
import { isUuid } from '../../../contract/ids';
import type { Redeployment } from '../../../model/stored/goal';
import type { Refuse } from '../../../model/stored/observation';
import { withoutCredentials } from '../../../model/url-credentials';
import { bounded, unlessFailed } from '../../errors';
import { refuse, refuseKeyInUse } from '../../next';
import type { Host } from './host';
import { isLeased, nameOf } from './node';

/** Ironic validates the node with the image that it has now. Only these errors would hold for any other. */
const ABOUT_THE_NODE = /does not have any port|driver_info/i;

export function retirementRefusal({ node, name }: Host): Refuse | undefined {
  return node.retired ? refuse('Conflict', `Host ${name} is retired in Ironic, so it takes no new tenant.`) : undefined;
}

/**
 * What would refuse the deploy once the host has been torn down or cleaned for it. It is asked only until the first
 * write, and throws the refusal of a secret that cannot be read.
 */
export async function deployRefusal(
  host: Host,
  { userDataSecret, tenancy }: Redeployment,
  secrets: Secrets,
): Promise<Refuse | undefined> {
  const { api, node, name, read } = host;
  if (read.sentSteps.length > 0) return undefined;
  if (node.retired) return retirementRefusal(host);
  if (read.purpose === 'poll') return undefined;
  if (userDataSecret !== undefined) await secrets.userData(userDataSecret);
  // A lessee's tenancy is only a note, which two nodes may share.
  const holder = tenancy && isUuid(tenancy) && !isLeased(node) ? await api.holderOf(tenancy, read) : undefined;
  if (holder && holder.uuid !== node.uuid) return refuseKeyInUse(`host ${nameOf(holder)}`);
  const error = (await unlessFailed(api.validationErrorsOf(node, read)))?.find((text) => ABOUT_THE_NODE.test(text));
  if (error === undefined) return undefined;
  return refuse('InvalidInput', bounded(`Ironic would not deploy host ${name}: ${withoutCredentials(error)}`));
}
