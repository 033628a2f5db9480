import type { Core } from '../core';
import { CinderApi } from './cinder/api';
import { Volumes, type CinderOptions } from './cinder/volumes';
import { cloudEntries, ironicEntry, renderCloudsYaml, toEnvironment, type CloudEntry } from './client-config';
import { ironicApi } from './ironic/api';
import { Nodes, type IronicOptions } from './ironic/nodes';
import { keystoneApi } from './keystone/api';
import { Identity, type KeystoneOptions } from './keystone/identity';
import { NovaApi } from './nova/api';
import { Hypervisors } from './nova/hypervisors';
import { Servers, type NovaOptions } from './nova/servers';

export type { Volume, VolumeOperation, VolumeSpec } from './cinder/volumes';
export type { Bmc, Machine } from './ironic/hardware';
export type { Node, NodeRecord } from './ironic/node';
export type { NodeOperation } from './ironic/states';
export { SANDBOX_IMAGE, type NodeSpec } from './ironic/nodes';
export { volumeIdsOf, type Server, type ServerOperation, type ServerSpec } from './nova/server';

export interface OpenStackOptions {
  keystone?: KeystoneOptions;
  nova?: NovaOptions;
  cinder?: CinderOptions;
  ironic?: IronicOptions;
}

export interface OpenStack {
  keystone: Identity;
  nova: Servers;
  hypervisors: Hypervisors;
  cinder: Volumes;
  ironic: Nodes;
  /** `OS_*` for the member `demo`; or, if Ironic is standalone, for Ironic alone. */
  env(): Record<string, string>;
  /** `sandbox`, `sandbox-admin`, `sandbox-other`, `sandbox-application` and `sandbox-ironic`. */
  clouds(): Record<string, CloudEntry>;
  cloudsYaml(clouds?: Record<string, CloudEntry>): string;
}

export async function startOpenStack(core: Core, options: OpenStackOptions = {}): Promise<OpenStack> {
  const keystone = new Identity(options.keystone);
  const cinder = new Volumes(core, options.cinder);
  const nova = new Servers(core, cinder, options.nova);
  const hypervisors = new Hypervisors(core, nova);
  const ironic = new Nodes(core, options.ironic);

  keystone.url = (await core.serve(keystoneApi(keystone))).url;
  nova.url = `${(await core.serve(new NovaApi(core, keystone, nova, cinder, hypervisors).definition())).url}/v2.1`;
  cinder.url = `${(await core.serve(new CinderApi(keystone, cinder).definition())).url}/v3`;
  ironic.url = (await core.serve(ironicApi(keystone, ironic))).url;

  keystone.endpoints
    .set('identity', { name: 'keystone', url: `${keystone.url}/v3` })
    .set('compute', { name: 'nova', url: nova.url })
    .set('volumev3', { name: 'cinder', url: `${cinder.url}/{project}` });
  if (ironic.auth === 'keystone') keystone.endpoints.set('baremetal', { name: 'ironic', url: ironic.url });

  return {
    keystone,
    nova,
    hypervisors,
    cinder,
    ironic,
    env: () => toEnvironment(ironicEntry(keystone, ironic)),
    clouds: () => cloudEntries(keystone, ironic),
    cloudsYaml: (clouds = cloudEntries(keystone, ironic)) => renderCloudsYaml(clouds),
  };
}
