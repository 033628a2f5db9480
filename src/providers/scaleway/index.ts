import type { Goal } from '../../model/stored/goal';
import type { Cloud } from '../cloud';
import type { CloudKit, Provider } from '../provider';
import { ScalewayApi } from './api';
import { planAttachment } from './attachments';
import { addressOf } from './ids';
import { planPower } from './power';
import { ambientSettings, declaredSettings, isConfigured, type ScalewaySettings } from './settings';
import { planServerGone, planVolumeGone } from './teardown';

const NAME = 'scaleway';

export const scaleway: Provider = {
  name: NAME,
  find: (name, env) => (name === NAME && isConfigured(env) ? (kit) => open(ambientSettings(env), kit) : undefined),
  list: (env) => (isConfigured(env) ? [NAME] : []),
  declare: (settings, env) => (kit) => open(declaredSettings(settings, env), kit),
};

function open(settings: ScalewaySettings, kit: CloudKit): Cloud {
  const { apiUrl, zone, insecure } = settings;
  const api = new ScalewayApi(kit.http({ service: 'Scaleway', tls: { insecure } }), settings);
  const endpoint = apiUrl.origin + apiUrl.pathname.replace(/\/+$/, '');
  return {
    provider: NAME,
    scope: endpoint,
    partition: zone,
    goals: {
      serverGone: (goal, read) => planServerGone(api, goal, read),
      volumeGone: (goal, read) => planVolumeGone(api, goal, read),
      volumeAttached: (goal, read) => planAttachment(api, goal, read),
      volumeDetached: (goal, read) => planAttachment(api, goal, read),
      serverPower: (goal, read) => planPower(api, goal, read),
    },
    canonicalId: (id) => addressOf(id, zone).id,
    validate: (goal) => idsIn(goal).forEach((id) => addressOf(id, zone)),
    check: async (call) => `Scaleway at ${endpoint}, zone ${zone}; servers: ${await api.countServers(call)}`,
  };
}

function idsIn(goal: Goal): string[] {
  const listed = goal.kind === 'serverGone' && Array.isArray(goal.deleteVolumes) ? goal.deleteVolumes : [];
  const ids = ['serverId' in goal && goal.serverId, 'volumeId' in goal && goal.volumeId, ...listed];
  return ids.filter((id) => typeof id === 'string');
}
