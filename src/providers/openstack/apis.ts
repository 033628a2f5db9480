/** What differs between the OpenStack APIs that we call. */
export interface Api {
  name: 'Nova' | 'Cinder' | 'Ironic';
  /** Its catalog types, best first. They are also the prefixes of its settings. */
  types: string[];
  /** The path segment of the major version, added to an endpoint that has none. */
  version: string;
  /** Unversioned endpoints also need the project's ID after that segment. */
  projectInPath?: boolean;
  /** The path of a listing that proves the credentials. */
  listing: string[];
  /** The minor microversion that we ask for where it is offered. */
  preferred: number;
  versionHeader(minor: number): Record<string, string>;
}

export const novaApi: Api = {
  name: 'Nova',
  types: ['compute'],
  version: 'v2.1',
  listing: ['servers', 'detail'],
  preferred: 85,
  // Before 2.27 Nova knew only the second header.
  versionHeader: (minor) => ({
    'openstack-api-version': `compute 2.${minor}`,
    'x-openstack-nova-api-version': `2.${minor}`,
  }),
};

export const cinderApi: Api = {
  name: 'Cinder',
  types: ['block-storage', 'volumev3', 'volumev2', 'volume', 'block-store'],
  version: 'v3',
  projectInPath: true,
  listing: ['volumes', 'detail'],
  preferred: 27,
  versionHeader: (minor) => ({ 'openstack-api-version': `volume 3.${minor}` }),
};

export const ironicApi: Api = {
  name: 'Ironic',
  types: ['baremetal', 'bare-metal'],
  version: 'v1',
  listing: ['nodes'],
  preferred: 95,
  versionHeader: (minor) => ({ 'x-openstack-ironic-api-version': `1.${minor}` }),
};
