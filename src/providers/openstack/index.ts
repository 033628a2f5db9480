import { z } from 'zod';
import { ConfigError } from '../../config/errors';
import { text } from '../../config/values';
import type { Environment } from '../../config/environment';
import type { Cloud } from '../cloud';
import type { CloudOpener, Provider } from '../provider';
import { accessOf } from './access';
import { openCloud } from './cloud';
import { amongRegions } from './regions';
import { type CloudSource, CloudSources } from './sources';

const declaration = z.strictObject({ cloud: text.optional(), region: text.optional() });

export const openstack: Provider = {
  name: 'openstack',

  find(cloudName, env) {
    const sources = new CloudSources(env);
    const [, name, region] = /^(.+)\/([^/]+)$/.exec(cloudName) ?? [];
    const source = sources.find(cloudName) ?? (name === undefined ? undefined : sources.find(name, region));
    return source && opener(source, env);
  },

  list: (env) => new CloudSources(env).names(),

  declare(settings, env) {
    const { cloud = settings.name, region } = settings.parse(declaration);
    return opener(() => {
      const source = new CloudSources(env).find(cloud, region);
      if (!source)
        throw new ConfigError(`Cloud "${settings.name}" needs "${cloud}" in clouds.yaml, which has no such entry.`);
      return source();
    }, env);
  },
};

function opener(source: () => CloudSource, env: Environment): CloudOpener {
  return (kit) => {
    const open = (one: CloudSource): Cloud => openCloud(accessOf(one, env), kit);
    const usual = source();
    const others = usual.alternatives?.map((other): [string, Cloud] => [other.region ?? '', open(other)]);
    return others?.length ? amongRegions(open(usual), usual.region ?? '', others) : open(usual);
  };
}
