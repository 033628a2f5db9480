import type { PowerRequest, ServerPower } from '../../model/goal';
import { hasLanded, type ProviderFailure, sentStep, type Trail } from '../../model/reading';
import type { Assessment, Look } from '../cloud';
import { reached, step } from '../next';
import type { ScalewayApi } from './api';
import { addressOf } from './ids';
import type { Server } from './resources';
import { missingServer, powerOf, readingOf, refuseIfLocked, refuseIfUnstoppable, waitUntilReady } from './server-state';

const wording = {
  poweron: { imperative: 'Start', participle: undefined },
  poweroff: { imperative: 'Stop', participle: 'stopped' },
  reboot: { imperative: 'Reboot', participle: 'rebooted' },
};

export async function assessPower(api: ScalewayApi, goal: ServerPower, look: Look): Promise<Assessment> {
  const address = addressOf(goal.serverId, api.defaultZone);
  const server = await api.server(address, look);
  if (!server) return missingServer(address);
  const reading = readingOf(server, address);
  const action = actionFor(server, goal.power, look.trail);
  if (!action) return { ...reading, next: reached };
  const { imperative, participle } = wording[action];
  const next =
    refuseIfLocked(server) ??
    (participle === undefined ? undefined : refuseIfUnstoppable(server, participle)) ??
    waitUntilReady(server, action) ??
    step(action, `${imperative} server ${server.id}`, (call) => api.act(address, action, call));
  return { ...reading, failure: failedStart(server, look.trail), next };
}

function actionFor(server: Server, wanted: PowerRequest, trail: Trail): keyof typeof wording | undefined {
  const power = powerOf(server);
  if (wanted === 'off') return power === 'off' ? undefined : 'poweroff';
  // A server that we found off has been round by the time it runs, whichever attempt started it.
  const onlyHasToRun = wanted === 'on' || trail.some(({ name }) => name === 'poweron');
  if (onlyHasToRun) return power === 'on' ? undefined : 'poweron';
  if (power === 'off' || power === 'standby') return 'poweron';
  const reboot = sentStep(trail, 'reboot');
  return power === 'on' && reboot && hasLanded(reboot, server.changedAt) ? undefined : 'reboot';
}

/** With no host free, Scaleway accepts a start and then quietly goes back to `stopped`. */
function failedStart(server: Server, trail: Trail): ProviderFailure | undefined {
  const start = sentStep(trail, 'poweron') ?? sentStep(trail, 'reboot');
  if (!start || server.state !== 'stopped' || start.stamp === server.changedAt) return undefined;
  const detail = server.detail ?? 'Scaleway may have no free host for its type';
  return {
    id: `start ${server.changedAt}`,
    reason: `Server ${server.id} fell back to stopped instead of starting: ${detail}`,
  };
}
