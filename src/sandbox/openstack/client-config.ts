import { stringify } from 'yaml';
import type { Nodes } from './ironic/nodes';
import type { Identity, UserName } from './keystone/identity';

export interface CloudEntry {
  auth_type: string;
  auth: Record<string, string>;
  [setting: string]: string | Record<string, string>;
}

/** The ways into the sandbox, as entries of `clouds.yaml`. */
export function cloudEntries(keystone: Identity, ironic: Nodes): Record<string, CloudEntry> {
  const { id, secret } = keystone.applicationCredential;
  return {
    sandbox: passwordEntry(keystone, 'demo'),
    'sandbox-admin': passwordEntry(keystone, 'admin'),
    'sandbox-other': passwordEntry(keystone, 'other'),
    'sandbox-application': {
      auth_type: 'v3applicationcredential',
      auth: { auth_url: `${keystone.url}/v3`, application_credential_id: id, application_credential_secret: secret },
    },
    'sandbox-ironic': ironicEntry(keystone, ironic),
  };
}

export function renderCloudsYaml(clouds: Record<string, CloudEntry>): string {
  return stringify({ clouds });
}

/** An entry as `OS_*` variables. */
export function toEnvironment({ auth, ...settings }: CloudEntry): Record<string, string> {
  return Object.fromEntries(
    Object.entries({ ...settings, ...auth }).flatMap(([key, value]) =>
      typeof value === 'string' ? [[`OS_${key.toUpperCase()}`, value]] : [],
    ),
  );
}

function passwordEntry(keystone: Identity, name: UserName): CloudEntry {
  return {
    auth_type: 'password',
    auth: {
      auth_url: `${keystone.url}/v3`,
      username: name,
      password: keystone.users[name].password,
      project_name: name,
      user_domain_name: 'Default',
      project_domain_name: 'Default',
    },
    region_name: keystone.regions[0] ?? '',
  };
}

export function ironicEntry(keystone: Identity, ironic: Nodes): CloudEntry {
  switch (ironic.auth) {
    case 'keystone':
      return passwordEntry(keystone, 'demo');
    case 'noauth':
      return { auth_type: 'none', auth: { endpoint: ironic.url } };
    case 'http_basic':
      return { auth_type: 'http_basic', auth: { endpoint: ironic.url, ...ironic.basicAuth } };
  }
}
