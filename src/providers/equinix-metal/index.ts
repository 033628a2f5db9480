import type { Cloud } from '../cloud';
import type { CloudKit, Provider } from '../provider';
import { MetalApi, type MetalSettings } from './api';
import { hostObserved, hostReleased, hostRemoved } from './devices';
import { reservationObserved } from './reservations';
import { declaredSettings, hasToken, settingsFromEnvironment } from './settings';

const NAME = 'equinix-metal';

export const equinixMetal: Provider = {
  name: NAME,
  list: (env) => (hasToken(env) ? [NAME] : []),
  find: (cloudName, env) =>
    cloudName === NAME && hasToken(env) ? (kit) => open(settingsFromEnvironment(env), kit) : undefined,
  declare: (settings, env) => {
    const read = declaredSettings(settings, env);
    return (kit) => open(read(), kit);
  },
};

function open(settings: MetalSettings, kit: CloudKit): Cloud {
  const api = new MetalApi(kit.http({ service: 'Equinix Metal' }), settings);
  return {
    provider: NAME,
    scope: settings.base.href,
    partition: settings.projectId,
    canonicalId: (id) => id.toLowerCase(),
    goals: {
      hostObserved: (goal, read) => hostObserved(api, goal, read),
      hostReleased: (goal, read) => hostReleased(api, goal, read),
      hostRemoved: (goal, read) => hostRemoved(api, goal, read),
      reservationObserved: (goal, read) => reservationObserved(api, goal, read),
    },
    async check(call) {
      await api.check(call);
      return `Equinix Metal at ${settings.base.origin} accepts the token`;
    },
  };
}
