import type { PowerRequest, ServerPower } from '../../model/stored/goal';
import { type ProviderFailure, sentStep, type SentSteps } from '../../model/stored/observation';
import type { LiveObservation, Read } from '../cloud';
import { noEffects, reached, refuseUnseenReboot, showsReboot, step, stopIfRunning } from '../next';
import type { ScalewayApi } from './api';
import { addressOf } from './ids';
import type { Server } from './resources';
import {
  missingServer,
  observeServer,
  powerOf,
  refuseIfLocked,
  refuseIfUnstoppable,
  waitUntilReady,
} from './server-state';

const wording = {
  poweron: { imperative: 'Start', participle: undefined },
  poweroff: { imperative: 'Stop', participle: 'stopped' },
  reboot: { imperative: 'Reboot', participle: 'rebooted' },
};

export async function planPower(api: ScalewayApi, goal: ServerPower, read: Read): Promise<LiveObservation> {
  const address = addressOf(goal.serverId, api.defaultZone);
  const server = await api.server(address, read);
  if (!server) return missingServer(address);
  const seen = observeServer(server, address);
  if (goal.offSince && goal.offSince !== server.changedAt) seen.facts.sinceOff = 'changed';
  const action = actionFor(server, goal.power, read.sentSteps);
  if (!action) return { ...seen, next: reached };
  // A server on standby runs nothing, but still has its scratch storage to lose.
  const stops = seen.facts.scratchVolumes ? (['stop'] as const) : stopIfRunning(powerOf(server));
  const { imperative, participle } = wording[action];
  const reboot = action === 'reboot' ? sentStep(read.sentSteps, action) : undefined;
  const next =
    refuseIfLocked(server) ??
    (participle === undefined ? undefined : refuseIfUnstoppable(server, participle)) ??
    waitUntilReady(server, action) ??
    (reboot && refuseUnseenReboot(reboot, `server ${server.id}`)) ??
    step(action, `${imperative} server ${server.id}`, action === 'poweron' ? noEffects : stops, (call) =>
      api.act(address, action, call),
    );
  return { ...seen, failure: failedStart(server, read.sentSteps), next };
}

function actionFor(server: Server, wanted: PowerRequest, sentSteps: SentSteps): keyof typeof wording | undefined {
  const power = powerOf(server);
  if (wanted === 'off') return power === 'off' ? undefined : 'poweroff';
  // If the server was found off, the reboot is done once it runs, whichever attempt started it.
  const onlyHasToRun = wanted === 'on' || sentSteps.some(({ name }) => name === 'poweron');
  if (onlyHasToRun) return power === 'on' ? undefined : 'poweron';
  if (power === 'off' || power === 'standby') return 'poweron';
  const reboot = sentStep(sentSteps, 'reboot');
  return power === 'on' && reboot && showsReboot(reboot, server.changedAt) ? undefined : 'reboot';
}

/** With no host free, Scaleway accepts a start and then quietly goes back to `stopped`. */
function failedStart(server: Server, sentSteps: SentSteps): ProviderFailure | undefined {
  const start = sentStep(sentSteps, 'poweron') ?? sentStep(sentSteps, 'reboot');
  if (!start || server.state !== 'stopped' || start.stamp === server.changedAt) return undefined;
  const detail = server.detail ?? 'Scaleway may have no free host for its type';
  return {
    id: `start ${server.changedAt}`,
    reason: `Server ${server.id} fell back to stopped instead of starting: ${detail}`,
  };
}
