import { accessSync, constants } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { codeOf } from '../../config/errors';
import { type ConfigNode, readConfigFile } from '../../config/file';
import { text } from '../../config/values';
import type { Environment } from '../../config/environment';
import { entryLayer, environmentLayer, gapsOf, type Layer, Settings } from './layers';

const ENVIRONMENT_CLOUD = 'openstack';
const ENDPOINT_VARIABLE = /^OS_(AUTH_URL|(\w+_)?ENDPOINT(_OVERRIDE)?)$/;

const entries = z.record(z.string(), z.unknown(), 'must be a mapping').optional();
const regionList = z.array(z.union([text, z.object({ name: text }).transform(({ name }) => name)])).optional();

export interface CloudSource {
  settings: Settings;
  region: string | undefined;
  /** The other candidate regions, where no setting chose one. */
  alternatives?: CloudSource[];
}

interface Found {
  path: string;
  root: ConfigNode;
}

/** The clouds of clouds.yaml and `OS_*`. An entry is examined only when it is opened, so a broken one stops no other. */
export class CloudSources {
  /** secure.yaml, then clouds.yaml. */
  private readonly files: Found[];

  constructor(private readonly env: Environment) {
    this.files = [
      this.search('secure', env.OS_CLIENT_SECURE_FILE),
      this.search('clouds', env.OS_CLIENT_CONFIG_FILE),
    ].filter((file) => file !== undefined);
  }

  names(): string[] {
    const names = this.entryNames();
    return [...new Set(this.environmentCloud() ? [...names, ENVIRONMENT_CLOUD] : names)];
  }

  find(name: string, region?: string): (() => CloudSource) | undefined {
    if (this.entryNames().includes(name)) return () => this.entry(name, region);
    const fromEnvironment = name === ENVIRONMENT_CLOUD ? this.environmentCloud() : undefined;
    return fromEnvironment && (() => fromEnvironment(region));
  }

  private environmentCloud(): ((region: string | undefined) => CloudSource) | undefined {
    const { env } = this;
    const layer = environmentLayer(env);
    if (Object.keys(env).some((variable) => ENDPOINT_VARIABLE.test(variable) && env[variable])) {
      return (wanted) => {
        const region = wanted ?? layer('region_name', text);
        return { settings: new Settings('The OS_* variables', [layer], region), region };
      };
    }
    const chosen = env.OS_CLOUD?.trim();
    if (!chosen || !this.entryNames().includes(chosen)) return undefined;
    // The variables only fill gaps, such as the password that a downloaded clouds.yaml leaves out.
    return (region) => this.entry(chosen, region, layer);
  }

  private entryNames(): string[] {
    return this.files.flatMap(({ root }) => Object.keys(root.at('clouds').parse(entries) ?? {}));
  }

  private entry(name: string, wantedRegion: string | undefined, fallback?: Layer): CloudSource {
    const own = this.files.map(({ root }) => root.at('clouds', name));
    for (const node of own) node.parse(entries);
    const nodes = [...own, ...this.profile(own)];
    const origin = `Cloud "${name}" in ${this.files.at(-1)?.path ?? 'clouds.yaml'}`;
    const base = new Settings(origin, nodes.map(entryLayer));

    const listed = nodes.map((node) => node.at('regions')).find((node) => node.value !== undefined);
    const regions = listed?.parse(regionList) ?? [];
    const stated = base.get(text, 'region_name');
    const ambient = this.env.OS_CLOUD?.trim() === name ? this.env.OS_REGION_NAME?.trim() || undefined : undefined;
    const picked = regions.find((known) => known === ambient);
    const usual = stated ?? picked ?? regions[0] ?? fallback?.('region_name', text);
    const region = wantedRegion ?? usual;
    const index = region === undefined ? -1 : regions.indexOf(region);
    if (index < 0 && regions.length > 0 && region !== usual) {
      throw base.problem(`there is no region "${region}", only ${regions.join(', ')}`);
    }
    const regional = listed && index >= 0 ? [listed.at(index, 'values')] : [];
    const layers = [...regional, ...nodes].map(entryLayer);
    const settings = new Settings(origin, fallback ? [...layers, gapsOf(layers, fallback)] : layers, region);
    if (wantedRegion !== undefined || region === undefined) return { settings, region };
    // The `openstack` command lets OS_REGION_NAME win over region_name, so its users may mean either.
    const candidates = (stated ?? picked) === undefined && listed ? regions : [listed ? picked : ambient];
    const others = candidates.filter((other) => other !== undefined && other !== region);
    return { settings, region, alternatives: others.map((other) => this.entry(name, other, fallback)) };
  }

  private profile(own: ConfigNode[]): ConfigNode[] {
    const named = own
      .flatMap((node) => [node.at('profile'), node.at('cloud')])
      .find((node) => node.value !== undefined);
    if (!named) return [];
    const profile = this.search('clouds-public')?.root.at('public-clouds', named.parse(text));
    if (profile?.value !== undefined) return [profile];
    // The SDK has vendors' profiles built in. An entry that is complete without one still works.
    if (own.some((node) => entryLayer(node)('auth_url', text))) return [];
    throw named.problem('this profile is not in clouds-public.yaml; add it there, or give auth_url');
  }

  private search(stem: string, explicit?: string): Found | undefined {
    const names = ['yaml', 'yml', 'json'].map((extension) => `${stem}.${extension}`);
    const chosen = this.env.OS_CLIENT_CONFIG_FILE;
    const folders = [...(chosen && stem !== 'clouds' ? [dirname(chosen)] : []), ...searchFolders(this.env)];
    const usual = folders
      .flatMap((folder) => names.map((name) => join(folder, name)))
      .filter((path) => !isForbidden(path));
    // Another file may give the same name to another cloud, so none stands in for one that is named and missing.
    for (const path of explicit ? [explicit] : usual) {
      const root = readConfigFile(path);
      if (root) return { path, root };
    }
    return undefined;
  }
}

/** As in the SDK, another user's file on the search path, such as root's, is passed over. */
function isForbidden(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
    return false;
  } catch (error) {
    return codeOf(error) === 'EACCES';
  }
}

function searchFolders({ HOME, XDG_CONFIG_HOME, XDG_CONFIG_DIRS }: Environment): string[] {
  const parents = [
    XDG_CONFIG_HOME,
    HOME && process.platform === 'darwin' ? join(HOME, 'Library', 'Application Support') : undefined,
    HOME && join(HOME, '.config'),
    XDG_CONFIG_DIRS?.split(':')[0] || '/etc/xdg',
    '/etc',
  ];
  return [process.cwd(), ...parents.flatMap((parent) => (parent ? [join(parent, 'openstack')] : []))];
}
