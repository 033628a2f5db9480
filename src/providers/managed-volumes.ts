import type { Identity } from '../model/stored/observation';

/** Drivers may put a prefix before it, such as the cluster's ID. */
const PERSISTENT_VOLUME = /pvc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;
/** The metadata of CSI drivers, and of the drivers that were built into Kubernetes before them. */
const DRIVER_KEY = /^(csi\.storage\.k8s\.io|cinder\.csi\.openstack\.org|kubernetes\.io\/created-for)\//;

/** Whose a volume is, if Kubernetes made it. Its claim still needs it while no pod has it attached. */
export function managerOf({ name = '', tags = [] }: Identity): string | undefined {
  const metadata = tags.filter((tag) => DRIVER_KEY.test(tag));
  const valueOf = (key: string): string | undefined => metadata.find((tag) => tag.includes(key))?.split(key)[1];
  const claim = valueOf('/pvc/name=');
  if (claim) return `the Kubernetes claim ${[valueOf('/pvc/namespace='), claim].filter(Boolean).join('/')}`;
  const volume = valueOf('/pv/name=') ?? PERSISTENT_VOLUME.exec(name)?.[0];
  if (volume) return `the Kubernetes persistent volume ${volume}`;
  return metadata.length > 0 ? 'a Kubernetes cluster' : undefined;
}
