import type { Machine } from '../../model/stored/kubernetes';

const METAL3 = /^metal3:\/\/([^/]+)\/([^/]+)\/[^/]+$/;
/** These hold only the Node's own name, or the UID of an object that no provider knows. */
const NAMES_NO_MACHINE = /^$|^(k3s|rke2):|^metal3:\/\/[^/]*$/;

/** Whether a Node's `spec.providerID` is this machine's. Undefined if it names no machine at all. */
export function namesMachine(providerId: string, { id, name, tenancy }: Machine): boolean | undefined {
  if (NAMES_NO_MACHINE.test(providerId)) return undefined;
  const [, namespace, host] = METAL3.exec(providerId) ?? [];
  if (host) return name === `${namespace}~${host}`;
  // OpenStack, Scaleway, MAAS and Equinix Metal all end it with their own ID.
  const last = providerId.slice(providerId.lastIndexOf('/') + 1).toLowerCase();
  return [id, tenancy].some((each) => each?.toLowerCase() === last);
}
