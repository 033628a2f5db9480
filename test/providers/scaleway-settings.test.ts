import { loadRackhandConfig } from '../../src/config/rackhand-config';
import { scaleway } from '../../src/providers/scaleway';
import { ambientSettings, declaredSettings } from '../../src/providers/scaleway/settings';
import { fileWith, folderWith } from '../config/scratch';

const config = `
secret_key: top-level-key
default_zone: nl-ams-1
api_url: ""
active_profile: prod
profiles:
  prod:
    secret_key: prod-profile-key
  bare:
  warsaw:
    default_zone: pl-waw-1
`;
const home = () => ({ HOME: folderWith({ '.config/scw/config.yaml': config }) });

describe("Scaleway's settings", () => {
  it.each([
    [{}, 'prod-profile-key', 'nl-ams-1'],
    [{ SCW_PROFILE: 'default' }, 'top-level-key', 'nl-ams-1'],
    [{ SCW_PROFILE: 'bare' }, 'top-level-key', 'nl-ams-1'],
    [{ SCW_PROFILE: 'warsaw', SCW_SECRET_KEY: '' }, 'top-level-key', 'pl-waw-1'],
    [{ SCW_TOKEN: 'old-name-key\r', SCW_DEFAULT_ZONE: 'FR-PAR-2' }, 'old-name-key', 'fr-par-2'],
  ])('take each key from %j, then the profile, then the top level', (env, secretKey, zone) => {
    expect(ambientSettings({ ...home(), ...env })).toMatchObject({ secretKey, zone });
  });

  it('look for the file where scw does', () => {
    const xdg = { ...home(), XDG_CONFIG_HOME: folderWith({ 'scw/config.yml': 'secret_key: xdg-folder-key' }) };
    expect(ambientSettings(xdg)).toMatchObject({ secretKey: 'xdg-folder-key', zone: 'fr-par-1' });
    expect(ambientSettings({ ...xdg, SCW_CONFIG_PATH: fileWith('secret_key: named-key') }).secretKey).toBe('named-key');
    expect(scaleway.list({ HOME: folderWith() })).toEqual([]);
  });

  it.each([
    [{ SCW_PROFILE: 'prd' }, 'has no profile "prd" (known: default, prod, bare, warsaw)'],
    [{ SCW_DEFAULT_ZONE: 'fr-par' }, 'SCW_DEFAULT_ZONE must be a zone'],
    [{ SCW_API_URL: 'api.example.test' }, 'SCW_API_URL must be a URL'],
    [{ HOME: '', SCW_ACCESS_KEY: 'SCW1' }, 'set SCW_SECRET_KEY'],
  ])('refuse %j', (env, cause) => {
    expect(() => ambientSettings({ ...home(), ...env })).toThrow(cause);
  });

  it.each([
    ['zone: fr-par-3', 'ambient-key', 'fr-par-3'],
    ['profile: warsaw', 'top-level-key', 'pl-waw-1'],
    ['secretKeyEnv: OWN', 'own-entry-key', 'fr-par-1'],
  ])('of an entry with %s use the key that it asks for', (keys, secretKey, zone) => {
    const file = loadRackhandConfig({ RACKHAND_CONFIG: fileWith(`clouds: {a: {provider: scaleway, ${keys}}}`) });
    const env = { ...home(), SCW_SECRET_KEY: 'ambient-key', SCW_DEFAULT_ZONE: 'fr-par-2', OWN: 'own-entry-key' };
    expect(declaredSettings(file.cloud('a')!.settings, env)).toMatchObject({ secretKey, zone });
  });
});
