import { listedVolumes } from '../../model/goals';
import type { Goal } from '../../model/stored/goal';
import type { Cloud } from '../cloud';
import { Refusal } from '../errors';
import { withWaitLimits } from '../limited-wait';
import type { CloudKit, Provider } from '../provider';
import { ScalewayApi } from './api';
import { planAttachment } from './attachments';
import { addressOf } from './ids';
import { listServers, listVolumes } from './listings';
import { refuseIfName } from './misaddressed';
import { planPower } from './power';
import { ambientSettings, declaredSettings, isConfigured, type ScalewaySettings } from './settings';
import { planServerGone, planVolume } from './teardown';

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
      volumeGone: withWaitLimits((goal, read) => planVolume(api, goal, read)),
      volumeObserved: (goal, read) => planVolume(api, goal, read),
      volumeAttached: withWaitLimits((goal, read) => planAttachment(api, goal, read)),
      volumeDetached: withWaitLimits((goal, read) => planAttachment(api, goal, read)),
      serverPower: (goal, read) => planPower(api, goal, read),
    },
    listings: {
      server: (call, hints) => listServers(api, call, hints.zone),
      volume: (call, hints) => listVolumes(api, call, hints.zone),
    },
    canonicalId: (id) => addressOf(id, zone).id,
    validate(goal) {
      for (const [, id] of idsIn(goal)) addressOf(id, zone);
      if (goal.kind === 'serverPower' && goal.force)
        throw new Refusal('Unsupported', 'Scaleway has no forced stop or reboot: leave out force.');
    },
    async refuseNames(goal, call) {
      for (const [kind, id] of idsIn(goal)) {
        const refusal = await refuseIfName(api, kind, id, call);
        if (refusal) throw new Refusal(refusal.type, refusal.message);
      }
    },
    check: async (call) => `Scaleway at ${endpoint}, zone ${zone}; servers: ${await api.countServers(call)}`,
  };
}

function idsIn(goal: Goal): (readonly ['server' | 'volume', string])[] {
  const servers = 'serverId' in goal && goal.serverId !== undefined ? [goal.serverId] : [];
  const volumes = 'volumeId' in goal ? [goal.volumeId] : listedVolumes(goal);
  return [...servers.map((id) => ['server', id] as const), ...volumes.map((id) => ['volume', id] as const)];
}
